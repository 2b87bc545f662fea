"""Label-noise detection: how likely each training label is to be wrong, and where its sound is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from earmark.audio.features import window_of
from earmark.audio.specs import FeatureSpec
from earmark.curation.audit_plan import AuditPlan
from earmark.datasets.overlap import connected_groups
from earmark.nn.label_noise import MAX_SUSPICION, Bools, Ints, NoiseEstimate, estimate_noise
from earmark.nn.segment_labels import (
    NEGATIVE,
    POSITIVE,
    UNKNOWN,
    assign_folds,
    fit_projection,
    label_segments,
)
from earmark.progress import pluralise, progress
from earmark.runs import selection
from earmark.workspace import WorkspaceDir, clock
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.curation import Audit, LabelIssue, LocalisedEvent
from earmark.workspace.schemas.datasets import ResolvedClip

_POOLED_FRAMES = 11  # A little over 5 s. Up to here, a clip's mean is as telling as its segments.
_SHORT_CLIP_FRAMES = 21  # A little over the 10 s of an AudioSet clip. It is never narrowed.
_MAX_SEGMENTS, _MAX_SCORES = 500_000, 100_000_000  # In memory at once: 400 MB of each.
_SEGMENTS_PER_ROW = 8
_MIN_GROUPS_IN_BATCH = 10


@dataclass(frozen=True)
class Batch:
    """Rows of the clips that are audited together."""

    audited: Ints
    support: Ints  # More examples: curated clips, and other batches' clips of rare labels.


@dataclass(frozen=True)
class Findings:
    targets: list[NDArray[np.int8]]  # Each clip's (segments, labels).
    noise: NoiseEstimate
    better_labels: Ints  # (clips, labels): the column of a label that fits better, or −1.


def run_audit(workspace: WorkspaceDir, plan: AuditPlan) -> None:
    clips, labels = [*plan.clips, *plan.curated], selection.unique_labels(plan.clips)
    given, groups = selection.targets(clips, labels), connected_groups(clips, plan.duplicates)
    is_curated = np.arange(len(clips)) >= len(plan.clips)
    features = selection.features(workspace, clips, plan.spec)
    sizes = np.array([1 if n <= _POOLED_FRAMES else n - 1 for n in features.lengths])
    # A clip's row in the (clips, labels) arrays takes as much memory as several segments' scores.
    sizes += _SEGMENTS_PER_ROW
    limit = min(_MAX_SEGMENTS, _MAX_SCORES // len(labels))
    all_batches = list(batches(given, groups, is_curated, sizes, limit))

    issues: list[LabelIssue] = []
    events: list[LocalisedEvent] = []
    noise_rate = 0.0
    title = f"Auditing {pluralise(len(plan.clips), 'training clip[s]')} of {plan.dataset}"
    with progress(title, sum(len(b.audited) + len(b.support) for b in all_batches)) as advance:
        projection = fit_projection(features, torch.Generator().manual_seed(0))
        for batch in all_batches:
            rows, segments = np.r_[batch.audited, batch.support], []
            for row in rows.tolist():
                frames = torch.from_numpy(features.read(row).astype(np.float32))
                segments.append(pool_if_short(projection.segments(frames)).half())
                advance(1)
            found = judge(segments, given[rows], groups[rows], is_curated[rows])
            noise_rate += found.noise.noise_rate / len(all_batches)
            for index, row in enumerate(batch.audited.tolist()):
                issues += _issues(clips[row], labels, given[row], found, index)
                events += _events(clips[row], labels, given[row], found.targets[index], plan.spec)

    summary = Audit(noise_rate, len(plan.curated), clock.now())
    tables: dict[str, Rows] = {"audits": [summary], "findings": issues, "sightings": events}
    workspace.store.commit(plan.part_id, tables, plan.dataset.columns, key=plan.key)


def batches(
    given: Bools, groups: Ints, is_curated: Bools, sizes: Ints, limit: int
) -> Iterator[Batch]:
    """Divide each label's clips evenly among batches of about `limit` segments.

    `sizes` are the clips' segments. Curated clips support every batch, and take at most as many.
    """
    audited, curated = np.flatnonzero(~is_curated), np.flatnonzero(is_curated)
    shares = list(_divide(curated, given, sizes, limit)) or [curated]
    for number, rows in enumerate(_divide(audited, given, sizes, limit)):
        included = np.zeros(len(given), bool)
        included[rows] = included[shares[number % len(shares)]] = True
        for has_label in given.T:
            if len(np.unique(groups[included & has_label])) < _MIN_GROUPS_IN_BATCH:
                examples = np.flatnonzero(has_label)
                firsts = np.unique(groups[examples], return_index=True)[1]
                included[examples[firsts[:_MIN_GROUPS_IN_BATCH]]] = True
        included[rows] = False
        yield Batch(rows, np.flatnonzero(included))


def _divide(rows: Ints, given: Bools, sizes: Ints, limit: int) -> Iterator[Ints]:
    if count := min(math.ceil(sizes[rows].sum() / limit), len(rows)):
        # A group may be divided: each batch is scored out of fold by itself.
        batch_of = assign_folds(given[rows], rows, count)
        yield from (rows[batch_of == number] for number in range(count))


def pool_if_short(segments: Tensor) -> Tensor:
    """A short clip becomes one mean segment. Like segments, as of silence, share their weight."""
    if len(segments) >= _POOLED_FRAMES:
        return segments
    n_alike = (segments @ segments.T).clamp(min=0).square().sum(1, keepdim=True).clamp(min=1)
    return F.normalize((segments / n_alike).sum(0, keepdim=True))


def judge(segments: Sequence[Tensor], given: Bools, groups: Ints, is_curated: Bools) -> Findings:
    trusted = given & is_curated[:, None]
    found = label_segments(segments, given, groups, trusted)
    peaks = np.stack([scores.max(axis=0) for scores in found.scores])
    noise = estimate_noise(peaks, given, groups, trusted)
    may_hold = np.stack([(targets == UNKNOWN).any(axis=0) for targets in found.targets])
    competing = np.where(may_hold & ~given, noise.odds, 0)
    is_beaten = competing.max(axis=1, keepdims=True) > noise.odds
    is_swapped = is_beaten & noise.judged & (noise.suspicion > MAX_SUSPICION)
    best = competing.argmax(axis=1, keepdims=True)
    return Findings(found.targets, noise, np.where(is_swapped, best, -1))


def _issues(
    clip: ResolvedClip, labels: Sequence[str], given: Bools, found: Findings, row: int
) -> Iterator[LabelIssue]:
    for column in np.flatnonzero(given).tolist():
        suspicion, judged = found.noise.suspicion[row, column], found.noise.judged[column]
        better = labels[best] if (best := int(found.better_labels[row, column])) >= 0 else None
        yield LabelIssue(clip.clip_id, labels[column], float(suspicion), better, bool(judged))


def _events(
    clip: ResolvedClip,
    labels: Sequence[str],
    given: Bools,
    targets: NDArray[np.int8],
    spec: FeatureSpec,
) -> Iterator[LocalisedEvent]:
    """Where a long clip's labels are, or where any label's sound is in a background clip."""
    frames, is_background = window_of(clip, spec).frames, not clip.labels
    if not is_background and len(frames) <= _SHORT_CLIP_FRAMES:
        return
    present = (targets != NEGATIVE).any(axis=0) if is_background else given
    for column in np.flatnonzero(present).tolist():
        its = targets[:, column]
        # A label that is not believed has no positives, but annotators may yet confirm it.
        active = its == (POSITIVE if POSITIVE in its else UNKNOWN)
        for first, last in frame_spans(active, generous=is_background):
            start_s, end_s = (
                clip.recording_offset_s + (frames.start + edge) / spec.frames_per_s
                for edge in (first, last)
            )
            start_s = clip.start_s if first <= 0 else start_s
            end_s = clip.end_s if last > len(active) else end_s
            yield LocalisedEvent(clip.clip_id, labels[column], start_s, end_s)


def frame_spans(active: Bools, generous: bool) -> Iterator[tuple[float, float]]:
    """Where each run of active segments starts and ends, in frames. Segment i is i to i + 2.

    A segment scores high if either half holds the sound, so a run's outer frames often do not.
    They are left out, except at the ends of the clip. A `generous` span has them and one more.
    """
    edges = np.flatnonzero(np.diff(active, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        inset = -1 if generous else 1 if stop - start > 1 else 0.5
        yield (start + inset if start else 0, stop + 1 - (inset if stop < len(active) else 0))
