"""The clips that a probe learns from, which are more than its dataset's training clips.

It finds the seconds that hold each sound itself, and takes the rest as negatives. So from a cleaned
dataset it goes back to the whole videos, with the wrong hits. Its thresholds come from
cross-fitting and it chooses no epoch, so it learns from the validation clips too.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from earmark.datasets import catalog
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.curation import CleaningDecision
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

ClipLabel = tuple[str, str]
"""A clip's id, and a label."""


@dataclass(frozen=True)
class ProbeClips:
    train: Sequence[ResolvedClip]
    learns_from_val: bool
    rejected: Sequence[ClipLabel] = ()  # `clean` dropped these, so they give no positive.
    confirmed: Mapping[ClipLabel, Sequence[tuple[float, float]]] = field(default_factory=dict)
    """Listeners' votes decided these. Their positives lie within these spans of the item."""
    cut: Mapping[ClipLabel, Sequence[tuple[float, float]]] = field(default_factory=dict)
    """The spans of background in which `clean` found a label's sound. They are not negatives."""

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
        rejected, duplicates, confirmed, cut = [], set(), defaultdict(list), defaultdict(list)
        for each in from_arrow(CleaningDecision, workspace.store.read(part, "decisions")):
            if not (clip := by_id.get(each.clip_id)):
                continue
            span = each.start_s or clip.start_s, each.end_s or clip.end_s
            if each.decided_by == "fingerprint":
                duplicates.add((clip.clip_id, each.label))
            if each.action == "drop":
                rejected.append((clip.clip_id, each.label))
            elif each.action == "cut":
                cut[clip.clip_id, each.label].append(span)
            elif each.decided_by == "votes":
                confirmed[clip.clip_id, each.label].append(span)
        distinct = [
            clip
            for clip in parents_clips
            if not (clip.labels and all((clip.clip_id, its) in duplicates for its in clip.labels))
        ]
        return cls(distinct, learns_from_val, rejected, dict(confirmed), dict(cut))


def cleaned_from(workspace: WorkspaceDir, dataset: Version) -> Version | None:
    origin = catalog.provenance(workspace, dataset)
    if origin.made_by == "clean" and origin.parent and origin.parent_version:
        return Version("dataset", origin.parent, origin.parent_version)
    return None


def is_an_experiment(workspace: WorkspaceDir, dataset: Version) -> bool:
    """Whether its training clips were corrupted or widened, which validation clips would undo."""
    ancestors = catalog.lineage(workspace, dataset)
    return any(catalog.provenance(workspace, a).made_by in ("corrupt", "expand") for a in ancestors)
