"""Make one dataset from another: with background, wider windows, corrupted or fewer labels."""

from collections.abc import Callable, Iterable, Sequence

from earmark.datasets import corruption, expansion, mixing, selecting
from earmark.datasets.catalog import Draft
from earmark.tasks.retrying import retrying
from earmark.workspace import Workspace
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version

_mix = retrying(mixing.mix)
_expand = retrying(expansion.expand)
_corrupt = retrying(corruption.corrupt)
_select = retrying(selecting.select)


def mix(job: Job, dataset: Version, backgrounds: Sequence[Version]) -> Version:
    """Even with no background yet, so that the names stay the same when some is found."""
    draft = mixing.draft(dataset, backgrounds, f"{dataset.name}-mixed")
    return _derive(job, draft, lambda workspace, asked: _mix(workspace, asked, backgrounds))


def expand(job: Job, dataset: Version, pad_s: float, name: str | None = None) -> Version:
    if not pad_s:
        return dataset
    draft = expansion.draft(dataset, pad_s, name or f"{dataset.name}-pad{pad_s:g}")
    return _derive(job, draft, _expand)


def corrupt(job: Job, dataset: Version, rate: float, seed: int, name: str | None = None) -> Version:
    if not rate:
        return dataset
    draft = corruption.draft(dataset, rate, seed, name or f"{dataset.name}-r{rate:g}")
    return _derive(job, draft, _corrupt)


def select(job: Job, dataset: Version, labels: Iterable[str], name: str) -> Version:
    return _derive(job, selecting.draft(dataset, labels, name), _select)


def _derive(job: Job, draft: Draft, make: Callable[[Workspace, Draft], Version]) -> Version:
    draft.claim(job.workspace, job.replace)
    if made := draft.made(job.workspace):
        return made
    with job.stage(draft.recipe["made_by"], draft.name):
        return make(job.workspace, draft)
