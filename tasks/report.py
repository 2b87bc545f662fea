"""`report` writes the HTML report, and `report_study` a study's tables and figures."""

from collections.abc import Callable

from earmark.orchestration.jobs import Job
from earmark.orchestration.task import stage
from earmark.report import page, study_outputs
from earmark.report.queries import ReportReader
from earmark.report.study_outputs import StudyOutputs
from earmark.tasks.results import Output


@stage
def report(job: Job, dataset: str, *results: object) -> None:
    """The report shows the whole workspace. `dataset` only says where to record this stage."""
    if not page.is_done(job.workspace):
        with job.stage("report", dataset):
            page.write_report(job.workspace)


@stage
def report_study(
    job: Job,
    study: str,
    dataset: str,
    gather: Callable[[ReportReader, str], StudyOutputs],
    *results: object,
    key: str | None = None,
) -> Output:
    """They are written again when `key` changes or, with no key, whenever the report is."""
    key = key or page.stamp(job.workspace)
    if not study_outputs.is_done(job.workspace, study, key):
        with job.stage("report", dataset):
            study_outputs.write(job.workspace, study, key, gather)
    return Output(study)
