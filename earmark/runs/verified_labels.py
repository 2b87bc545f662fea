"""Labels of validation and test clips, as verified by annotators. Simulated votes never count."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from earmark import sql
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

VerifiedLabels = Mapping[str, Mapping[str, bool]]
"""By clip id and label: whether the sound is in the clip. From the `blind_verdicts` view."""

VerifiedEvents = Mapping[str, Sequence[tuple[str, float, float]]]
"""By clip id: the label key, start and end of each span in which annotators heard a sound."""


def load(workspace: WorkspaceDir, dataset: Version) -> VerifiedLabels:
    verified: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for row in database.rows(workspace, sql.query("held_out_consensus"), **dataset.columns):
        verified[row["clip_id"]][row["label"]] = row["present"]
    return dict(verified)


def events_in_background(workspace: WorkspaceDir, dataset: Version) -> VerifiedEvents:
    """The sounds that annotators found in clips that have no label."""
    events: defaultdict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for row in database.rows(
        workspace, sql.query("confirmed_background_events"), **dataset.columns
    ):
        events[row["clip_id"]].append((row["sound"], row["start_s"], row["end_s"]))
    return dict(events)


def corrected(
    workspace: WorkspaceDir, dataset: Version, clips: Sequence[ResolvedClip]
) -> list[ResolvedClip]:
    """The clips, in order, with the labels that annotators confirmed and without those rejected.

    A label with no blind majority vote is unchanged, and so is every training clip.
    """
    verified = load(workspace, dataset)
    return [relabel(clip, verified) for clip in clips]


def relabel(clip: ResolvedClip, verified: VerifiedLabels) -> ResolvedClip:
    if not (is_present := verified.get(clip.clip_id)):
        return clip
    kept = [label for label in clip.labels if is_present.get(label, True)]
    added = [label for label, present in is_present.items() if present and label not in clip.labels]
    return replace(clip, labels=(*kept, *added))


def is_verified(clip: ResolvedClip, verified: VerifiedLabels) -> bool:
    """Whether it has a majority vote, and one on each of its labels, as in `judged_clips`."""
    voted_on = set(map(label_key, verified.get(clip.clip_id, {})))
    return bool(voted_on) and voted_on.issuperset(map(label_key, clip.labels))
