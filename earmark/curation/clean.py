"""Cleaning a training set: drop wrong labels and duplicates, and trim long clips to their sound."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

from earmark import sql
from earmark.curation.audit_plan import AuditPlan, AuditResults, DuplicatesByClip
from earmark.curation.decisions import (
    Consensus,
    Cut,
    Interval,
    LabelDecision,
    apply_votes,
    cuts_from_background,
    decide,
    merge_intervals,
    remainder,
)
from earmark.datasets import catalog
from earmark.datasets.catalog import DatasetSpec
from earmark.datasets.manifest import span_id
from earmark.errors import InputError
from earmark.nn.label_noise import MIN_KEPT_SHARE, max_suspicion
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.curation import CleaningDecision, LabelIssue
from earmark.workspace.schemas.datasets import Clip, ResolvedClip
from earmark.workspace.versions import Version

_STAGE_VERSION = 2  # Raise it when the same audit starts to give another dataset.

_DecisionsByClip = dict[str, dict[str, LabelDecision]]
"""By clip id and label."""


def dataset_spec(parent: Version, name: str, encoder: str, curated: Version | None) -> DatasetSpec:
    """The name and the recipe of the cleaned dataset."""
    recipe = {"made_by": "clean", "parent": parent.name, "encoder": encoder}
    return DatasetSpec(name, recipe | {"curated": curated.name if curated else None}, parent)


@dataclass(frozen=True)
class CleaningPlan:
    spec: DatasetSpec
    audit: AuditPlan
    votes: Sequence[Consensus]

    @classmethod
    def of(cls, workspace: WorkspaceDir, spec: DatasetSpec, audit: AuditPlan) -> "CleaningPlan":
        """Load the annotators' votes, and key the new dataset by them and by the audit."""
        table = database.query(workspace, sql.query("training_consensus"), **audit.dataset.columns)
        votes = from_arrow(Consensus, table)
        key = key_of(_STAGE_VERSION, audit.key, [astuple(vote) for vote in votes])
        return cls(replace(spec, inputs=key), audit, votes)


def clean(workspace: WorkspaceDir, plan: CleaningPlan) -> Version:
    """Save the cleaned dataset, with the reason for each decision. The audit must be done."""
    audit = plan.audit
    parent, results = audit.dataset, audit.load_results(workspace)
    audited = {clip.clip_id: clip for clip in audit.clips}
    decisions = _decide_all(audited, results, plan.votes)
    has_official_folds = catalog.provenance(workspace, parent).folds is not None
    _drop_duplicates(decisions, audited, audit.duplicates, has_official_folds)
    cuts = _background_cuts(audited, results, plan.votes)

    p_wrong = {(issue.clip_id, issue.label): issue.suspicion for issue in results.issues}
    no_audio = LabelDecision("it has no usable audio to judge", "rule", [])
    clips: list[Clip] = []
    rows: list[CleaningDecision] = []
    for clip in catalog.stored_clips(workspace, parent):
        if its_cuts := cuts.get(clip.clip_id):
            resolved = audited[clip.clip_id]
            left = remainder(resolved, (cut for _, cut in its_cuts))
            clips += [_piece(clip, resolved, span, ()) for span in left]
            rows += [_cut_row(clip, label, cut) for label, cut in its_cuts]
            continue
        by_label = decisions.get(clip.clip_id)
        pieces = list(_trim(clip, audited[clip.clip_id], by_label)) if by_label else [clip]
        clips += pieces
        for label in clip.labels if clip.split == "train" else ():
            decision = by_label[label] if by_label else no_audio
            rows += _rows(clip, label, pieces, decision, p_wrong.get((clip.clip_id, label)))
    if not any(clip.labels and clip.split == "train" for clip in clips):
        raise InputError(
            f"Every training label of {parent} is a duplicate, or was rejected by annotators."
        )
    return catalog.save(workspace, plan.spec, clips, {"decisions": rows})


def _decide_all(
    clips: Mapping[str, ResolvedClip], results: AuditResults, votes: Sequence[Consensus]
) -> _DecisionsByClip:
    events_of, votes_on = defaultdict(list), defaultdict(list)
    by_label: dict[str, list[LabelIssue]] = defaultdict(list)
    for event in results.events:
        events_of[event.clip_id, event.label].append((event.start_s, event.end_s))
    for vote in votes:
        votes_on[vote.item_id, vote.label_key].append(vote)
    for issue in sorted(results.issues, key=lambda issue: (issue.suspicion, issue.clip_id)):
        by_label[issue.label].append(issue)

    limit = max_suspicion(results.summary.wrong_share)
    decisions: _DecisionsByClip = defaultdict(dict)
    for label, best_first in by_label.items():
        n_to_keep = math.ceil(MIN_KEPT_SHARE * len(best_first))
        for issue in best_first:
            clip, is_suspect = clips[issue.clip_id], issue.suspicion > limit
            events = events_of[clip.clip_id, label]
            decision = decide(clip, issue, events, is_wrong=is_suspect and n_to_keep <= 0)
            if is_suspect and n_to_keep > 0:
                reason = "it is among the best that its label has"
                decision = replace(decision, reason=reason, decided_by="rule")
            decision = apply_votes(decision, clip, votes_on[clip.item_id, label_key(label)])
            decisions[clip.clip_id][label] = decision
            n_to_keep -= bool(decision.kept)
    return decisions


