"""Train a run, unless one has been trained on exactly these clips and settings."""

import logging

from earmark.runs import record
from earmark.runs.card import WEIGHT_BYTES
from earmark.runs.syllabus import Request, Syllabus, syllabus, vet
from earmark.tasks.check import check_files
from earmark.tasks.copies import fingerprint
from earmark.tasks.features import cache_features
from earmark.tasks.resources import device
from earmark.tasks.retrying import retrying, whole
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_COPIES_OF_WEIGHTS = 10  # The run's own, and those in two checkpoints while one replaces the other.


def train(job: Job, request: Request) -> Version:
    workspace = job.workspace
    vet(workspace, request, job.replace)
    for dataset in request.involved:
        check_files(job, dataset)
    planned = syllabus(workspace, request)
    worked = [fingerprint(job, d.name, passages) for d, passages in planned.compared.items()]
    if any(worked):
        return train(job, request)
    if trained := planned.trained(workspace):
        return trained
    is_whole = cache_features(job, request.dataset.name, planned.train, planned.spec)
    if not (is_whole and cache_features(job, request.val.name, planned.val, planned.spec)):
        return train(job, request)

    busy = f'Another earmark is training "{request.name}". Wait for it, or choose another name.'
    with (
        job.stage("train", request.dataset.name),
        workspace.lock(f"run {request.name}", if_busy=busy),
    ):
        needed = _COPIES_OF_WEIGHTS * WEIGHT_BYTES[request.settings.model]
        job.room().take(needed, f"Training {request.name}")
        _say_what_is_left_out(planned)
        return train_run(job, whole(planned))


@retrying
def train_run(job: Job, planned: Syllabus) -> Version:
    if twin := planned.twin(job.workspace):
        log.info("%s was trained on exactly this, so its weights are copied.", twin.version)
        return record.copy(job.workspace, planned, twin)
    from earmark.runs import training  # Loads torch, which a job with nothing to do never needs.

    return training.train(job.workspace, planned, device(job))


def _say_what_is_left_out(planned: Syllabus) -> None:
    shares = "training clips share a recording with validation or test clips"
    if planned.not_ready:
        log.info("%d training clips have no usable audio, and are left out.", planned.not_ready)
    if planned.left_out:
        log.info("%d %s, and are left out.", planned.left_out, shares)
    if planned.overlap:
        log.info("%d %s. They stay, because the folds are official.", planned.overlap, shares)
