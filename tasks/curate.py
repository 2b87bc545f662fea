"""Audit a dataset's training labels, and make a cleaner dataset from what was found."""

from earmark.curation import clean as cleaning
from earmark.curation.clean import Cleaning
from earmark.curation.inquiry import Inquiry, inquiry, vet
from earmark.tasks.check import check_files
from earmark.tasks.copies import find_copies
from earmark.tasks.encoder import ready_spec
from earmark.tasks.features import cache_features
from earmark.tasks.retrying import retrying, whole
from earmark.workspace import Workspace
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

_BYTES_PER_CLIP = 200
_clean = retrying(cleaning.clean)


def audit(job: Job, dataset: Version, curated: Version | None) -> None:
    while not _answer(job, _inquiry(job, dataset, curated), curated):
        pass


def clean(job: Job, dataset: Version, name: str, curated: Version | None) -> Version:
    workspace = job.workspace
    draft = cleaning.draft(dataset, name, job.plan.train.encoder, curated)
    draft.claim(workspace, job.replace)
    asked = Cleaning.of(workspace, draft, _inquiry(job, dataset, curated))
    if made := asked.draft.made(workspace):
        return made
    if not _answer(job, asked.inquiry, curated):
        return clean(job, dataset, name, curated)
    with job.stage("clean", name):
        return _clean(workspace, whole(asked))


def _inquiry(job: Job, dataset: Version, curated: Version | None) -> Inquiry:
    vet(job.workspace, dataset, curated)
    spec = ready_spec(job, "probe", job.plan.train.encoder, dataset.name)
    if curated:
        check_files(job, curated)
    return inquiry(job.workspace, dataset, curated, spec, find_copies(job, dataset))


def _answer(job: Job, asked: Inquiry, curated: Version | None) -> bool:
    """False when a recording turned out to be lost, so that it must be asked anew."""
    if asked.is_answered(job.workspace):
        return True
    name = asked.dataset.name
    if not cache_features(job, name, asked.clips, asked.spec):
        return False
    if curated and not cache_features(job, curated.name, asked.curated, asked.spec):
        return False
    with job.stage("audit", name):
        job.room().take(len(asked.clips) * _BYTES_PER_CLIP, f"Auditing {name}")
        judge_labels(job.workspace, whole(asked))
    return True


@retrying
def judge_labels(workspace: Workspace, asked: Inquiry) -> None:
    from earmark.curation import audit as auditing  # Slow to load, and often not needed.

    auditing.audit(workspace, asked)
