"""Label-noise detection: how likely each training label is to be wrong, and where its sound is."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from earmark.audio.features import window_of
from earmark.audio.specs import FeatureSpec
from earmark.curation.audit_plan import AuditPlan
from earmark.curation.embeddings import Bools, Floats, reduce_embeddings
from earmark.curation.label_scores import GivenLabels, out_of_fold_scores
from earmark.curation.noise_model import estimate_noise
from earmark.datasets.overlap import connected_groups
from earmark.progress import pluralise, progress
from earmark.runs import selection
from earmark.workspace import WorkspaceDir, clock
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.curation import Audit, LabelIssue, LocalisedEvent
from earmark.workspace.schemas.datasets import ResolvedClip

MIN_GROUPS = 4  # With fewer, a correctly labelled clip has too few neighbours of its label.
_HIGH_THRESHOLD, _LOW_THRESHOLD = 0.85, 0.4  # For hysteresis, as shares of the peak margin.
_COMPETING_WEIGHT = 0.4


def run_audit(workspace: WorkspaceDir, plan: AuditPlan) -> None:
    clips, labels = [*plan.clips, *plan.curated], selection.unique_labels(plan.clips)
    n_audited, targets = len(plan.clips), selection.targets(clips, labels)
    is_curated = np.arange(len(clips)) >= n_audited
    given = GivenLabels(targets, connected_groups(clips, plan.duplicates), is_curated)
    peaks = np.empty((n_audited, len(labels)), np.float32)
    margins: dict[int, dict[int, Floats]] = defaultdict(dict)  # By label, and then by clip.
    title = f"Auditing {pluralise(n_audited, 'training clip[s]')} of {plan.dataset}"
    with progress(title, len(clips) + n_audited) as advance:
        embeddings = reduce_embeddings(selection.features(workspace, clips, plan.spec), advance)
        frame_scores = out_of_fold_scores(embeddings, given)
        for row, scores in zip(range(n_audited), frame_scores, strict=False):
            peaks[row], columns = scores.max(axis=0), np.flatnonzero(targets[row]).tolist()
            for column, margin in zip(columns, label_margins(scores, targets[row]).T, strict=True):
                margins[column][row] = margin
            advance(1)

    audited, auditable = targets[:n_audited], _auditable_labels(given)
    noise = estimate_noise(
        peaks, audited & auditable, ~audited & auditable, given.groups[:n_audited]
    )
    issues: list[LabelIssue] = []
    events: list[LocalisedEvent] = []
    for column, by_clip in margins.items():
        label = labels[column]
        median_peak = float(np.median([margin.max() for margin in by_clip.values()]))
        for row, margin in by_clip.items():
            clip, suggested = clips[row], noise.suggested_label[row, column]
            if not auditable[column]:
                issues.append(LabelIssue(clip.clip_id, label, noise.noise_rate, None, False))
                continue
            suggestion = labels[suggested] if suggested >= 0 else None
            p_wrong = noise.p_wrong[row, column]
            issues.append(LabelIssue(clip.clip_id, label, p_wrong, suggestion, True))
            if len(margin) > 1:
                events += _localise(clip, label, margin, median_peak, plan.spec)

    summary = Audit(noise.noise_rate, len(plan.curated), clock.now())
    tables: dict[str, Rows] = {"audits": [summary], "findings": issues, "sightings": events}
    workspace.store.commit(plan.part_id, tables, plan.dataset.columns, key=plan.key)


def label_margins(scores: Floats, has_label: Bools) -> Floats:
    """(frames, the clip's labels): each one's score, minus a share of the best other label's."""
    competing: Floats = scores[:, ~has_label].max(axis=1, keepdims=True, initial=0)
    return scores[:, has_label] - np.float32(_COMPETING_WEIGHT) * competing


def hysteresis(margin: Floats, median_peak: float) -> list[range]:
    """The ranges of frames that stay above the low threshold and reach the high one.

    Both are relative to the label's median peak, or to this clip's peak if that is lower.
    """
    if (peak := min(float(margin.max()), median_peak)) <= 0:
        return []
    edges = np.flatnonzero(np.diff(margin >= _LOW_THRESHOLD * peak, prepend=False, append=False))
    above_low = (range(start, stop) for start, stop in edges.reshape(-1, 2).tolist())
    return [r for r in above_low if margin[r.start : r.stop].max() >= _HIGH_THRESHOLD * peak]


def _localise(
    clip: ResolvedClip, label: str, margin: Floats, median_peak: float, spec: FeatureSpec
) -> Iterator[LocalisedEvent]:
    """Where the label's sound is in the clip, in seconds from the start of its item."""
    frames = window_of(clip, spec).frames
    for active in hysteresis(margin, median_peak):
        start_s, end_s = (
            clip.recording_offset_s + (frames.start + edge) / spec.frames_per_s
            for edge in (active.start, active.stop)
        )
        start_s = clip.start_s if active.start == 0 else start_s
        end_s = clip.end_s if active.stop == len(frames) else end_s
        yield LocalisedEvent(clip.clip_id, label, start_s, end_s)


def _auditable_labels(given: GivenLabels) -> Bools:
    """For each label, whether enough groups have it and enough do not."""
    return np.array(
        [
            min(len(set(given.groups[rows])) for rows in (positive, ~positive)) >= MIN_GROUPS
            for positive in given.targets.T
        ]
    )
