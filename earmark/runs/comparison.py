"""Comparing runs on the same test clips: mAP with paired bootstrap intervals, and false alarms.

Each run's predictions are cached by the clip's audio, so that no clip is scored twice.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earmark import sql
from earmark.metrics.bootstrap import BootstrapEstimate, Floats, paired_bootstrap_map
from earmark.runs import evaluation, selection
from earmark.runs.comparison_plan import ComparisonPlan
from earmark.runs.evaluation_plan import EvaluationPlan
from earmark.runs.verified_labels import is_verified, relabel
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.schemas.runs import (
    ComparisonInfo,
    ComparisonOutcome,
    ComparisonRow,
    FalseAlarm,
    Prediction,
    PredictionAlarm,
    TruthSource,
)
from earmark.workspace.versions import Version


@dataclass(frozen=True, slots=True)
class TimedPrediction(Prediction):
    """A run's scores for one clip, with the time of each false alarm."""

    times: Sequence[PredictionAlarm]


Predictions = dict[str, TimedPrediction]
"""One run's, by clip id."""

PredictionsByRun = Mapping[Version, Predictions]


def load_predictions(workspace: WorkspaceDir, plan: EvaluationPlan) -> Predictions:
    """Cached ones: from the run's evaluation on these clips, or else from earlier comparisons."""
    store = workspace.store
    if plan.is_done(workspace):
        part = store.manifest_parts()[plan.part_id]
        scores = store.read(part, "scores")["score"].to_numpy().reshape(len(plan.clips), -1)
        alarms = (
            from_arrow(FalseAlarm, store.read(part, "alarms")) if "alarms" in part.files else []
        )
        return _as_predictions(plan, plan.clips, scores, alarms)
    run = plan.run.version.columns
    times = defaultdict(list)
    for alarm in from_arrow(
        PredictionAlarm, database.query(workspace, sql.query("cached_alarms"), **run)
    ):
        times[alarm.key].append(alarm)
    by_key = {
        row.key: TimedPrediction(
            row.run, row.run_version, row.key, row.scores, row.alarms, times[row.key]
        )
        for row in from_arrow(
            Prediction, database.query(workspace, sql.query("cached_predictions"), **run)
        )
        if times[row.key] or not any(row.alarms)  # Alarms stored without times are predicted again.
    }
    keys = zip(plan.clips, _cache_keys(plan, plan.clips), strict=True)
    return {clip.clip_id: by_key[key] for clip, key in keys if key in by_key}


def compute_predictions(
    workspace: WorkspaceDir, plan: EvaluationPlan, clips: Sequence[ResolvedClip], device: str
) -> Predictions:
    return _as_predictions(plan, clips, *evaluation.predict(workspace, plan, clips, device))


def _as_predictions(
    plan: EvaluationPlan,
    clips: Sequence[ResolvedClip],
    scores: NDArray[Any],
    false_alarms: Sequence[FalseAlarm],
) -> Predictions:
    alarms_of = defaultdict(list)
    for alarm in false_alarms:
        alarms_of[alarm.clip_id, alarm.label].append(alarm)
    predictions = {}
    for clip, key, row in zip(clips, _cache_keys(plan, clips), scores, strict=True):
        ids = plan.run.version.name, plan.run.version.number, key
        by_label = [] if clip.labels else [alarms_of[clip.clip_id, label] for label in plan.labels]
        times = [
            PredictionAlarm(*ids, index, alarm.start_s - clip.start_s, alarm.end_s - clip.start_s)
            for index, alarms in enumerate(by_label)
            for alarm in alarms
        ]
        predictions[clip.clip_id] = TimedPrediction(
            *ids, tuple(row.tolist()), tuple(map(len, by_label)), times
        )
    return predictions


def _cache_keys(plan: EvaluationPlan, clips: Sequence[ResolvedClip]) -> list[str]:
    spec = plan.run.config.spec
    run_key = key_of(plan.run.scoring_key, plan.run.config.thresholds)
    return [key_of(run_key, selection.audio_identity(c, spec), bool(c.labels)) for c in clips]


