"""Train a run, unless one has been trained on exactly these clips and settings."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from earmark.known_models import MODELS
from earmark.progress import Advance, counted, progress
from earmark.runs import record
from earmark.runs.syllabus import Request, Syllabus, syllabus, vet
from earmark.tasks.check import check_files
from earmark.tasks.copies import fingerprint
from earmark.tasks.encoder import ready_spec
from earmark.tasks.features import cache_features
from earmark.tasks.pools import Shard, pool_for
from earmark.tasks.resources import device
from earmark.tasks.retrying import retrying, whole
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_COPIES_OF_WEIGHTS = 10  # The run's own, and those in two checkpoints while one replaces the other.


def train(job: Job, request: Request) -> Version:
    planned = _prepare(job, request)
    if isinstance(planned, Version):
        return planned
    with _stage(job, request.dataset.name, [planned]):
        _say_what_is_left_out(planned)
        return train_run(job, whole(planned))


def train_together(job: Job, requests: Iterable[Request]) -> None:
    """On a cluster, train these side by side, so that `train` finds each one done."""
    if not job.fresh.machine.dask:
        return
    workspace, prepared = job.workspace, [_prepare(job, request) for request in requests]
    runs = [each for each in prepared if isinstance(each, Syllabus) and not each.twin(workspace)]
    if not runs:
        return
    with _stage(job, runs[0].request.val.name, runs):
        for planned in runs:
            _say_what_is_left_out(planned, f"{planned.request.name}: ")
        title = f"Training {counted(len(runs), 'run[s]')} on the cluster"
        with (
            pool_for(job, runs_a_model=True) as pool,
            progress(title, len(runs)) as advance,
        ):
            for index, course in pool.run(write_run, [Shard([each]) for each in runs], advance):
                log.info("Trained %s.", record.commit(workspace, runs[index], course))


def _prepare(job: Job, request: Request) -> Syllabus | Version:
    """The syllabus with its features cached, or the run that has been trained on it."""
    workspace = job.workspace
    vet(workspace, request, job.replace)
    ready_spec(job, request.settings.model, request.settings.encoder, request.dataset.name)
    for dataset in request.involved:
        check_files(job, dataset)
    planned = syllabus(workspace, request)
    worked = [fingerprint(job, d.name, passages) for d, passages in planned.compared.items()]
    if any(worked):
        return _prepare(job, request)
    if trained := planned.trained(workspace):
        return trained
    is_whole = cache_features(job, request.dataset.name, planned.train, planned.spec)
    if not (is_whole and cache_features(job, request.val.name, planned.val, planned.spec)):
        return _prepare(job, request)
    return planned


@contextmanager
def _stage(job: Job, dataset: str, runs: Sequence[Syllabus]) -> Iterator[None]:
    """Holds the runs' names, and makes sure of room for them."""
    with job.stage("train", dataset), ExitStack() as locks:
        room = job.room()
        for request in (planned.request for planned in runs):
            name = request.name
            busy = f'Another earmark is training "{name}". Wait for it, or choose another name.'
            locks.enter_context(job.workspace.lock(f"run {name}", if_busy=busy))
            room.take(
                _COPIES_OF_WEIGHTS * MODELS[request.settings.model].weight_bytes, f"Training {name}"
            )
        yield


@retrying
def train_run(job: Job, planned: Syllabus) -> Version:
    if twin := planned.twin(job.workspace):
        log.info("%s was trained on exactly this, so its weights are copied.", twin.version)
        return record.copy(job.workspace, planned, twin)
    from earmark.runs import training  # Loads torch, which a job with nothing to do never needs.

    return training.train(job.workspace, planned, device(job))


@retrying
def write_run(job: Job, planned: Syllabus, advance: Advance) -> record.Course:
    from earmark.runs import training

    return training.write_folder(job.workspace, planned, device(job), advance)


def _say_what_is_left_out(planned: Syllabus, whose: str = "") -> None:
    shares = "training clip[s] [shares|share] a recording with validation or test clips"
    val_shares = "validation clip[s] [shares|share] a recording with test clips"
    for count, fact in (
        (planned.not_ready, "training clip[s] [has|have] no usable audio, and [is|are] left out"),
        (planned.left_out, f"{shares}, and [is|are] left out"),
        (planned.overlap, f"{shares}. [It stays|They stay], because the folds are official"),
        (planned.val_left_out, f"{val_shares}, and [is|are] left out"),
    ):
        if count:
            log.info("%s%s.", whose, counted(count, fact))
    if lost := planned.untrained_labels:
        fact = "label[s] [has|have] no training clip left, so the run will not know [it|them]"
        log.warning("%s%s: %s.", whose, counted(len(lost), fact), ", ".join(lost))