def _background_cuts(
    clips: Mapping[str, ResolvedClip], results: AuditResults, votes: Sequence[Consensus]
) -> dict[str, list[tuple[str, Cut]]]:
    """By the id of each background clip, the labels whose sound is in it, and where."""
    label_of = {label_key(issue.label): issue.label for issue in results.issues}
    events: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    votes_on: dict[str, dict[str, list[Consensus]]] = defaultdict(lambda: defaultdict(list))
    for event in results.events:
        if not clips[event.clip_id].labels:
            events[event.clip_id][label_key(event.label)].append((event.start_s, event.end_s))
    for vote in votes:
        if vote.label_key in label_of:
            votes_on[vote.item_id][vote.label_key].append(vote)
    cuts = {}
    for clip in (clip for clip in clips.values() if not clip.labels):
        found, voted = events[clip.clip_id], votes_on[clip.item_id]
        cuts[clip.clip_id] = [
            (label_of[key], cut)
            for key in sorted({*found, *voted})
            for cut in cuts_from_background(clip, found[key], voted[key])
        ]
    return cuts


def _drop_duplicates(
    decisions: _DecisionsByClip,
    clips: Mapping[str, ResolvedClip],
    duplicates: DuplicatesByClip,
    has_official_folds: bool,
) -> None:
    """Among duplicates that still share a label, only the longest keeps it.

    A duplicate of a held-out clip loses its labels, unless the folds are official.
    """
    visited: set[str] = set()
    ids = duplicates.keys() & decisions.keys()
    for clip_id in sorted(ids, key=lambda i: (clips[i].start_s - clips[i].end_s, i)):
        for label, decision in decisions[clip_id].items():
            for other in duplicates[clip_id] if decision.kept else ():
                longer = decisions[other.clip_id].get(label) if other.clip_id in visited else None
                if (longer and longer.kept) or not (other.split == "train" or has_official_folds):
                    where = "" if other.split == "train" else ", which is held out"
                    reason = f"it is a copy of {other.clip_id}{where}"
                    decisions[clip_id][label] = LabelDecision(reason, "fingerprint", [])
                    break
        visited.add(clip_id)


def _trim(row: Clip, clip: ResolvedClip, decisions: Mapping[str, LabelDecision]) -> Iterator[Clip]:
    """Cut a clip into the pieces that are kept.

    Overlapping intervals of two labels make one piece, or each would be a negative for the other.
    """
    for piece in merge_intervals(span for each in decisions.values() for span in each.kept):
        labels = tuple(label for label in row.labels if _contains_any(piece, decisions[label].kept))
        is_whole = piece == (clip.start_s, clip.end_s)
        yield replace(row, labels=labels) if is_whole else _piece(row, clip, piece, labels)


def _piece(row: Clip, clip: ResolvedClip, span: Interval, labels: tuple[str, ...]) -> Clip:
    return replace(
        row,
        clip_id=span_id(row.clip_id, *span),
        parent_clip_id=row.clip_id,
        labels=labels,
        start_s=span[0],
        end_s=span[1],
        pad_s=0.0,
        path=row.path if row.path == clip.recording_path else None,
        is_cut=False,
    )


def _cut_row(clip: Clip, label: str, cut: Cut) -> CleaningDecision:
    why = cut.reason, cut.decided_by, None
    return CleaningDecision(clip.clip_id, label, "cut", *why, None, *cut.span)


def _rows(
    clip: Clip, label: str, pieces: Sequence[Clip], decision: LabelDecision, p_wrong: float | None
) -> list[CleaningDecision]:
    """The rows of the `decisions` table for one label of one clip."""
    why = decision.reason, decision.decided_by, p_wrong
    return [
        CleaningDecision(clip.clip_id, label, "keep", *why)
        if piece.clip_id == clip.clip_id
        else CleaningDecision(
            clip.clip_id, label, "narrow", *why, piece.clip_id, piece.start_s, piece.end_s
        )
        for piece in pieces
        if label in piece.labels
    ] or [CleaningDecision(clip.clip_id, label, "drop", *why)]


def _contains_any(piece: Interval, intervals: Sequence[Interval]) -> bool:
    return any(piece[0] <= start_s and end_s <= piece[1] for start_s, end_s in intervals)
