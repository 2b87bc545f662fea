"""A weak-label study: every condition with every seed, validated and tested on the same clips."""

from dataclasses import dataclass, replace
from typing import Any

from earmark.flows.features import choose_encoder, prepare_audio
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries, weak_label_study
from earmark.runs.training_plan import TrainingInputs
from earmark.studies import snapshot as snapshots
from earmark.studies.design import Condition, Study
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.derive import corrupt, expand
from earmark.tasks.evaluate import evaluate
from earmark.tasks.fetch import fetch
from earmark.tasks.report import report, report_study
from earmark.tasks.study import keep_result, snapshot
from earmark.tasks.train import train, train_on_cluster
from earmark.workspace.settings import JobConfig


@dataclass(frozen=True)
class StudyRequest(Request):
    dataset: str
    design: dict[str, Any]  # As `Study.of` reads it.
    may_fetch: bool

    settings = ("train",)

    def inputs(self, config: JobConfig) -> list[Name]:
        return datasets(self.dataset, self.design.get("crawl"))

    def outputs(self, config: JobConfig) -> list[Name]:
        return [("study", self.design["name"])]

    def print_summary(self, job: Job, result: None) -> None:
        summaries.print_weak_label_study(job.workspace, self.design["name"])


@flow(StudyRequest)
def study_flow(job: Job, request: StudyRequest) -> None:
    """Train and evaluate every condition of a study with every seed."""
    workspace = job.workspace
    study = Study.of(workspace, job.config.train, request.dataset, request.design)
    snapshots.check_name_available(workspace, study, job.replace)
    job, encoders = choose_encoder(job, study.settings.model, study.dataset, study.settings.encoder)
    study = replace(study, settings=job.config.train)

    expanded = {c: expand(job, c.dataset, c.pad_s or 0, study.name_of(c)) for c in study.conditions}
    training_sets = list(dict.fromkeys(expanded.values()))
    checked = check(job, *training_sets, model=study.settings.model)
    if request.may_fetch and not snapshots.load_unfinished(workspace, study):
        training_sets = [fetch(job, dataset, checked) for dataset in training_sets]
    taken = snapshot(job, study, training_sets, checked)

    trials: dict[tuple[Condition, int], TrainingInputs] = {}
    for condition, seed in taken.pending_trials(workspace):
        name = f"{study.name_of(condition, seed)}-labels"
        dataset = corrupt(job, expanded[condition], condition.rate or 0, seed, name)
        trials[condition, seed] = taken.training_inputs(condition, seed, dataset)

    plan = AudioPlan(job)
    for inputs in trials.values():
        plan.add_training_and_tests(inputs, [study.dataset])
    prepared = prepare_audio(job, [checked, *training_sets], plan, *encoders)

    if job.runtime_settings.machine.dask:
        prepared = [train_on_cluster(job, list(trials.values()), *prepared)]
    results = []
    for trial, inputs in trials.items():
        run = train(job, inputs, *prepared)
        evaluated = evaluate(job, run, study.dataset, only_items=taken.items)
        results.append(keep_result(job, run, evaluated, taken, trial))
    name, gather = study.dataset.name, weak_label_study.gather_outputs
    report(job, name, report_study(job, study.name, name, gather, *results, key=taken.plan_key))
