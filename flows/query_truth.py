"""Hear and Feedback: train on each curated dataset, and judge its detections over a crawl."""

from typing import Any

from earmark.datasets import catalog
from earmark.flows.definition import job_flow
from earmark.runs.events import Choice
from earmark.studies.query_truth import QueryTruth
from earmark.tasks.derive import select
from earmark.tasks.detect import detect
from earmark.tasks.evaluate import evaluate
from earmark.tasks.fetch import fetch
from earmark.tasks.report import report
from earmark.tasks.study import export_curves, simulate_raters
from earmark.tasks.train import train, train_together
from earmark.workspace.jobs import Job


@job_flow
def query_truth_flow(job: Job, design: dict[str, Any], may_fetch: bool) -> None:
    study = QueryTruth.of(job.workspace, job.plan.train, design)
    if may_fetch:
        for dataset in (*(request.dataset for request in study.requests), study.crawl):
            fetch(job, dataset)
    train_together(job, study.requests)
    for request in study.requests:
        run = train(job, request)
        evaluate(job, run, request.dataset)
        labels = catalog.labels_of(job.workspace, request.dataset)
        videos = select(job, study.crawl, labels, f"{run.name}-videos")
        detect(job, Choice(run, videos))
    simulate_raters(job, study)
    export_curves(job, study)
    report(job, study.crawl.name)
