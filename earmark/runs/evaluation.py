"""Evaluating a run: inference on its test clips, then metrics, scores and false alarms as tables.

torch and scikit-learn are loaded only by the functions that use them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from earmark.datasets.catalog import SettledClip
from earmark.progress import counted, progress
from earmark.runs import card, selection
from earmark.runs.detector import Detector, clip_span, merge_into_events
from earmark.runs.evaluation_plan import EvaluationPlan, Exclusions
from earmark.workspace import Workspace, clock
from earmark.workspace.rows.runs import Alarm, Background, Evaluation
from earmark.workspace.tables import Rows, from_arrow


def evaluate(workspace: Workspace, plan: EvaluationPlan, device: str) -> None:
    scores, false_alarms = predict(workspace, plan, plan.clips, device)
    tables = result_tables(plan.clips, plan.labels, scores, plan.exclusions)
    if background := [clip for clip in plan.clips if not clip.labels]:
        tables["background"] = [Background(c.clip_id, c.end_s - c.start_s) for c in background]
        tables["alarms"] = false_alarms
    owner = plan.run.version.columns | plan.dataset.columns
    workspace.store.commit(plan.part_id, tables, owner, key=plan.key)


def predict(
    workspace: Workspace, plan: EvaluationPlan, clips: Sequence[SettledClip], device: str
) -> tuple[NDArray[np.float32], list[Alarm]]:
    """Run the model once over `clips`, which are some or all of the plan's.

    Returns the (clips, labels) scores, and the events that it detects in clips with no label.
    """
    from earmark.nn import scoring

    run, spec = plan.run, plan.run.card.spec
    model, detector = card.load_model(run.folder), Detector(run.folder, run.card, plan.labels)
    scores = np.empty((len(clips), len(plan.labels)), np.float32)
    detections = []
    title = f"Scoring {counted(len(clips), 'test clip[s]')} of {plan.dataset} with {run.version}"
    with progress(title, len(clips)) as advance:
        outputs = scoring.segment_logits(model, selection.features(workspace, clips, spec), device)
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
    return scores, from_arrow(Alarm, merge_into_events(pa.concat_tables(detections)))


def result_tables(
    clips: Sequence[SettledClip],
    labels: Sequence[str],
    scores: NDArray[np.floating[Any]],
    exclusions: Exclusions,
) -> dict[str, Rows]:
    """The `evaluations`, `metrics` and `scores` tables for (clips, labels) scores."""
    from earmark.metrics.ranking import compute_metrics

    targets = selection.targets(clips, labels)
    rows, columns = np.indices(scores.shape, np.int32).reshape(2, -1)
    test_labels = set(selection.unique_labels(clips))
    summary = Evaluation(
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
