"""What several runs will be compared on. Working that out needs no torch."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog as datasets
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key
from earmark.errors import InputError
from earmark.runs import catalog, external, selection, truth
from earmark.runs.exam import Exam, Examiner, Omitted
from earmark.runs.score_file import Given
from earmark.runs.truth import HeardSpans, Verdicts
from earmark.workspace import Workspace, versions
from earmark.workspace.keys import key_of
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_STAGE_VERSION = 1
_LATEST, _BETWEEN = 7, 6


@dataclass(frozen=True)
class Request:
    runs: tuple[Version, ...]
    dataset: Version
    is_series: bool = False  # Versions of one run, oldest first.


@dataclass(frozen=True)
class Contest:
    request: Request
    exams: Mapping[Version, Exam]  # Of the trained runs.
    given: Mapping[Version, Given]  # The scores of the others.
    sources: Sequence[str]  # The keys of all that the scores come from.
    clips: Sequence[SettledClip]
    labels: Sequence[str]
    omitted: Omitted
    verdicts: Verdicts
    heard: HeardSpans
    is_trend: bool

    @cached_property
    def id(self) -> str:
        """Each night's trend takes the place of the last, so that they do not pile up."""
        request = self.request
        if self.is_trend:
            return key_of("trend", request.runs[0].name, request.dataset.name)
        return key_of(request)

    @property
    def part_id(self) -> str:
        return f"comparison/{self.id}"

    @cached_property
    def key(self) -> str:
        said, heard = self.verdicts, self.heard
        clips = [
            (c.clip_id, c.group_id, c.labels, said.get(c.clip_id), *heard.get(c.clip_id, ()))
            for c in self.clips
        ]
        return key_of(_STAGE_VERSION, self.request, self.sources, clips, self.labels, self.omitted)

    def is_settled(self, workspace: Workspace) -> bool:
        return workspace.store.has(self.part_id, self.key)


def request(workspace: Workspace, references: Sequence[str], dataset: Version) -> Request:
    """The runs that were named or, for one bare name, all of its versions that can be scored."""
    runs = [versions.resolve(workspace, "run", reference) for reference in references]
    if repeated := [run for run in runs if runs.count(run) > 1]:
        raise InputError(f"{repeated[0]} is named twice. A bare name is the latest version.")
    if len(runs) > 1 or "@" in references[0]:
        return Request(tuple(runs), dataset)
    kept = scorable(workspace, runs[0].name)
    if gone := len(versions.history(workspace, "run", runs[0].name)) - len(kept):
        log.info("Versions whose weights are gone are left out: %d.", gone)
    return Request(tuple(kept or runs), dataset, is_series=True)


def scorable(workspace: Workspace, name: str) -> list[Version]:
    """A run's versions, oldest first, but for those whose weights are gone."""
    gone = catalog.without_weights(workspace)
    return [run for run in versions.history(workspace, "run", name) if run not in gone]


def nightly(workspace: Workspace, name: str) -> list[Version]:
    """The versions that a night compares. One from when the name meant other sounds is not."""
    sounds = {
        run: set(map(label_key, catalog.find(workspace, str(run)).card.labels))
        for run in thinned(scorable(workspace, name))
        if not catalog.is_external(workspace, run)
    }
    return [run for run in sounds if sounds[run] & sounds[max(sounds)]]


def thinned(runs: Sequence[Version]) -> list[Version]:
    """The first, the latest week's, and a few between, evenly spread.

    Those between are chosen by their numbers, so that tonight's are nearly all last night's too,
    and have already scored most of the clips.
    """
    between, stride = runs[1:-_LATEST], 1
    while len(between) > _BETWEEN:
        stride *= 2
        between = [run for run in between if run.number % stride == 0]
    return sorted({*runs[:1], *between, *runs[-_LATEST:]})


def contest(workspace: Workspace, asked: Request) -> Contest:
    dataset, examiner = asked.dataset, Examiner(workspace, asked.dataset)
    outside = [run for run in asked.runs if catalog.is_external(workspace, run)]
    trained = [catalog.find(workspace, str(run)) for run in asked.runs if run not in outside]
    exams = {run.version: examiner.exam(run) for run in trained}
    ready = examiner.ready if exams else external.testable(dataset, examiner.listed)

    sat = [{clip.clip_id for clip in exam.clips} for exam in exams.values()]
    clips = [clip for clip in ready if all(clip.clip_id in each for each in sat)]
    if not clips:
        raise InputError(f"Every test clip of {dataset} was trained on by one of these runs.")
    given = {run: external.scores_on(workspace, run, dataset, clips) for run in outside}

    known = [set(map(label_key, exam.labels)) for exam in exams.values()]
    known += [set(scores[clips[0].clip_id]) for scores in given.values()]
    spelled = next((exam.labels for exam in exams.values()), selection.labels_on(examiner.listed))
    labels = [label for label in spelled if all(label_key(label) in each for each in known)]
    if not selection.targets(clips, labels).any():
        raise InputError(f"No test clip of {dataset} has a label that all of these runs know.")
    omitted = Omitted(
        left_out=len(ready) - len(clips),
        overlap=max((exam.omitted.overlap for exam in exams.values()), default=0),
        not_ready=sum(clip.split == "test" for clip in examiner.listed) - len(ready),
    )
    verdicts = truth.verdicts_on(workspace, dataset)
    heard = truth.heard_in_background(workspace, dataset)
    is_trend = asked.is_series and dataset == datasets.find(workspace, dataset.name)
    sources = [exam.key for exam in exams.values()]
    sources += [
        part.key for run in outside for part in external.evaluations(workspace, run).values()
    ]
    return Contest(asked, exams, given, sources, clips, labels, omitted, verdicts, heard, is_trend)
