"""What is stored of a study: a snapshot of its inputs when it started, and each run's result."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.datasets import catalog
from earmark.nn.registry import takes_encoder
from earmark.runs import selection
from earmark.runs.evaluation_plan import evaluation_id
from earmark.runs.probe_clips import PROBE_VERSION
from earmark.runs.training_plan import TrainingInputs
from earmark.studies.design import Condition, Study, plan_id
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.keys import canonical_json, key_of
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.datasets import SPLITS
from earmark.workspace.schemas.runs import StudyInfo, StudyItem
from earmark.workspace.store import Part
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class StudySnapshot:
    """A study with the items that had audio when it started, which a later fetch cannot change."""

    study: Study
    items: frozenset[str]

    @cached_property
    def key(self) -> str:
        code = [self.study.source.digest] if self.study.source else []  # An edit reruns the study.
        probe = [PROBE_VERSION] if takes_encoder(self.study.settings.model) else []
        return key_of(self.study.recipe, self.study.inputs, sorted(self.items), *code, *probe)

    @property
    def plan_key(self) -> str:
        return key_of(self.key, list(self.study.seeds), self.study.conditions)

    def is_done(self, workspace: WorkspaceDir) -> bool:
        """Whether this snapshot is stored. Its trials may still be pending."""
        return workspace.store.has(plan_id(self.study.name), self.plan_key)

    def training_inputs(self, condition: Condition, seed: int, dataset: Version) -> TrainingInputs:
        """For one trial, whose training set is `dataset`."""
        study = self.study
        return TrainingInputs(
            name=study.name_of(condition, seed),
            dataset=dataset,
            val=study.dataset,
            settings=study.settings.model_copy(update={"seed": seed}),
            only_items=self.items,
            study=study.name,
            condition=condition.name,
            source=study.source,
        )

    def pending_trials(self, workspace: WorkspaceDir) -> list[tuple[Condition, int]]:
        results = workspace.store.parts(f"{plan_id(self.study.name)}@")
        runs = {version.name for version in versions.history(workspace, "run")}

        def has_result(condition: Condition, seed: int) -> bool:
            result = results.get(_result_id(self.study, condition, seed))
            has_run = self.study.name_of(condition, seed) in runs
            return has_run and result is not None and result.key == self.key

        return [trial for trial in self.study.trials() if not has_result(*trial)]


def check_name_available(workspace: WorkspaceDir, study: Study, replace: bool) -> None:
    versions.check_name("study", study.name)
    if (plan := _stored_plan(workspace, study)) and not replace:
        versions.check_recipe("study", study.name, plan.recipe, study.recipe)


def load_unfinished(workspace: WorkspaceDir, study: Study) -> StudySnapshot | None:
    """The stored snapshot of this study, if it was started with this design and is unfinished."""
    if plan := _stored_plan(workspace, study):
        items = workspace.store.read(plan, "study_items")["item_id"].to_pylist()
        snapshot = StudySnapshot(study, frozenset(items))
        if snapshot.is_done(workspace) and snapshot.pending_trials(workspace):
            return snapshot
    return None


def take_snapshot(
    workspace: WorkspaceDir, study: Study, training_sets: Sequence[Version]
) -> StudySnapshot:
    """Freeze the set of items that have usable audio now.

    In the density study, an item whose widened clip has no audio is excluded from every condition.
    """
    ready, unready = set(), set()
    for dataset in dict.fromkeys(training_sets):
        clips = catalog.load_clips(workspace, dataset)
        for split in SPLITS if dataset == study.dataset else SPLITS[:1]:
            selection.ready_in_split(dataset, clips, split)
        ready |= {clip.item_id for clip in clips if clip.status == "ready"}
        if dataset not in study.inputs:
            widened = selection.ready_in_split(dataset, clips, "train")
            training = {clip.item_id for clip in clips if clip.split == "train"}
            unready |= training - {clip.item_id for clip in widened}
    return StudySnapshot(study, frozenset(ready - unready))


def commit_snapshot(workspace: WorkspaceDir, snapshot: StudySnapshot) -> None:
    from scipy import stats  # Slow to load, and only a study with work to do gets here.

    study, n = snapshot.study, len(snapshot.study.seeds)
    recipe = json.loads(catalog.provenance(workspace, study.dataset).recipe)
    plan = StudyInfo(
        kind=study.kind,
        seeds=tuple(study.seeds),
        conditions=tuple(condition.name for condition in study.conditions),
        t_95=float(stats.t.ppf(0.975, n - 1)) if n > 1 else None,
        is_audioset=recipe.get("format") == "audioset",
        simulated=any(catalog.provenance(workspace, each).simulated for each in study.inputs),
    )
    tables: dict[str, Rows] = {
        "studies": [plan],
        "study_items": list(map(StudyItem, sorted(snapshot.items))),
    }
    owner = {"study": study.name, "pins": snapshot.key, **study.dataset.columns}
    workspace.store.commit(
        plan_id(study.name),
        tables,
        owner,
        key=snapshot.plan_key,
        recipe=canonical_json(study.recipe),
    )


def commit_result(
    workspace: WorkspaceDir, snapshot: StudySnapshot, condition: Condition, seed: int, run: Version
) -> None:
    """Keep a copy of the run's metrics, which a later `evaluate` on more clips would replace."""
    study = snapshot.study
    evaluation = workspace.store.manifest_parts()[evaluation_id(run, study.dataset)]
    owner = {"study": study.name, "pins": snapshot.key, "condition": condition.name, "seed": seed}
    workspace.store.commit(
        _result_id(study, condition, seed),
        {"study_metrics": workspace.store.read(evaluation, "metrics")},
        {**owner, "level": condition.level},
        key=snapshot.key,
    )


def _stored_plan(workspace: WorkspaceDir, study: Study) -> Part | None:
    return workspace.store.parts(plan_id(study.name)).get(plan_id(study.name))


def _result_id(study: Study, condition: Condition, seed: int) -> str:
    return f"{plan_id(study.name)}@{condition.name}/{seed}"
