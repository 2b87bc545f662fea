"""What a run has made of test clips, kept by their audio so that none is scored twice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from earmark import sql
from earmark.audio.features import window_of
from earmark.datasets.catalog import SettledClip
from earmark.runs.exam import Exam
from earmark.workspace import Workspace, database
from earmark.workspace.keys import key_of
from earmark.workspace.rows.comparisons import Mark, MarkAlarm
from earmark.workspace.rows.runs import Alarm
from earmark.workspace.tables import from_arrow


@dataclass(frozen=True, slots=True)
class TimedMark(Mark):
    times: Sequence[MarkAlarm]  # Of the alarms that it counts.


Marks = dict[str, TimedMark]
"""One run's, by clip id."""


def kept(workspace: Workspace, exam: Exam) -> Marks:
    """From the run's evaluation on these very clips, or else from earlier comparisons."""
    store = workspace.store
    if exam.is_marked(workspace):
        part = store.listed()[exam.part_id]
        scores = store.read(part, "scores")["score"].to_numpy().reshape(len(exam.clips), -1)
        alarms = from_arrow(Alarm, store.read(part, "alarms")) if "alarms" in part.files else []
        return _marks(exam, exam.clips, scores, alarms)
    run = exam.run.version.columns
    times = defaultdict(list)
    for alarm in from_arrow(MarkAlarm, database.query(workspace, sql.lookup("kept_alarms"), **run)):
        times[alarm.key].append(alarm)
    by_key = {
        mark.key: TimedMark(
            mark.run, mark.run_version, mark.key, mark.scores, mark.alarms, times[mark.key]
        )
        for mark in from_arrow(Mark, database.query(workspace, sql.lookup("kept_marks"), **run))
        if times[mark.key] or not any(mark.alarms)  # Alarms kept without times are found again.
    }
    keys = zip(exam.clips, _keys(exam, exam.clips), strict=True)
    return {clip.clip_id: by_key[key] for clip, key in keys if key in by_key}


def fresh(workspace: Workspace, exam: Exam, clips: Sequence[SettledClip], device: str) -> Marks:
    from earmark.runs.marking import mark  # Loads torch, which kept marks can do without.

    return _marks(exam, clips, *mark(workspace, exam, clips, device))


def _marks(
    exam: Exam, clips: Sequence[SettledClip], scores: NDArray[Any], alarms: Sequence[Alarm]
) -> Marks:
    raised = defaultdict(list)
    for alarm in alarms:
        raised[alarm.clip_id, alarm.label].append(alarm)
    found = {}
    for clip, key, row in zip(clips, _keys(exam, clips), scores, strict=True):
        whose = exam.run.version.name, exam.run.version.number, key
        by_label = [] if clip.labels else [raised[clip.clip_id, label] for label in exam.labels]
        times = [
            MarkAlarm(*whose, index, alarm.start_s - clip.start_s, alarm.end_s - clip.start_s)
            for index, its_alarms in enumerate(by_label)
            for alarm in its_alarms
        ]
        found[clip.clip_id] = TimedMark(
            *whose, tuple(row.tolist()), tuple(map(len, by_label)), times
        )
    return found


def _keys(exam: Exam, clips: Sequence[SettledClip]) -> list[str]:
    spec = exam.run.card.spec
    run = key_of(exam.run.scoring_key, exam.run.card.thresholds)
    return [key_of(run, window_of(clip, spec), bool(clip.labels)) for clip in clips]
