"""The clips that a probe learns from, which are more than its dataset's training clips.

It finds the seconds that hold each sound itself, and takes the rest as negatives. So from a cleaned
dataset it goes back to the whole videos, with the wrong hits. Its thresholds come from
cross-fitting and it chooses no epoch, so it learns from the validation clips too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from earmark.datasets import catalog
from earmark.nn.registry import takes_encoder
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.curation import HEARD, CleaningDecision
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

PROBE_VERSION = 2  # Raise it when the same clips start to give another probe.

ClipLabel = tuple[str, str]
"""A clip's id, and a label."""


@dataclass(frozen=True)
class ProbeClips:
    train: Sequence[ResolvedClip]
    learns_from_val: bool
    rejected: Sequence[ClipLabel] = ()  # `clean` dropped these, so they give no positive.
    heard: Sequence[ClipLabel] = ()  # Annotators said that the sound is there.
    spans: Mapping[ClipLabel, Sequence[tuple[float, float]]] = field(default_factory=dict)
    """Where in its item a sound is: as far as votes decided that, or as cut from background."""

    @classmethod
    def before_cleaning(
        cls,
        workspace: WorkspaceDir,
        cleaned: Version,
        parents_clips: Sequence[ResolvedClip],
        learns_from_val: bool,
    ) -> "ProbeClips":
        """The clips of a cleaned dataset's parent, without its near-duplicates."""
        part = workspace.store.manifest_parts()[cleaned.part_id]
        by_id = {clip.clip_id: clip for clip in parents_clips}
        rejected, heard, duplicates, spans = [], [], set(), defaultdict(list)
        for each in from_arrow(CleaningDecision, workspace.store.read(part, "decisions")):
            if not (clip := by_id.get(each.clip_id)):
                continue
            key = clip.clip_id, each.label
            if each.decided_by == "fingerprint":
                duplicates.add(key)
            if each.reason == HEARD or (each.action, each.decided_by) == ("cut", "votes"):
                heard.append(key)
            if each.action == "drop":
                rejected.append(key)
            elif each.action == "cut" or each.decided_by == "votes":
                spans[key].append((each.start_s or clip.start_s, each.end_s or clip.end_s))
        distinct = [
            clip
            for clip in parents_clips
            if not (clip.labels and all((clip.clip_id, its) in duplicates for its in clip.labels))
        ]
        return cls(distinct, learns_from_val, rejected, heard, dict(spans))


def cleaned_from(workspace: WorkspaceDir, dataset: Version) -> Version | None:
    origin = catalog.provenance(workspace, dataset)
    return catalog.parent_of(origin) if origin.made_by == "clean" else None


def further_datasets(workspace: WorkspaceDir, model: str, dataset: Version) -> list[Version]:
    """The datasets whose audio this model reads besides its training set's."""
    parent = cleaned_from(workspace, dataset) if takes_encoder(model) else None
    return [parent] if parent else []


def is_an_experiment(workspace: WorkspaceDir, dataset: Version) -> bool:
    """Whether its training clips were corrupted or widened, which validation clips would undo."""
    ancestors = catalog.lineage(workspace, dataset)
    return any(catalog.provenance(workspace, a).made_by in ("corrupt", "expand") for a in ancestors)
