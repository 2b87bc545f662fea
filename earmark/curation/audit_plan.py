"""Planning a label audit, and loading its results. Needs neither torch nor scikit-learn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark.audio.specs import Spec
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.errors import InputError
from earmark.runs import selection
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.rows.curation import Audit, Finding, Sighting
from earmark.workspace.tables import from_arrow
from earmark.workspace.versions import Version

_STAGE_VERSION = 3  # Raise it when the same clips start to give other results.

DuplicatesByClip = Mapping[str, Sequence[SettledClip]]


@dataclass(frozen=True)
class AuditResults:
    summary: Audit
    issues: Sequence[Finding]  # One for each label of each clip, whether or not it looks wrong.
    events: Sequence[Sighting]  # Where each label's sound is, in long clips.


@dataclass(frozen=True)
class AuditPlan:
    dataset: Version
    spec: Spec
    clips: Sequence[SettledClip]  # The training clips to audit.
    curated: Sequence[SettledClip]  # Reference clips, whose labels are taken to be correct.
    duplicates: DuplicatesByClip

    @property
    def part_id(self) -> str:
        return f"audit/{self.dataset}"

    @cached_property
    def key(self) -> str:
        content = [selection.content_key(clips, self.spec) for clips in (self.clips, self.curated)]
        duplicates = {i: [clip.clip_id for clip in clips] for i, clips in self.duplicates.items()}
        return key_of(_STAGE_VERSION, content, [clip.group_id for clip in self.curated], duplicates)

    def is_done(self, workspace: Workspace) -> bool:
        return workspace.store.has(self.part_id, self.key)

    def load_results(self, workspace: Workspace) -> AuditResults:
        store = workspace.store
        part = store.listed()[self.part_id]
        return AuditResults(
            from_arrow(Audit, store.read(part, "audits"))[0],
            from_arrow(Finding, store.read(part, "findings")),
            from_arrow(Sighting, store.read(part, "sightings")),
        )

    is_answered = is_done  # SHIM


def validate(workspace: Workspace, dataset: Version, curated: Version | None) -> None:
    """Check that the labels can be audited, before any audio is decoded."""
    clips = _training_clips(workspace, dataset)
    if not (labels := selection.unique_labels(clips)):
        raise InputError(f"No training clip of {dataset} has a label, so there is none to judge.")
    reference = _training_clips(workspace, curated) if curated else []
    if curated and curated.name == dataset.name:
        raise InputError(f"{dataset.name} cannot vouch for itself. Name another curated dataset.")
    if curated and not selection.targets(reference, labels).any():
        raise InputError(f"The training clips of {dataset} and {curated} have no label in common.")
    if selection.targets([*clips, *reference], labels).all():
        raise InputError(
            f"Every training clip of {dataset} has the same labels, so there is nothing to tell "
            "their sound from. Add another label, or background clips."
        )


def plan_audit(
    workspace: Workspace,
    dataset: Version,
    curated: Version | None,
    spec: Spec,
    duplicates: DuplicatesByClip,
) -> AuditPlan:
    def ready(version: Version) -> list[SettledClip]:
        return selection.ready_in_split(version, catalog.settled_clips(workspace, version), "train")

    clips = ready(dataset)
    if not selection.unique_labels(clips):
        raise InputError(f"No labelled training clip of {dataset} has usable audio.")
    return AuditPlan(dataset, spec, clips, ready(curated) if curated else [], duplicates)


def _training_clips(workspace: Workspace, dataset: Version) -> list[SettledClip]:
    return selection.in_split(dataset, catalog.settled_clips(workspace, dataset), "train")
