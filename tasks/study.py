"""Pin a study's inputs, keep the result of each of its runs, and write its tables."""

from collections.abc import Sequence

from earmark.report import study_files
from earmark.runs.syllabus import Request
from earmark.studies import record
from earmark.studies.design import Condition, Study
from earmark.studies.record import Pinned
from earmark.tasks.check import check_files
from earmark.tasks.fetch import fetch
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

_write_files = retrying(study_files.write)


def pin(job: Job, study: Study, training_sets: Sequence[Version], may_fetch: bool) -> Pinned:
    if resumed := record.resumed(job.workspace, study):
        return resumed
    for dataset in dict.fromkeys(training_sets):
        (fetch if may_fetch else check_files)(job, dataset)
    pinned = record.pin(job.workspace, study, training_sets)
    if not pinned.is_recorded(job.workspace):
        with job.stage("study", study.dataset.name):
            record.commit_plan(job.workspace, pinned)
    return pinned


def request_for(pinned: Pinned, condition: Condition, seed: int, dataset: Version) -> Request:
    study = pinned.study
    return Request(
        name=study.name_of(condition, seed),
        dataset=dataset,
        val=study.dataset,
        settings=study.settings.model_copy(update={"seed": seed}),
        only_items=pinned.items,
        study=study.name,
        condition=condition.name,
    )


def keep_result(job: Job, pinned: Pinned, condition: Condition, seed: int, run: Version) -> None:
    with job.stage("study", pinned.study.dataset.name):
        record.commit_result(job.workspace, pinned, condition, seed, run)


def export(job: Job, pinned: Pinned) -> None:
    if not study_files.are_current(job.workspace, pinned.study.name, pinned.plan_key):
        with job.stage("report", pinned.study.dataset.name):
            _write_files(job.workspace, pinned.study.name, pinned.plan_key)
