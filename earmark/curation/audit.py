"""Judging every training label of a dataset, and committing what was found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from earmark.audio.features import window_of
from earmark.audio.specs import Spec
from earmark.curation import spans, suspicion
from earmark.curation.fit import Claims, fits
from earmark.curation.inquiry import Copies, Inquiry
from earmark.curation.jury import Flags, Ints
from earmark.curation.points import Floats, points_of
from earmark.datasets.catalog import SettledClip
from earmark.progress import counted, progress
from earmark.runs import selection
from earmark.workspace import Workspace, clock
from earmark.workspace.rows.curation import Audit, Finding, Sighting
from earmark.workspace.tables import Rows

FEWEST_GROUPS = 4  # With fewer, a right clip has too few others to be like.


def audit(workspace: Workspace, asked: Inquiry) -> None:
    clips, labels = [*asked.clips, *asked.curated], selection.labels_on(asked.clips)
    count, targets = len(asked.clips), selection.targets(clips, labels)
    claims = Claims(targets, _groups(clips, asked.copies), np.arange(len(clips)) >= count)
    peaks = np.empty((count, len(labels)), np.float32)
    margins: dict[int, dict[int, Floats]] = defaultdict(dict)  # By label, and then by clip.
    title = f"Auditing {counted(count, 'training clip[s]')} of {asked.dataset}"
    with progress(title, len(clips) + count) as step:
        points = points_of(selection.features(workspace, clips, asked.spec), step)
        for row, fit in zip(range(count), fits(points, claims), strict=False):
            peaks[row], own = fit.max(axis=0), np.flatnonzero(targets[row]).tolist()
            for column, its in zip(own, spans.margins(fit, targets[row]).T, strict=True):
                margins[column][row] = its
            step(1)

    given, can_judge = targets[:count], _can_judge(claims)
    doubts = suspicion.doubts(peaks, given & can_judge, ~given & can_judge, claims.groups[:count])
    findings: list[Finding] = []
    sightings: list[Sighting] = []
    for column, by_clip in margins.items():
        label, usual = labels[column], float(np.median([its.max() for its in by_clip.values()]))
        for row, its in by_clip.items():
            clip, rival = clips[row], doubts.better[row, column]
            if not can_judge[column]:
                findings.append(Finding(clip.clip_id, label, doubts.wrong_share, None, False))
                continue
            better = labels[rival] if rival >= 0 else None
            findings.append(Finding(clip.clip_id, label, doubts.chances[row, column], better, True))
            if len(its) > 1:
                sightings += _sightings(clip, label, its, usual, asked.spec)

    summary = Audit(doubts.wrong_share, len(asked.curated), clock.now())
    tables: dict[str, Rows] = {"audits": [summary], "findings": findings, "sightings": sightings}
    workspace.store.commit(asked.part_id, tables, asked.dataset.columns, key=asked.key)


def _groups(clips: Sequence[SettledClip], copies: Copies) -> Ints:
    """A number for each clip, shared by any with a group, an item, a file or audio in common."""
    nodes: dict[object, int] = {row: row for row in range(len(clips))}
    edges = [
        (row, nodes.setdefault(mark, len(nodes)))
        for row, clip in enumerate(clips)
        for mark in (
            *(("group", clip.group_id), ("item", clip.item_id), ("file", clip.recording)),
            *(("item", twin.item_id) for twin in copies.get(clip.clip_id, ())),
        )
    ]
    graph = coo_array((np.ones(len(edges)), np.transpose(edges)), (len(nodes), len(nodes)))
    groups: Ints = connected_components(graph, directed=False)[1][: len(clips)].astype(np.int64)
    return groups


def _can_judge(claims: Claims) -> Flags:
    """For each label, whether enough groups have it and enough do not."""
    return np.array(
        [
            min(len(set(claims.groups[rows])) for rows in (given, ~given)) >= FEWEST_GROUPS
            for given in claims.targets.T
        ]
    )


def _sightings(
    clip: SettledClip, label: str, margins: Floats, usual_peak: float, spec: Spec
) -> Iterator[Sighting]:
    frames = window_of(clip, spec).frames
    for run in spans.heard_in(margins, usual_peak):
        start_s, end_s = (
            clip.recording_offset_s + (frames.start + edge) / spec.frames_per_s
            for edge in (run.start, run.stop)
        )
        start_s = clip.start_s if run.start == 0 else start_s
        yield Sighting(
            clip.clip_id, label, start_s, clip.end_s if run.stop == len(frames) else end_s
        )
