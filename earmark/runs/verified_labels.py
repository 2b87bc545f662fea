"""Labels of validation and test clips, as verified by annotators. Simulated votes never count."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from earmark import sql
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key
from earmark.workspace import Workspace, database
from earmark.workspace.versions import Version

VerifiedLabels = Mapping[str, Mapping[str, bool]]
"""By clip id and label: whether the sound is in the clip. From the `blind_verdicts` view."""

VerifiedEvents = Mapping[str, Sequence[tuple[str, float, float]]]
"""By clip id: the label key, start and end of each span in which annotators heard a sound."""


def load(workspace: Workspace, dataset: Version) -> VerifiedLabels:
    verified: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for row in database.rows(workspace, sql.lookup("verdicts_on_clips"), **dataset.columns):
        verified[row["clip_id"]][row["label"]] = row["present"]
    return dict(verified)


def events_in_background(workspace: Workspace, dataset: Version) -> VerifiedEvents:
    """The sounds that annotators found in clips that have no label."""
    events: defaultdict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for row in database.rows(workspace, sql.lookup("heard_in_background"), **dataset.columns):
        events[row["clip_id"]].append((row["sound"], row["start_s"], row["end_s"]))
    return dict(events)


def corrected(
    workspace: Workspace, dataset: Version, clips: Sequence[SettledClip]
) -> list[SettledClip]:
    """The clips, in order, with the labels that annotators confirmed and without those rejected.

    A label with no blind majority vote is unchanged, and so is every training clip.
    """
    verified = load(workspace, dataset)
    return [relabel(clip, verified) for clip in clips]


def relabel(clip: SettledClip, verified: VerifiedLabels) -> SettledClip:
    if not (is_present := verified.get(clip.clip_id)):
        return clip
    kept = [label for label in clip.labels if is_present.get(label, True)]
    added = [label for label, present in is_present.items() if present and label not in clip.labels]
    return replace(clip, labels=(*kept, *added))


def is_verified(clip: SettledClip, verified: VerifiedLabels) -> bool:
    """Whether it has a majority vote, and one on each of its labels, as in `judged_clips`."""
    voted_on = set(map(label_key, verified.get(clip.clip_id, {})))
    return bool(voted_on) and voted_on.issuperset(map(label_key, clip.labels))
