"""What a run has made of test clips, kept by their audio so that none is scored twice."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from earmark import sql
from earmark.audio.features import window_of
from earmark.datasets.catalog import SettledClip
from earmark.runs.exam import Exam
from earmark.workspace import Workspace, database
from earmark.workspace.keys import key_of
from earmark.workspace.rows.comparisons import Mark
from earmark.workspace.rows.runs import Alarm
from earmark.workspace.tables import from_arrow

Marks = dict[str, Mark]
"""One run's, by clip id."""


def kept(workspace: Workspace, exam: Exam) -> Marks:
    """From the run's evaluation on these very clips, or else from earlier comparisons."""
    store = workspace.store
    if exam.is_marked(workspace):
        part = store.listed()[exam.part_id]
        scores = store.read(part, "scores")["score"].to_numpy().reshape(len(exam.clips), -1)
        alarms = from_arrow(Alarm, store.read(part, "alarms")) if "alarms" in part.files else []
        return _marks(exam, exam.clips, scores, alarms)
    table = database.query(workspace, sql.lookup("kept_marks"), **exam.run.version.columns)
    by_key = {mark.key: mark for mark in from_arrow(Mark, table)}
    keys = zip(exam.clips, _keys(exam, exam.clips), strict=True)
    return {clip.clip_id: by_key[key] for clip, key in keys if key in by_key}


def fresh(workspace: Workspace, exam: Exam, clips: Sequence[SettledClip], device: str) -> Marks:
    from earmark.runs.marking import mark  # Loads torch, which kept marks can do without.

    return _marks(exam, clips, *mark(workspace, exam, clips, device))


def _marks(
    exam: Exam, clips: Sequence[SettledClip], scores: NDArray[Any], alarms: Sequence[Alarm]
) -> Marks:
    run, raised = exam.run.version, Counter((alarm.clip_id, alarm.label) for alarm in alarms)
    return {
        clip.clip_id: Mark(
            *(run.name, run.number, key, tuple(row.tolist())),
            alarms=() if clip.labels else tuple(raised[clip.clip_id, each] for each in exam.labels),
        )
        for clip, key, row in zip(clips, _keys(exam, clips), scores, strict=True)
    }


def _keys(exam: Exam, clips: Sequence[SettledClip]) -> list[str]:
    spec = exam.run.card.spec
    run = key_of(exam.run.scoring_key, exam.run.card.thresholds)
    return [key_of(run, window_of(clip, spec), bool(clip.labels)) for clip in clips]
