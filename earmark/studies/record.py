"""A study's record: the inputs that it pinned when it started, and each run's result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog
from earmark.runs import selection
from earmark.runs.exam import evaluation_id
from earmark.studies.design import Condition, Study
from earmark.workspace import Workspace, versions
from earmark.workspace.keys import canonical, key_of
from earmark.workspace.rows.datasets import SPLITS
from earmark.workspace.rows.studies import StudyItem, StudyPlan
from earmark.workspace.store import Part
from earmark.workspace.tables import Rows
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class Pinned:
    """A study, held to the items that were ready when it started. A fetch cannot move it."""

    study: Study
    items: frozenset[str]

    @cached_property
    def key(self) -> str:
        return key_of(self.study.recipe, self.study.inputs, sorted(self.items))

    @property
    def plan_key(self) -> str:
        return key_of(self.key, list(self.study.seeds), self.study.conditions)

    def is_recorded(self, workspace: Workspace) -> bool:
        return workspace.store.has(_plan_id(self.study), self.plan_key)

    def to_do(self, workspace: Workspace) -> list[tuple[Condition, int]]:
        results = workspace.store.parts(f"{_plan_id(self.study)}@")
        runs = {version.name for version in versions.history(workspace, "run")}

        def is_done(condition: Condition, seed: int) -> bool:
            result = results.get(_result_id(self.study, condition, seed))
            has_run = self.study.name_of(condition, seed) in runs
            return has_run and result is not None and result.key == self.key

        return [trial for trial in self.study.trials() if not is_done(*trial)]


def claim(workspace: Workspace, study: Study, replace: bool) -> None:
    versions.check_name("study", study.name)
    if (plan := _plan(workspace, study)) and not replace:
        versions.check_recipe("study", study.name, plan.recipe, study.recipe)


def resumed(workspace: Workspace, study: Study) -> Pinned | None:
    """This very study, if it was begun and is not finished."""
    if plan := _plan(workspace, study):
        items = workspace.store.read(plan, "study_items")["item_id"].to_pylist()
        pinned = Pinned(study, frozenset(items))
        if pinned.is_recorded(workspace) and pinned.to_do(workspace):
            return pinned
    return None


def pin(workspace: Workspace, study: Study, training_sets: Sequence[Version]) -> Pinned:
    """Hold the study to what is ready now.

    In the density study, a video that is not there to be widened is left out of the narrow
    condition too.
    """
    ready, unready = set(), set()
    for dataset in dict.fromkeys(training_sets):
        clips = catalog.settled_clips(workspace, dataset)
        for split in SPLITS if dataset == study.dataset else SPLITS[:1]:
            selection.usable(dataset, clips, split)
        ready |= {clip.item_id for clip in clips if clip.status == "ready"}
        if dataset not in study.inputs:
            widened = selection.usable(dataset, clips, "train")
            training = {clip.item_id for clip in clips if clip.split == "train"}
            unready |= training - {clip.item_id for clip in widened}
    return Pinned(study, frozenset(ready - unready))


def commit_plan(workspace: Workspace, pinned: Pinned) -> None:
    from scipy import stats  # Slow to load, and only a study with work to do gets here.

    study, n = pinned.study, len(pinned.study.seeds)
    recipe = json.loads(catalog.provenance(workspace, study.dataset).recipe)
    plan = StudyPlan(
        kind=study.kind,
        seeds=tuple(study.seeds),
        conditions=tuple(condition.name for condition in study.conditions),
        t_95=float(stats.t.ppf(0.975, n - 1)) if n > 1 else None,
        is_audioset=recipe.get("format") == "audioset",
        simulated=any(catalog.provenance(workspace, each).simulated for each in study.inputs),
    )
    tables: dict[str, Rows] = {
        "studies": [plan],
        "study_items": list(map(StudyItem, sorted(pinned.items))),
    }
    owner = {"study": study.name, "pins": pinned.key, **study.dataset.columns}
    workspace.store.commit(
        _plan_id(study), tables, owner, key=pinned.plan_key, recipe=canonical(study.recipe)
    )


def commit_result(
    workspace: Workspace, pinned: Pinned, condition: Condition, seed: int, run: Version
) -> None:
    """Keep a copy of the run's metrics, which a later `evaluate` on more clips would replace."""
    study = pinned.study
    evaluation = workspace.store.listed()[evaluation_id(run, study.dataset)]
    owner = {"study": study.name, "pins": pinned.key, "condition": condition.name, "seed": seed}
    workspace.store.commit(
        _result_id(study, condition, seed),
        {"study_metrics": workspace.store.read(evaluation, "metrics")},
        {**owner, "level": condition.level},
        key=pinned.key,
    )


def _plan(workspace: Workspace, study: Study) -> Part | None:
    return workspace.store.parts(_plan_id(study)).get(_plan_id(study))


def _plan_id(study: Study) -> str:
    return f"study/{study.name}"


def _result_id(study: Study, condition: Condition, seed: int) -> str:
    return f"{_plan_id(study)}@{condition.name}/{seed}"