def commit(workspace: WorkspaceDir, plan: ComparisonPlan, predictions: PredictionsByRun) -> None:
    """Store the results against the dataset's labels and against the verified ones."""
    verified = plan.verified_labels
    verified_clips = [relabel(c, verified) for c in plan.clips if is_verified(c, verified)]
    summary = ComparisonInfo(
        is_series=plan.inputs.is_series,
        is_trend=plan.is_trend,
        labels=tuple(plan.labels),
        labels_left_out=tuple(sorted(set(selection.unique_labels(plan.clips)) - set(plan.labels))),
        left_out=plan.exclusions.n_leaked_dropped,
        overlap=plan.exclusions.n_leaked_kept,
        not_ready=plan.exclusions.n_not_ready,
        compared_at=clock.now(),
    )
    to_cache = [prediction for of_run in predictions.values() for prediction in of_run.values()]
    tables: dict[str, Rows] = {
        "comparisons": [summary],
        "standings": [
            *_result_rows(plan, predictions, "label", plan.clips),
            *_result_rows(plan, predictions, "human", verified_clips),
        ],
        "marks": to_cache,
        "mark_alarms": [alarm for prediction in to_cache for alarm in prediction.times],
    }
    owner = {"comparison": plan.id, **plan.inputs.dataset.columns}
    workspace.store.commit(plan.part_id, tables, owner, key=plan.key)


def _result_rows(
    plan: ComparisonPlan,
    predictions: PredictionsByRun,
    truth: TruthSource,
    clips: Sequence[ResolvedClip],
) -> Iterator[ComparisonRow]:
    """A row for each run. `change` is from its baseline, and `gain` is from the first run."""
    targets = selection.targets(clips, plan.labels)
    if not targets.any():
        return
    runs, groups = plan.inputs.runs, [clip.group_id for clip in clips]
    scores = [_score_matrix(plan, predictions, run, clips) for run in runs]
    maps = paired_bootstrap_map(targets, scores, groups)
    for index, (run, run_map) in enumerate(zip(runs, maps, strict=True)):
        baseline = maps[index - 1 if plan.inputs.is_series else 0]
        change, low, high, outcome = _summarise(run_map - baseline if index else None)
        gain, gain_low, gain_high, gain_outcome = _summarise(run_map - maps[0] if index else None)
        map_low, map_high = run_map.interval
        n_false_alarms, hours = _false_alarms(plan, predictions, run, truth)
        yield ComparisonRow(
            run=run.name,
            run_version=run.number,
            position=index + 1,
            truth=truth,
            n_clips=len(clips),
            n_groups=len(set(groups)),
            map=run_map.value,
            map_low=map_low,
            map_high=map_high,
            change=change,
            change_low=low,
            change_high=high,
            verdict=outcome,
            gain=gain,
            gain_low=gain_low,
            gain_high=gain_high,
            gain_verdict=gain_outcome,
            false_alarms=n_false_alarms,
            background_hours=hours,
        )


def _summarise(
    difference: BootstrapEstimate | None,
) -> tuple[float | None, float | None, float | None, ComparisonOutcome | None]:
    if difference is None:
        return None, None, None, None
    return difference.value, *difference.interval, difference.outcome


def _score_matrix(
    plan: ComparisonPlan, predictions: PredictionsByRun, run: Version, clips: Sequence[ResolvedClip]
) -> Floats:
    """One run's scores, (clips, the comparison's labels)."""
    if run in plan.external_scores:
        external, keys = plan.external_scores[run], list(map(label_key, plan.labels))
        return np.array([[external[clip.clip_id][key] for key in keys] for clip in clips])
    scores = np.array([predictions[run][clip.clip_id].scores for clip in clips])
    return scores[:, _label_columns(plan, run)]


def _false_alarms(
    plan: ComparisonPlan, predictions: PredictionsByRun, run: Version, truth: TruthSource
) -> tuple[int | None, float | None]:
    """Their number, and the hours of background. Scores from a file have no events."""
    background = [clip for clip in plan.clips if not clip.labels]
    if run in plan.external_scores or not background:
        return None, None
    label_keys = dict(zip(_label_columns(plan, run), map(label_key, plan.labels), strict=True))
    events = plan.verified_events if truth == "human" else {}
    count = sum(
        # As in the `false_alarms` view, an alarm that overlaps a verified event is not false.
        not any(
            key == label_keys[alarm.label_index]
            and start_s < clip.start_s + alarm.end_s
            and end_s > clip.start_s + alarm.start_s
            for key, start_s, end_s in events.get(clip.clip_id, ())
        )
        for clip in background
        for alarm in predictions[run][clip.clip_id].times
        if alarm.label_index in label_keys
    )
    return count, sum(clip.end_s - clip.start_s for clip in background) / 3600


def _label_columns(plan: ComparisonPlan, run: Version) -> list[int]:
    """For each of the comparison's labels, its index among the run's outputs."""
    index_of = {label_key(label): index for index, label in enumerate(plan.evaluations[run].labels)}
    return [index_of[label_key(label)] for label in plan.labels]
