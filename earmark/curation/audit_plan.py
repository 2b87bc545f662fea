"""Planning a label audit, and loading its results. It does not need torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.audio.specs import FeatureSpec
from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.runs import selection
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.curation import Audit, LabelIssue, LocalisedEvent
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

_STAGE_VERSION = 4  # Raise it when the same clips start to give other results.

DuplicatesByClip = Mapping[str, Sequence[ResolvedClip]]


@dataclass(frozen=True)
class AuditResults:
    summary: Audit
    issues: Sequence[LabelIssue]  # One for each label of each clip, whether or not it looks wrong.
    events: Sequence[LocalisedEvent]  # Where each label's sound is, in long or background clips.


@dataclass(frozen=True)
class AuditPlan:
    dataset: Version
    spec: FeatureSpec
    clips: Sequence[ResolvedClip]  # The training clips to audit.
    curated: Sequence[ResolvedClip]  # Reference clips, whose labels are taken to be correct.
    duplicates: DuplicatesByClip

    @property
    def part_id(self) -> str:
        return f"audit/{self.dataset}"

    @cached_property
    def key(self) -> str:
        content = [selection.content_key(clips, self.spec) for clips in (self.clips, self.curated)]
        duplicates = {i: [clip.clip_id for clip in clips] for i, clips in self.duplicates.items()}
        return key_of(_STAGE_VERSION, content, [clip.group_id for clip in self.curated], duplicates)

    def is_done(self, workspace: WorkspaceDir) -> bool:
        return workspace.store.has(self.part_id, self.key)

    def load_results(self, workspace: WorkspaceDir) -> AuditResults:
        store = workspace.store
        part = store.manifest_parts()[self.part_id]
        return AuditResults(
            from_arrow(Audit, store.read(part, "audits"))[0],
            from_arrow(LabelIssue, store.read(part, "findings")),
            from_arrow(LocalisedEvent, store.read(part, "sightings")),
        )


def validate(workspace: WorkspaceDir, dataset: Version, curated: Version | None) -> None:
    """Check that the labels can be audited, before any audio is decoded."""
    clips = _training_clips(workspace, dataset)
    if not (labels := selection.unique_labels(clips)):
        raise InputError(
            f"No training clip of {dataset} has a label, so there is nothing to audit."
        )
    reference = _training_clips(workspace, curated) if curated else []
    if curated and curated.name == dataset.name:
        raise InputError(
            f"{dataset.name} cannot be its own --curated dataset. Name another curated dataset."
        )
    if curated and not selection.targets(reference, labels).any():
        raise InputError(f"The training clips of {dataset} and {curated} have no label in common.")
    if selection.targets([*clips, *reference], labels).all():
        raise InputError(
            f"Every training clip of {dataset} has the same labels, so there is nothing to tell "
            "their sound from. Add another label, or background clips."
        )


def plan_audit(
    workspace: WorkspaceDir,
    dataset: Version,
    curated: Version | None,
    spec: FeatureSpec,
    duplicates: DuplicatesByClip,
) -> AuditPlan:
    def ready(version: Version) -> list[ResolvedClip]:
        return selection.ready_in_split(version, catalog.load_clips(workspace, version), "train")

    clips = ready(dataset)
    if not selection.unique_labels(clips):
        raise InputError(f"No labelled training clip of {dataset} has usable audio.")
    return AuditPlan(dataset, spec, clips, ready(curated) if curated else [], duplicates)


def _training_clips(workspace: WorkspaceDir, dataset: Version) -> list[ResolvedClip]:
    return selection.in_split(dataset, catalog.load_clips(workspace, dataset), "train")
