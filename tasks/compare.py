"""Score runs on the same test clips, unless they have been compared on exactly these."""

import logging
from collections.abc import Mapping, Sequence

from earmark.datasets.catalog import SettledClip
from earmark.errors import InputError
from earmark.runs import catalog as runs
from earmark.runs import comparison, marks
from earmark.runs.comparison import Marked
from earmark.runs.contest import Contest, Request, contest, nightly
from earmark.tasks.check import check_files
from earmark.tasks.copies import fingerprint
from earmark.tasks.features import cache_features
from earmark.tasks.resources import device
from earmark.tasks.retrying import retrying, whole
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_MARK_BYTES = 24  # For each score, with its share of the clip's key.


def trend(job: Job, run_name: str, dataset: Version) -> None:
    """Compare up to 14 versions of a run. Having nothing to compare does not fail the night."""
    try:
        if not (chosen := nightly(job.workspace, run_name)):
            return
        planned = compare(job, Request(tuple(chosen), dataset, is_series=True))
    except InputError as error:
        if not job.rehearsal:
            log.warning("The versions of %s cannot be compared. %s", run_name, error)
        return
    if not planned.is_settled(job.workspace):
        with job.stage("compare", dataset.name):
            comparison.settle(job.workspace, planned)


def compare(job: Job, asked: Request) -> Contest:
    """With no clip left to score, the quick rest is the caller's: see `comparison.settle`."""
    workspace, dataset = job.workspace, asked.dataset
    if not all(runs.is_external(workspace, run) for run in asked.runs):
        check_files(job, dataset)
    planned = contest(workspace, asked)
    compared = next((exam.compared for exam in planned.exams.values()), [])
    if fingerprint(job, dataset.name, compared):
        return compare(job, asked)
    if planned.is_settled(workspace):
        return planned
    kept = {run: marks.kept(workspace, exam) for run, exam in planned.exams.items()}
    unscored = {run: [c for c in planned.clips if c.clip_id not in kept[run]] for run in kept}
    if not any(unscored.values()):
        return planned
    for run, clips in unscored.items():
        if not cache_features(job, dataset.name, clips, planned.exams[run].run.card.spec):
            return compare(job, asked)
    with job.stage("compare", dataset.name):
        scores = sum(len(exam.clips) * len(exam.labels) for exam in planned.exams.values())
        job.room().take(scores * _MARK_BYTES, "Storing scores")
        compare_runs(job, whole(planned), whole(kept), whole(unscored))
    return planned


@retrying
def compare_runs(
    job: Job, planned: Contest, kept: Marked, unscored: Mapping[Version, Sequence[SettledClip]]
) -> None:
    for run, clips in unscored.items():
        if clips:
            kept[run].update(marks.fresh(job.workspace, planned.exams[run], clips, device(job)))
    comparison.commit(job.workspace, planned, kept)
