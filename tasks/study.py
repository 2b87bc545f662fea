"""Pin a study's inputs, keep the result of each of its runs, and write its tables."""

from collections.abc import Callable, Sequence

from earmark.report import page, study_files, study_tables, truth_tables
from earmark.report.exhibit import Exhibit
from earmark.report.reports import Reports
from earmark.runs.syllabus import Request
from earmark.studies import record
from earmark.studies.design import Condition, Study
from earmark.studies.query_truth import QueryTruth
from earmark.studies.raters import Panel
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


def simulate_raters(job: Job, study: QueryTruth) -> None:
    if study.rater_error is None:
        return
    workspace, crawl = job.workspace, study.crawl.name
    panel = Panel.of(workspace, study.name, crawl, study.rater_error, job.plan.train.seed)
    if not panel.has_voted(workspace):
        with job.stage("study", crawl):
            panel.vote(workspace)


def export(job: Job, pinned: Pinned) -> None:
    study = pinned.study
    _export(job, study.name, study.dataset, pinned.plan_key, study_tables.exhibit)


def export_curves(job: Job, study: QueryTruth) -> None:
    """They follow the votes, so they are as current as the report."""
    _export(job, study.name, study.crawl, page.stamp(job.workspace), truth_tables.exhibit)


def _export(
    job: Job, study: str, dataset: Version, key: str, gather: Callable[[Reports, str], Exhibit]
) -> None:
    if not study_files.are_current(job.workspace, study, key):
        with job.stage("report", dataset.name):
            _write_files(job.workspace, study, key, gather)
