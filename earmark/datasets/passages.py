"""A passage is the stretch of a recording by which a clip is fingerprinted."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from earmark import sql
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.workspace import Workspace, database
from earmark.workspace.keys import key_of
from earmark.workspace.rows.curation import Copy
from earmark.workspace.versions import Version

METHOD = 1  # Raise it when the same audio starts to give another fingerprint, or other copies.
SHORTEST_S = 2.0  # Less is one event, and sharing one event does not make a copy.


@dataclass(frozen=True)
class Passage:
    """All of this clip. Any clip with the same span of the same file has the same id."""

    clip: SettledClip

    @property
    def span_s(self) -> tuple[float, float]:
        """From the start of the recording, which may not be the start of the item."""
        offset_s = self.clip.recording_offset_s
        return self.clip.start_s - offset_s, self.clip.end_s - offset_s

    @cached_property
    def id(self) -> str:
        return key_of(METHOD, self.clip.recording, self.span_s)


Passages = Mapping[SettledClip, Passage]


def passages(workspace: Workspace, dataset: Version, clips: Sequence[SettledClip]) -> Passages:
    """Each clip's passage, if it has audio and is long enough.

    A clip that was narrowed keeps its parent's, since the one event that is left of it could be
    in any number of recordings.
    """
    inherited: dict[str, Passage] = {}
    origin = catalog.provenance(workspace, dataset)
    if origin.parent and origin.parent_version:
        parent = Version("dataset", origin.parent, origin.parent_version)
        if parent.part_id in workspace.store.parts(parent.part_id):
            of_parent = passages(workspace, parent, catalog.settled_clips(workspace, parent))
            by_id = {clip.clip_id: passage for clip, passage in of_parent.items()}
            for child in catalog.listed_clips(workspace, dataset):
                if passage := by_id.get(child.clip_id) or by_id.get(child.parent_clip_id or ""):
                    inherited[child.clip_id] = passage

    found = {}
    for clip in clips:
        if clip.status == "ready":
            whole = inherited.get(clip.clip_id)
            if whole and _holds(whole.clip, clip):
                found[clip] = whole
            elif clip.end_s - clip.start_s >= SHORTEST_S:
                found[clip] = Passage(clip)
    return found


def among(known: Passages, clips: Iterable[SettledClip]) -> list[Passage]:
    """The passages of some of the clips, each once."""
    return list({passage.id: passage for c in clips if (passage := known.get(c))}.values())


def in_recordings(workspace: Workspace, recordings: Collection[str]) -> list[str]:
    """The ids of the passages that have been fingerprinted in these recordings."""
    table = database.query(workspace, sql.lookup("passages_in"), recordings=list(recordings))
    found: list[str] = table["passage"].to_pylist()
    return found


def copies_of(
    workspace: Workspace, ids: Collection[str], known: Passages, unstored: Collection[Copy] = ()
) -> set[SettledClip]:
    """The clips that have been found to be copies of any of the passages with these ids."""
    if not (ids and known):
        return set()
    table = database.query(workspace, sql.lookup("copies_of"), passages=list(ids))
    copies, wanted = set(table["passage"].to_pylist()), set(ids)
    copies |= {each.passage for each in unstored if each.other in wanted}
    copies |= {each.other for each in unstored if each.passage in wanted}
    return {clip for clip, passage in known.items() if passage.id in copies}


def _holds(whole: SettledClip, part: SettledClip) -> bool:
    is_inside = whole.start_s <= part.start_s and part.end_s <= whole.end_s
    return is_inside and whole.recording == part.recording
