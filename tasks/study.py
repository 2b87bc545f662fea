"""A study's own stages: fix its inputs, keep each run's result, and simulate annotators."""

from collections.abc import Sequence

from earmark.orchestration.jobs import Job
from earmark.orchestration.task import stage
from earmark.studies import snapshot as snapshots
from earmark.studies.design import Condition, Study
from earmark.studies.query_truth import QueryTruthStudy, SimulatedRaters
from earmark.studies.snapshot import StudySnapshot
from earmark.tasks.results import Output
from earmark.workspace.versions import Version


@stage
def snapshot(
    job: Job, study: Study, training_sets: Sequence[Version], checked: Output
) -> StudySnapshot:
    """Hold the study to the items that are ready now. An unfinished one keeps those it had."""
    if unfinished := snapshots.load_unfinished(job.workspace, study):
        return unfinished
    taken = snapshots.take_snapshot(job.workspace, study, training_sets)
    if not taken.is_done(job.workspace):
        with job.stage("study", study.dataset.name):
            snapshots.commit_snapshot(job.workspace, taken)
    return taken


@stage
def keep_result(
    job: Job, run: Version, evaluated: Output, taken: StudySnapshot, trial: tuple[Condition, int]
) -> Output:
    with job.stage("study", taken.study.dataset.name):
        snapshots.commit_result(job.workspace, taken, *trial, run)
    return Output(run.name)


@stage
def simulate_raters(
    job: Job, study: QueryTruthStudy, error_rate: float, *detections: Output
) -> Output:
    workspace, crawl = job.workspace, study.crawl.name
    raters = SimulatedRaters.of(workspace, study.name, crawl, error_rate, job.config.train.seed)
    if not raters.is_done(workspace):
        with job.stage("study", crawl):
            raters.vote(workspace)
    return Output(raters.part_id)
