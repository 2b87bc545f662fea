"""Evaluating a run: inference on its test clips, then metrics, scores and false alarms as tables.

torch and scikit-learn are loaded only by the functions that use them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from earmark.progress import pluralise, progress
from earmark.runs import saved_model, selection
from earmark.runs.detector import Detector, clip_span, merge_into_events
from earmark.runs.evaluation_plan import EvaluationPlan, Exclusions
from earmark.workspace import WorkspaceDir, clock
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.schemas.runs import BackgroundClip, EvaluationInfo, FalseAlarm


def evaluate(workspace: WorkspaceDir, plan: EvaluationPlan, device: str) -> None:
    scores, false_alarms = predict(workspace, plan, plan.clips, device)
    tables = result_tables(plan.clips, plan.labels, scores, plan.exclusions)
    if background := [clip for clip in plan.clips if not clip.labels]:
        tables["background"] = [BackgroundClip(c.clip_id, c.end_s - c.start_s) for c in background]
        tables["alarms"] = false_alarms
    owner = plan.run.version.columns | plan.dataset.columns
    workspace.store.commit(plan.part_id, tables, owner, key=plan.key)


def predict(
    workspace: WorkspaceDir, plan: EvaluationPlan, clips: Sequence[ResolvedClip], device: str
) -> tuple[NDArray[np.float32], list[FalseAlarm]]:
    """Run the model once over `clips`, which are some or all of the plan's.

    Returns the (clips, labels) scores, and the events that it detects in clips with no label.
    """
    from earmark.nn import inference

    run, spec = plan.run, plan.run.config.spec
    model, detector = (
        saved_model.load_model(run.folder),
        Detector(run.folder, run.config, plan.labels),
    )
    scores = np.empty((len(clips), len(plan.labels)), np.float32)
    detections = []
    title = f"Scoring {pluralise(len(clips), 'test clip[s]')} of {plan.dataset} with {run.version}"
    with progress(title, len(clips)) as advance:
        outputs = inference.segment_logits(
            model, selection.features(workspace, clips, spec), device
        )
        for row, (clip, logits) in enumerate(zip(clips, outputs, strict=True)):
            scores[row] = model.pool(logits).sigmoid().numpy()
            if not clip.labels:
                segment_scores = logits.double().sigmoid().numpy()
                rows = detector.rows(model, clip_span(clip, spec), segment_scores)
                is_detected = rows["score"].to_numpy() >= rows["threshold"].to_numpy()
                detections.append(rows.filter(is_detected))
            advance(1)
    if not detections:
        return scores, []
    return scores, from_arrow(FalseAlarm, merge_into_events(pa.concat_tables(detections)))


def result_tables(
    clips: Sequence[ResolvedClip],
    labels: Sequence[str],
    scores: NDArray[np.floating[Any]],
    exclusions: Exclusions,
) -> dict[str, Rows]:
    """The `evaluations`, `metrics` and `scores` tables for (clips, labels) scores."""
    from earmark.metrics.ranking import compute_metrics

    targets = selection.targets(clips, labels)
    rows, columns = np.indices(scores.shape, np.int32).reshape(2, -1)
    test_labels = set(selection.unique_labels(clips))
    summary = EvaluationInfo(
        n_clips=len(clips),
        left_out=exclusions.n_leaked_dropped,
        overlap=exclusions.n_leaked_kept,
        not_ready=exclusions.n_not_ready,
        untested_labels=tuple(sorted(set(labels) - test_labels)),
        unknown_labels=tuple(sorted(test_labels - set(labels))),
        evaluated_at=clock.now(),
    )
    return {
        "evaluations": [summary],
        "metrics": compute_metrics(labels, targets, scores, [len(clip.labels) for clip in clips]),
        "scores": pa.table(
            {
                "clip_id": pa.array([clip.clip_id for clip in clips]).take(rows),
                "label": pa.array(labels).take(columns),
                "score": scores.ravel(),
                "positive": targets.ravel(),
            }
        ),
    }
