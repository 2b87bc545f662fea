"""`train` fits a model and `teach` adapts it to answers, unless a run is exactly that already."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path

from earmark.nn.registry import model_spec
from earmark.orchestration.executors import device, executor_for, files_outside
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import Shard, shard_task, sharded_stage, stage
from earmark.progress import ProgressCallback, pluralise, progress
from earmark.runs import training
from earmark.runs.teaching_plan import TeachingPlan, plan_teaching
from earmark.runs.training_plan import TrainingInputs, TrainingPlan, plan_training, validate
from earmark.tasks.audio_plan import require_features, require_fingerprints
from earmark.tasks.results import Output
from earmark.workspace.settings import TrainSettings
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_COPIES_OF_WEIGHTS = 10  # The run's own, and those in two checkpoints while one replaces the other.


@stage
def train(job: Job, inputs: TrainingInputs, *prepared: Output) -> Version:
    """A retry goes on from the last finished epoch."""
    workspace, plan = job.workspace, _plan(job, inputs)
    if plan.is_done(workspace):
        return plan.version(workspace)
    if taught := plan.teaching_only(workspace):
        return _teach(job, taught)
    require_features(job, [*plan.train_audio, *plan.val], plan.spec)
    with job.stage("train", inputs.dataset.name), _reserved(job, {inputs.name: inputs.settings}):
        _log_exclusions(plan)
        _warn_of_lost_answers(plan.n_lost_answers)
        if same := plan.identical_run(workspace):
            log.info("%s was trained on exactly this, so its weights are copied.", same.version)
            return training.copy_run(workspace, plan, same)
        return training.train(workspace, plan, device(job))


@stage
def teach(job: Job, run: str) -> Version:
    """Make a version of the run that is taught with its current answers."""
    plan = plan_teaching(job.workspace, run)
    return plan.finished_version(job.workspace) or _teach(job, plan)


def _teach(job: Job, plan: TeachingPlan) -> Version:
    name = plan.base.version.name
    with job.stage("teach", name), _reserved(job, {name: plan.base.config.settings}):
        _warn_of_lost_answers(plan.n_lost_answers)
        return training.teach(job.workspace, plan, device(job))


@sharded_stage
def train_on_cluster(job: Job, runs: Sequence[TrainingInputs], *prepared: Output) -> Output:
    """Train a study's runs side by side. `train` then finds each of them done."""
    workspace, every = job.workspace, (_plan(job, inputs) for inputs in runs)
    if plans := [p for p in every if not (p.is_done(workspace) or p.identical_run(workspace))]:
        for plan in plans:
            require_features(job, [*plan.train_audio, *plan.val], plan.spec)
        settings = {plan.inputs.name: plan.inputs.settings for plan in plans}
        with job.stage("train", runs[0].val.name), _reserved(job, settings):
            for plan in plans:
                _log_exclusions(plan, f"{plan.inputs.name}: ")
            shards = [
                Shard(f"fit {plan.inputs.name}", [plan], _remixed_files(job, plan))
                for plan in plans
            ]
            title = f"Training {pluralise(len(plans), 'run[s]')} on the cluster"
            with executor_for(job) as executor, progress(title, len(plans)) as advance:
                for index, result in executor.run(fit_run, shards, advance):
                    log.info("Trained %s.", training.commit(workspace, plans[index], result))
    return Output("runs")


@shard_task
def fit_run(job: Job, plan: TrainingPlan, advance: ProgressCallback) -> training.TrainingResult:
    return training.fit_and_save(job.workspace, plan, device(job), advance)


def _remixed_files(job: Job, plan: TrainingPlan) -> list[Path]:
    """Only the probe reads audio while it trains."""
    paths = {clip.recording_path for clip in plan.train_audio} if plan.probe else set()
    return files_outside(job, (job.workspace.root / path for path in sorted(paths)))


def _plan(job: Job, inputs: TrainingInputs) -> TrainingPlan:
    validate(job.workspace, inputs, job.replace)
    plan = plan_training(job.workspace, inputs)
    require_fingerprints(job, chain(*plan.to_fingerprint.values()))
    return plan


@contextmanager
def _reserved(job: Job, runs: Mapping[str, TrainSettings]) -> Iterator[None]:
    """Lock the runs' names, and make sure of disk space for their weights."""
    with ExitStack() as locks:
        budget = job.disk_budget()
        for name, settings in runs.items():
            weight_bytes = model_spec(settings.model).weight_bytes
            busy = f'Another earmark is training "{name}". Wait for it, or choose another name.'
            locks.enter_context(job.workspace.lock(f"run {name}", if_busy=busy))
            budget.reserve(_COPIES_OF_WEIGHTS * weight_bytes, f"Training {name}")
        yield


def _warn_of_lost_answers(count: int) -> None:
    if count:
        lost = "answer[s] [has|have] lost [its|their] audio, and [is|are] left out"
        log.warning("%s. See `earmark status`.", pluralise(count, lost))


def _log_exclusions(plan: TrainingPlan, prefix: str = "") -> None:
    shares = "training clip[s] [shares|share] a recording with validation or test clips"
    val_shares = "validation clip[s] [shares|share] a recording with test clips"
    for count, fact in (
        (plan.n_not_ready, "training clip[s] [has|have] no usable audio, and [is|are] left out"),
        (plan.n_leaked_dropped, f"{shares}, and [is|are] left out to prevent data leakage"),
        (
            plan.n_leaked_kept,
            f"{shares}. [It stays|They stay], because this data leakage is in the official folds",
        ),
        (plan.n_val_leaked_dropped, f"{val_shares}, and [is|are] left out to prevent data leakage"),
    ):
        if count:
            log.info("%s%s.", prefix, pluralise(count, fact))
    if lost := plan.untrained_labels:
        fact = "label[s] [has|have] no training clip left, so the run will not know [it|them]"
        log.warning("%s%s: %s.", prefix, pluralise(len(lost), fact), ", ".join(lost))
