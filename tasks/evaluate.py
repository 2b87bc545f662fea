"""`evaluate` scores one run on a test split, and `compare` scores several on the same clips."""

import logging

from earmark.errors import InputError
from earmark.orchestration.executors import device
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import stage
from earmark.runs import catalog as runs
from earmark.runs import comparison, evaluation
from earmark.runs.comparison_plan import (
    ComparisonInputs,
    ComparisonPlan,
    plan_comparison,
    versions_to_compare,
)
from earmark.runs.evaluation_plan import EvaluationSet
from earmark.tasks.audio_plan import require_features, require_fingerprints
from earmark.tasks.results import Output
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_SCORE_BYTES = 12
_PREDICTION_BYTES = 24  # For each score, with its share of the clip's key.


@stage
def evaluate(
    job: Job,
    run: Version,
    dataset: Version,
    *prepared: Output,
    only_items: frozenset[str] | None = None,
) -> Output:
    workspace = job.workspace
    plan = EvaluationSet(workspace, dataset, only_items).plan_for(runs.find(workspace, str(run)))
    require_fingerprints(job, plan.to_fingerprint)
    if not plan.is_done(workspace):
        require_features(job, plan.clips, plan.run.config.spec)
        with job.stage("evaluate", dataset.name):
            job.disk_budget().reserve(
                len(plan.clips) * len(plan.labels) * _SCORE_BYTES, "Storing scores"
            )
            evaluation.evaluate(workspace, plan, device(job))
    return Output(plan.part_id)


@stage
def compare(job: Job, inputs: ComparisonInputs, *prepared: Output) -> Output:
    """Returns the comparison's id."""
    return _compare(job, plan_comparison(job.workspace, inputs))


@stage
def compare_versions(job: Job, run: Version, dataset: Version, evaluated: Output) -> Output:
    """Compare up to 14 versions of a run. Having nothing to compare does not fail the night."""
    try:
        if versions := versions_to_compare(job.workspace, run.name):
            inputs = ComparisonInputs(tuple(versions), dataset, is_series=True)
            return _compare(job, plan_comparison(job.workspace, inputs))
    except InputError as error:
        if not job.dry_run:
            log.warning("The versions of %s cannot be compared. %s", run.name, error)
    return Output("no comparison")


def _compare(job: Job, plan: ComparisonPlan) -> Output:
    """Only the clips with no stored prediction are scored."""
    workspace = job.workspace
    require_fingerprints(job, plan.to_fingerprint)
    if plan.is_done(workspace):
        return Output(plan.id)
    known = {
        run: comparison.load_predictions(workspace, its) for run, its in plan.evaluations.items()
    }
    unscored = {run: [c for c in plan.clips if c.clip_id not in known[run]] for run in known}
    for run, clips in unscored.items():
        require_features(job, clips, plan.evaluations[run].run.config.spec)
    with job.stage("compare", plan.inputs.dataset.name):
        n_scores = sum(len(its.clips) * len(its.labels) for its in plan.evaluations.values())
        job.disk_budget().reserve(n_scores * _PREDICTION_BYTES, "Storing scores")
        for run, clips in unscored.items():
            if clips:
                known[run].update(
                    comparison.compute_predictions(
                        workspace, plan.evaluations[run], clips, device(job)
                    )
                )
        comparison.commit(workspace, plan, known)
    return Output(plan.id)
