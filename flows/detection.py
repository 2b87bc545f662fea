"""Scoring every segment of a dataset."""

from earmark.flows.definition import job_flow
from earmark.runs.events import Choice
from earmark.tasks.detect import detect
from earmark.workspace.jobs import Job
from earmark.workspace.rows.datasets import Split
from earmark.workspace.versions import resolve


@job_flow
def detect_flow(
    job: Job, run: str, dataset: str, split: Split | None = None, threshold: float | None = None
) -> None:
    model, scored = resolve(job.workspace, "run", run), resolve(job.workspace, "dataset", dataset)
    detect(job, Choice(model, scored, split, threshold))
