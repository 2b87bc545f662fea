"""What a run will be trained and validated on. Working that out needs no torch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from earmark.audio.specs import Spec, spec_for
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.passages import Passage, among
from earmark.errors import InputError
from earmark.known_models import MODELS
from earmark.runs import card, selection, truth
from earmark.runs import catalog as runs
from earmark.runs.catalog import Run
from earmark.runs.leakage import LeakageFilter
from earmark.workspace import Workspace, versions
from earmark.workspace.keys import file_name, key_of
from earmark.workspace.settings import Train
from earmark.workspace.versions import Recipe, Version

_STAGE_VERSION = 1  # Raise it when the same request starts to give another model.
_DRAWS_BY_GROUP = "by_segment:BySegment"  # The one method whose weights depend on the groups.


@dataclass(frozen=True)
class Request:
    name: str
    dataset: Version
    val: Version
    settings: Train
    tests: tuple[Version, ...] = ()
    """Other datasets that it will be tested on, so that their audio is kept out of training."""
    only_items: frozenset[str] | None = None
    """Use these items alone, so that the runs of a study differ in nothing else."""
    study: str | None = None
    condition: str | None = None

    @property
    def recipe(self) -> Recipe:
        return {"dataset": self.dataset.name, "val": self.val.name, **self.settings.shaping}

    @property
    def involved(self) -> list[Version]:
        return list(dict.fromkeys([self.dataset, self.val, *self.tests]))


@dataclass(frozen=True)
class Syllabus:
    request: Request
    spec: Spec
    train: Sequence[SettledClip]
    val: Sequence[SettledClip]
    labels: Sequence[str]
    untrained_labels: Sequence[str]  # The dataset's, with no training clip that can be used.
    left_out: int  # Training clips that share audio with held-out ones.
    overlap: int  # The same, but kept because the folds are official.
    val_left_out: int  # Validation clips that share audio with test clips.
    not_ready: int
    compared: Mapping[Version, Sequence[Passage]]  # `train` is final once all have fingerprints.
    passages: Sequence[Passage]  # Of the training clips.

    @cached_property
    def key(self) -> str:
        clips = [selection.content_key(split, self.spec) for split in (self.train, self.val)]
        draws_by_group = MODELS[self.request.settings.model].method == _DRAWS_BY_GROUP
        groups = [clip.group_id for clip in self.train if draws_by_group]
        return key_of(_STAGE_VERSION, self.request.recipe, clips, *groups)

    @property
    def folder(self) -> str:
        return f"runs/{file_name(self.request.name, self.key)}"

    def trained(self, workspace: Workspace) -> Version | None:
        """The run that has already been trained on exactly this."""
        same = versions.latest_if_made_from(workspace, "run", self.request.name, self.key)
        return same if card.is_whole(workspace.root / self.folder) else None

    def twin(self, workspace: Workspace) -> Run | None:
        """A run of another name that was trained on exactly this, as studies' baselines are."""
        for version, part in versions.history(workspace, "run").items():
            if part.key == self.key and version.name != self.request.name:
                with suppress(InputError):  # Its weights were deleted.
                    return runs.find(workspace, str(version))
        return None


def vet(workspace: Workspace, request: Request, replace: bool) -> None:
    """Refuse what can be refused from the lists alone, before any audio is decoded."""
    versions.claim(workspace, "run", request.name, request.recipe, replace)
    clips = {d: catalog.settled_clips(workspace, d) for d in {request.dataset, request.val}}
    train = selection.listed(request.dataset, clips[request.dataset], "train")
    _labels(request, train, selection.listed(request.val, clips[request.val], "val"))


def syllabus(workspace: Workspace, request: Request) -> Syllabus:
    leakage = LeakageFilter(workspace, request.dataset, request.val, request.tests)
    clips = leakage.clips[request.dataset]
    ready = selection.usable(request.dataset, clips, "train")
    chosen = selection.among(ready, request.only_items)
    train = leakage.for_training(chosen)
    if not train.clips:
        raise InputError(
            f"Every training clip of {request.dataset} shares its item, group or audio with a "
            "validation or test clip, so none can be used."
        )
    ready_val = selection.usable(request.val, leakage.clips[request.val], "val")
    val = leakage.for_validation(selection.among(ready_val, request.only_items))
    if not val.clips:
        raise InputError(
            f"Every validation clip of {request.val} shares its item, group or audio with a test "
            "clip, so none can be used."
        )
    corrected = truth.corrected(workspace, request.val, val.clips)
    labels = _labels(request, train.clips, corrected)
    return Syllabus(
        request,
        _spec(workspace, request),
        train.clips,
        corrected,
        labels,
        untrained_labels=sorted(set(selection.labels_on(clips)).difference(labels)),
        left_out=len(train.left_out),
        overlap=train.overlap,
        val_left_out=len(val.left_out),
        not_ready=sum(clip.split == "train" for clip in clips) - len(ready),
        compared=leakage.to_fingerprint(chosen),
        passages=among(leakage.passages[request.dataset], train.clips),
    )


def _spec(workspace: Workspace, request: Request) -> Spec:
    return spec_for(request.settings.model, request.settings.encoder, workspace.root)


def _labels(
    request: Request, train: Sequence[SettledClip], val: Sequence[SettledClip]
) -> list[str]:
    labels = selection.labels_on(train)
    if 0 < len(labels) < MODELS[model := request.settings.model].fewest_labels:
        raise InputError(
            f"{model} chooses among labels, and {request.dataset} has only {len(labels)}. "
            "Use --model walnet."
        )
    if not selection.targets(val, labels).any():
        raise InputError(
            f"The training clips of {request.dataset} and the validation clips of {request.val} "
            "have no label in common."
        )
    return labels
