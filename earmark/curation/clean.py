"""A better training set: wrong labels and copies dropped, and long clips cut to their sound."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from earmark import sql
from earmark.curation import rulings, spans
from earmark.curation.inquiry import Copies, Findings, Inquiry
from earmark.curation.rulings import Ruling, Verdict
from earmark.curation.spans import Span
from earmark.datasets import catalog
from earmark.datasets.catalog import Draft, SettledClip
from earmark.datasets.labels import label_key
from earmark.datasets.readers.listing import span_id
from earmark.errors import InputError
from earmark.workspace import Workspace, database
from earmark.workspace.keys import key_of
from earmark.workspace.rows.curation import Decision, Finding
from earmark.workspace.rows.datasets import Clip
from earmark.workspace.tables import from_arrow
from earmark.workspace.versions import Version

_STAGE_VERSION = 1  # Raise it when the same findings start to give another dataset.
_DROP_ABOVE = 0.4  # Under a half, because a wrong label costs a model more than a lost one.
_CLEAN_BELOW = 0.05  # With so few labels wrong, the model's own mistakes would outnumber them.
_SPARED_SHARE = 0.25

Rulings = dict[str, dict[str, Ruling]]
"""By clip id and label."""


def draft(parent: Version, name: str, encoder: str, curated: Version | None) -> Draft:
    recipe = {"made_by": "clean", "parent": parent.name, "encoder": encoder}
    return Draft(name, recipe | {"curated": curated.name if curated else None}, parent)


@dataclass(frozen=True)
class Cleaning:
    draft: Draft
    inquiry: Inquiry
    verdicts: Sequence[Verdict]

    @classmethod
    def of(cls, workspace: Workspace, asked: Draft, inquiry: Inquiry) -> "Cleaning":
        table = database.query(workspace, sql.lookup("peoples_verdicts"), **inquiry.dataset.columns)
        verdicts = from_arrow(Verdict, table)
        inputs = key_of(_STAGE_VERSION, inquiry.key, verdicts)
        return cls(replace(asked, inputs=inputs), inquiry, verdicts)


def clean(workspace: Workspace, asked: Cleaning) -> Version:
    parent, findings = asked.inquiry.dataset, asked.inquiry.findings(workspace)
    heard = {clip.clip_id: clip for clip in asked.inquiry.clips}
    ruled = _rulings(heard, findings, asked.verdicts)
    is_official = catalog.provenance(workspace, parent).folds is not None
    _drop_copies(ruled, heard, asked.inquiry.copies, is_official)

    suspicions = {(each.clip_id, each.label): each.suspicion for each in findings.labels}
    clips: list[Clip] = []
    decisions: list[Decision] = []
    for clip in catalog.listed_clips(workspace, parent):
        its = ruled.get(clip.clip_id)
        pieces = list(_pieces(clip, heard[clip.clip_id], its)) if its else [clip]
        clips += pieces
        for label in clip.labels if clip.split == "train" else ():
            ruling = its[label] if its else Ruling("it has no usable audio to judge", "rule", [])
            suspicion = suspicions.get((clip.clip_id, label))
            decisions += _decisions(clip, label, pieces, ruling, suspicion)
    if not any(clip.labels and clip.split == "train" for clip in clips):
        raise InputError(f"Listeners or copies rule out every training label of {parent}.")
    return catalog.save(workspace, asked.draft, clips, {"decisions": decisions})


def _rulings(
    clips: Mapping[str, SettledClip], findings: Findings, verdicts: Sequence[Verdict]
) -> Rulings:
    sightings, votes = defaultdict(list), defaultdict(list)
    by_label: dict[str, list[Finding]] = defaultdict(list)
    for each in findings.sightings:
        sightings[each.clip_id, each.label].append((each.start_s, each.end_s))
    for verdict in verdicts:
        votes[verdict.item_id, verdict.label_key].append(verdict)
    for finding in sorted(findings.labels, key=lambda each: (each.suspicion, each.clip_id)):
        by_label[finding.label].append(finding)

    limit = _DROP_ABOVE if findings.summary.wrong_share >= _CLEAN_BELOW else math.inf
    ruled: Rulings = defaultdict(dict)
    for label, best_first in by_label.items():
        left_to_spare = math.ceil(_SPARED_SHARE * len(best_first))
        for finding in best_first:
            clip, is_suspect = clips[finding.clip_id], finding.suspicion > limit
            seen = sightings[clip.clip_id, label]
            ruling = rulings.by_the_model(clip, finding, seen, is_suspect and left_to_spare <= 0)
            if is_suspect and left_to_spare > 0:
                ruling = replace(
                    ruling, reason="it is among the best that its label has", by="rule"
                )
            ruling = rulings.overruled(ruling, clip, votes[clip.item_id, label_key(label)])
            ruled[clip.clip_id][label] = ruling
            left_to_spare -= bool(ruling.kept)
    return ruled


def _drop_copies(
    ruled: Rulings, clips: Mapping[str, SettledClip], copies: Copies, is_official: bool
) -> None:
    """Of copies that still share a label, the longest keeps it. Official folds may overlap."""
    done: set[str] = set()
    for clip_id in sorted(copies.keys() & ruled.keys(), key=lambda i: (-_seconds(clips[i]), i)):
        for label, ruling in ruled[clip_id].items():
            for twin in copies[clip_id] if ruling.kept else ():
                theirs = ruled[twin.clip_id].get(label) if twin.clip_id in done else None
                if (theirs and theirs.kept) or not (twin.split == "train" or is_official):
                    where = "" if twin.split == "train" else ", which is held out"
                    reason = f"it is a copy of {twin.clip_id}{where}"
                    ruled[clip_id][label] = Ruling(reason, "fingerprint", [])
                    break
        done.add(clip_id)


def _pieces(listed: Clip, clip: SettledClip, ruled: Mapping[str, Ruling]) -> Iterator[Clip]:
    """Where two labels' spans meet they make one piece, so that neither denies the other."""
    for piece in spans.merged(span for ruling in ruled.values() for span in ruling.kept):
        labels = tuple(label for label in listed.labels if _meets(piece, ruled[label].kept))
        if piece == (clip.start_s, clip.end_s):
            yield replace(listed, labels=labels)
        else:
            yield replace(
                listed,
                clip_id=span_id(listed.clip_id, *piece),
                parent_clip_id=listed.clip_id,
                labels=labels,
                start_s=piece[0],
                end_s=piece[1],
                pad_s=0.0,
                path=listed.path if listed.path == clip.recording_path else None,
                is_cut=False,
            )


def _decisions(
    clip: Clip, label: str, pieces: Sequence[Clip], ruling: Ruling, suspicion: float | None
) -> list[Decision]:
    said = ruling.reason, ruling.by, suspicion
    return [
        Decision(clip.clip_id, label, "keep", *said)
        if piece.clip_id == clip.clip_id
        else Decision(
            clip.clip_id, label, "narrow", *said, piece.clip_id, piece.start_s, piece.end_s
        )
        for piece in pieces
        if label in piece.labels
    ] or [Decision(clip.clip_id, label, "drop", *said)]


def _meets(piece: Span, kept: Sequence[Span]) -> bool:
    return any(piece[0] <= start_s and end_s <= piece[1] for start_s, end_s in kept)


def _seconds(clip: SettledClip) -> float:
    return clip.end_s - clip.start_s
