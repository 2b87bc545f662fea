"""Computing features, training and evaluating."""

from earmark.datasets import catalog
from earmark.flows.definition import job_flow
from earmark.runs.syllabus import Request
from earmark.tasks.check import check_files
from earmark.tasks.encoder import ready_spec
from earmark.tasks.evaluate import evaluate
from earmark.tasks.features import cache_features
from earmark.tasks.train import train
from earmark.workspace import versions
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version


@job_flow
def features_flow(job: Job, dataset: str, spec: str) -> None:
    version = catalog.find(job.workspace, dataset)
    wanted = ready_spec(job, spec, job.plan.train.encoder, version.name)
    check_files(job, version)
    cache_features(job, version.name, catalog.settled_clips(job.workspace, version), wanted)


@job_flow
def train_flow(job: Job, dataset: str, val: str, run: str) -> Version:
    datasets = catalog.find(job.workspace, dataset), catalog.find(job.workspace, val)
    return train(job, Request(run, *datasets, job.plan.train))


@job_flow
def evaluate_flow(job: Job, run: str, dataset: str) -> None:
    run_version = versions.resolve(job.workspace, "run", run)
    evaluate(job, run_version, catalog.find(job.workspace, dataset))
