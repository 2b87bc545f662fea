"""Write the HTML report, unless it already shows the workspace as it is."""

from earmark.report import page
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job

_write = retrying(page.write_report)


def report(job: Job, dataset: str) -> None:
    if not page.is_current(job.workspace):
        with job.stage("report", dataset):
            _write(job.workspace)
