"""Score a run on a dataset's test split, unless it has been scored on exactly these clips."""

from earmark.datasets import catalog as datasets
from earmark.runs import catalog as runs
from earmark.runs import selection
from earmark.runs.exam import Exam, Examiner, shared_labels
from earmark.tasks.check import check_files
from earmark.tasks.copies import fingerprint
from earmark.tasks.features import cache_features
from earmark.tasks.resources import device
from earmark.tasks.retrying import retrying, whole
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

_SCORE_BYTES = 12


def evaluate(
    job: Job, run_version: Version, dataset: Version, only_items: frozenset[str] | None = None
) -> None:
    workspace = job.workspace
    run, clips = runs.find(workspace, str(run_version)), datasets.settled_clips(workspace, dataset)
    selection.listed(dataset, clips, "test")
    shared_labels(run, dataset, clips)
    check_files(job, dataset)
    planned = Examiner(workspace, dataset, only_items).exam(run)
    if fingerprint(job, dataset.name, planned.compared):
        evaluate(job, run_version, dataset, only_items)
        return
    if planned.is_marked(workspace):
        return
    if not cache_features(job, dataset.name, planned.clips, run.card.spec):
        evaluate(job, run_version, dataset, only_items)
        return
    with job.stage("evaluate", dataset.name):
        job.room().take(len(planned.clips) * len(planned.labels) * _SCORE_BYTES, "Storing scores")
        score_test_clips(job, whole(planned))


def with_test_clips(job: Job, dataset: Version) -> list[Version]:
    """The dataset, unless it has no label to test on, as after `--split train`."""
    clips = datasets.settled_clips(job.workspace, dataset)
    can_test = any(c.split == "test" and c.status == "ready" and c.labels for c in clips)
    return [dataset] if can_test else []


@retrying
def score_test_clips(job: Job, planned: Exam) -> None:
    from earmark.runs import evaluation  # Slow to load, for a job with nothing to do.

    evaluation.evaluate(job.workspace, planned, device(job))
