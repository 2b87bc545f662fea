"""What people have settled about validation and test clips. Simulated raters have no say."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from earmark import sql
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key
from earmark.workspace import Workspace, database
from earmark.workspace.versions import Version

Verdicts = Mapping[str, Mapping[str, bool]]
"""By clip id and label: whether the sound is in the clip. From the `blind_verdicts` view."""

HeardSpans = Mapping[str, Sequence[tuple[str, float, float]]]
"""By clip id: the label's key, the start and the end of each span in which people heard a sound."""


def corrected(
    workspace: Workspace, dataset: Version, clips: Sequence[SettledClip]
) -> list[SettledClip]:
    """The clips, in order, with the labels that people heard and without those that they did not.

    A label with no blind verdict stays as it is, and so does every training clip.
    """
    verdicts = verdicts_on(workspace, dataset)
    return [with_verdicts(clip, verdicts) for clip in clips]


def verdicts_on(workspace: Workspace, dataset: Version) -> Verdicts:
    found: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for row in database.rows(workspace, sql.lookup("verdicts_on_clips"), **dataset.columns):
        found[row["clip_id"]][row["label"]] = row["present"]
    return dict(found)


def heard_in_background(workspace: Workspace, dataset: Version) -> HeardSpans:
    found: defaultdict[str, list[tuple[str, float, float]]] = defaultdict(list)
    for row in database.rows(workspace, sql.lookup("heard_in_background"), **dataset.columns):
        found[row["clip_id"]].append((row["sound"], row["start_s"], row["end_s"]))
    return dict(found)


def with_verdicts(clip: SettledClip, verdicts: Verdicts) -> SettledClip:
    if not (said := verdicts.get(clip.clip_id)):
        return clip
    kept = [label for label in clip.labels if said.get(label, True)]
    added = [label for label, present in said.items() if present and label not in clip.labels]
    return replace(clip, labels=(*kept, *added))


def is_judged(clip: SettledClip, verdicts: Verdicts) -> bool:
    """As in the `judged_clips` view: it has a verdict, and none of its labels lacks one."""
    said = set(map(label_key, verdicts.get(clip.clip_id, {})))
    return bool(said) and said.issuperset(map(label_key, clip.labels))
