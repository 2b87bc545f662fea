"""The figures of runs on the same test clips, and committing them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np

from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key
from earmark.metrics.bootstrap import Estimate, Floats, paired_maps
from earmark.runs import marks, selection, truth
from earmark.runs.contest import Contest
from earmark.runs.marks import Marks
from earmark.workspace import Workspace, clock
from earmark.workspace.rows.comparisons import Comparison, Standing, Truth, Verdict
from earmark.workspace.tables import Rows
from earmark.workspace.versions import Version

Marked = Mapping[Version, Marks]
"""Each trained run's marks."""


def settle(workspace: Workspace, contest: Contest) -> None:
    """Work the figures out from scores that are all stored already, as after new votes."""
    if not contest.is_settled(workspace):
        commit(workspace, contest, {r: marks.kept(workspace, e) for r, e in contest.exams.items()})


def commit(workspace: Workspace, contest: Contest, marked: Marked) -> None:
    listed, verdicts = contest.clips, contest.verdicts
    judged = [truth.with_verdicts(c, verdicts) for c in listed if truth.is_judged(c, verdicts)]
    whole = Comparison(
        is_series=contest.request.is_series,
        is_trend=contest.is_trend,
        labels=tuple(contest.labels),
        labels_left_out=tuple(sorted(set(selection.labels_on(listed)) - set(contest.labels))),
        **asdict(contest.omitted),
        compared_at=clock.now(),
    )
    every_mark = [mark for each in marked.values() for mark in each.values()]
    tables: dict[str, Rows] = {
        "comparisons": [whole],
        "standings": [
            *_standings(contest, marked, "label", listed),
            *_standings(contest, marked, "human", judged),
        ],
        "marks": every_mark,
        "mark_alarms": [alarm for mark in every_mark for alarm in mark.times],
    }
    owner = {"comparison": contest.id, **contest.request.dataset.columns}
    workspace.store.commit(contest.part_id, tables, owner, key=contest.key)


def _standings(
    contest: Contest, marked: Marked, by: Truth, clips: Sequence[SettledClip]
) -> Iterator[Standing]:
    targets = selection.targets(clips, contest.labels)
    if not targets.any():
        return
    runs, groups = contest.request.runs, [clip.group_id for clip in clips]
    maps = paired_maps(targets, [_scores(contest, marked, run, clips) for run in runs], groups)
    for index, (run, its_map) in enumerate(zip(runs, maps, strict=True)):
        baseline = maps[index - 1 if contest.request.is_series else 0]
        change, low, high, verdict = _difference(its_map - baseline if index else None)
        gain, gain_low, gain_high, gain_verdict = _difference(its_map - maps[0] if index else None)
        map_low, map_high = its_map.interval
        alarms, hours = _false_alarms(contest, marked, run, by)
        yield Standing(
            run=run.name,
            run_version=run.number,
            position=index + 1,
            truth=by,
            n_clips=len(clips),
            n_groups=len(set(groups)),
            map=its_map.value,
            map_low=map_low,
            map_high=map_high,
            change=change,
            change_low=low,
            change_high=high,
            verdict=verdict,
            gain=gain,
            gain_low=gain_low,
            gain_high=gain_high,
            gain_verdict=gain_verdict,
            false_alarms=alarms,
            background_hours=hours,
        )


def _difference(
    change: Estimate | None,
) -> tuple[float | None, float | None, float | None, Verdict | None]:
    return (change.value, *change.interval, change.verdict) if change else (None, None, None, None)


def _scores(contest: Contest, marked: Marked, run: Version, clips: Sequence[SettledClip]) -> Floats:
    if run in contest.given:
        given, keys = contest.given[run], list(map(label_key, contest.labels))
        return np.array([[given[clip.clip_id][key] for key in keys] for clip in clips])
    scores = np.array([marked[run][clip.clip_id].scores for clip in clips])
    return scores[:, _columns(contest, run)]


def _false_alarms(
    contest: Contest, marked: Marked, run: Version, by: Truth
) -> tuple[int | None, float | None]:
    """Their number, and the hours of background. Scores from a file have no events."""
    background = [clip for clip in contest.clips if not clip.labels]
    if run in contest.given or not background:
        return None, None
    sounds = dict(zip(_columns(contest, run), map(label_key, contest.labels), strict=True))
    heard = contest.heard if by == "human" else {}
    false = sum(
        # As in the `false_alarms` view, people confirm an alarm by hearing its sound at its time.
        not any(
            sound == sounds[alarm.label_index]
            and start_s < clip.start_s + alarm.end_s
            and end_s > clip.start_s + alarm.start_s
            for sound, start_s, end_s in heard.get(clip.clip_id, ())
        )
        for clip in background
        for alarm in marked[run][clip.clip_id].times
        if alarm.label_index in sounds
    )
    return false, sum(clip.end_s - clip.start_s for clip in background) / 3600


def _columns(contest: Contest, run: Version) -> list[int]:
    places = {label_key(label): at for at, label in enumerate(contest.exams[run].labels)}
    return [places[label_key(label)] for label in contest.labels]
