"""A study: every condition with every seed, validated and tested on the same clips."""

from typing import Any

from earmark.flows.definition import job_flow
from earmark.runs.syllabus import Request
from earmark.studies import record
from earmark.studies.design import Condition, Study
from earmark.tasks.derive import corrupt, expand
from earmark.tasks.evaluate import evaluate
from earmark.tasks.report import report
from earmark.tasks.study import export, keep_result, pin, request_for
from earmark.tasks.train import train, train_together
from earmark.workspace.jobs import Job


@job_flow
def study_flow(job: Job, dataset: str, design: dict[str, Any], may_fetch: bool) -> None:
    study = Study.of(job.workspace, job.plan.train, dataset, design)
    record.claim(job.workspace, study, job.replace)

    widened = {c: expand(job, c.dataset, c.pad_s or 0, study.name_of(c)) for c in study.conditions}
    pinned = pin(job, study, list(widened.values()), may_fetch)

    def request(condition: Condition, seed: int) -> Request:
        name = f"{study.name_of(condition, seed)}-labels"
        training_set = corrupt(job, widened[condition], condition.rate or 0, seed, name)
        return request_for(pinned, condition, seed, training_set)

    trials = pinned.to_do(job.workspace)
    train_together(job, (request(*trial) for trial in trials))
    for condition, seed in trials:
        run = train(job, request(condition, seed))
        evaluate(job, run, study.dataset, pinned.items)
        keep_result(job, pinned, condition, seed, run)
    export(job, pinned)
    report(job, study.dataset.name)
