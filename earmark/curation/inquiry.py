"""What an audit will listen to. Working that out needs neither torch nor scikit-learn."""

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

_STAGE_VERSION = 3  # Raise it when the same clips start to give other findings.

Copies = Mapping[str, Sequence[SettledClip]]


@dataclass(frozen=True)
class Findings:
    summary: Audit
    labels: Sequence[Finding]
    sightings: Sequence[Sighting]


@dataclass(frozen=True)
class Inquiry:
    dataset: Version
    spec: Spec
    clips: Sequence[SettledClip]
    curated: Sequence[SettledClip]  # Their labels are taken to be right.
    copies: Copies

    @property
    def part_id(self) -> str:
        return f"audit/{self.dataset}"

    @cached_property
    def key(self) -> str:
        heard = [selection.content_key(each, self.spec) for each in (self.clips, self.curated)]
        copies = {i: [twin.clip_id for twin in twins] for i, twins in self.copies.items()}
        return key_of(_STAGE_VERSION, heard, [clip.group_id for clip in self.curated], copies)

    def is_answered(self, workspace: Workspace) -> bool:
        return workspace.store.has(self.part_id, self.key)

    def findings(self, workspace: Workspace) -> Findings:
        store = workspace.store
        part = store.listed()[self.part_id]
        return Findings(
            from_arrow(Audit, store.read(part, "audits"))[0],
            from_arrow(Finding, store.read(part, "findings")),
            from_arrow(Sighting, store.read(part, "sightings")),
        )


def vet(workspace: Workspace, dataset: Version, curated: Version | None) -> None:
    """Refuse what can be refused from the lists alone, before any audio is decoded."""
    ours = _listed(workspace, dataset)
    if not (labels := selection.labels_on(ours)):
        raise InputError(f"No training clip of {dataset} has a label, so there is none to judge.")
    theirs = _listed(workspace, curated) if curated else []
    if curated and curated.name == dataset.name:
        raise InputError(f"{dataset.name} cannot vouch for itself. Name another curated dataset.")
    if curated and not selection.targets(theirs, labels).any():
        raise InputError(f"The training clips of {dataset} and {curated} have no label in common.")
    if selection.targets([*ours, *theirs], labels).all():
        raise InputError(
            f"Every training clip of {dataset} has the same labels, so there is nothing to tell "
            "their sound from. Add another label, or background clips."
        )


def inquiry(
    workspace: Workspace, dataset: Version, curated: Version | None, spec: Spec, copies: Copies
) -> Inquiry:
    def usable(each: Version) -> list[SettledClip]:
        return selection.usable(each, catalog.settled_clips(workspace, each), "train")

    clips = usable(dataset)
    if not selection.labels_on(clips):
        raise InputError(f"No labelled training clip of {dataset} has usable audio.")
    return Inquiry(dataset, spec, clips, usable(curated) if curated else [], copies)


def _listed(workspace: Workspace, dataset: Version) -> list[SettledClip]:
    return selection.listed(dataset, catalog.settled_clips(workspace, dataset), "train")
