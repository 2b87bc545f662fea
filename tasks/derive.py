"""`mix`, `expand`, `corrupt` and `select`: make one dataset from another, reading no audio."""

from collections.abc import Callable, Iterable, Sequence

from earmark.datasets import corruption, transforms
from earmark.datasets.catalog import DatasetSpec
from earmark.orchestration.jobs import Job
from earmark.orchestration.task import stage
from earmark.workspace import WorkspaceDir
from earmark.workspace.versions import Version


@stage
def mix(job: Job, dataset: Version, backgrounds: Sequence[Version], name: str) -> Version:
    """Add background clips. It runs even with none yet, so that names do not change later."""
    spec = transforms.mix_spec(dataset, backgrounds, name)
    return _derive(job, spec, lambda workspace, spec: transforms.mix(workspace, spec, backgrounds))


@stage
def expand(job: Job, dataset: Version, pad_s: float, name: str) -> Version:
    """Widen the training clips' windows."""
    if not pad_s:
        return dataset
    spec = transforms.expand_spec(dataset, pad_s, name)
    return _derive(job, spec, transforms.expand)


@stage
def corrupt(job: Job, dataset: Version, rate: float, seed: int, name: str) -> Version:
    """Corrupt a percentage of the training labels, stratified by label."""
    if not rate:
        return dataset
    spec = corruption.corruption_spec(dataset, rate, seed, name)
    return _derive(job, spec, corruption.corrupt)


@stage
def select(job: Job, dataset: Version, labels: Iterable[str], name: str) -> Version:
    """Keep the clips that have one of these labels."""
    return _derive(job, transforms.select_spec(dataset, labels, name), transforms.select)


def _derive(
    job: Job, spec: DatasetSpec, make: Callable[[WorkspaceDir, DatasetSpec], Version]
) -> Version:
    def make_as_stage(workspace: WorkspaceDir, spec: DatasetSpec) -> Version:
        with job.stage(spec.recipe["made_by"], spec.name):
            return make(workspace, spec)

    return spec.get_or_make(job.workspace, job.replace, make_as_stage)
