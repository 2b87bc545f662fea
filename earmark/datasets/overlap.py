"""Audio that two sets of clips share, for preventing data leakage.

Clips overlap if they have the same item, group or recording, or if their fingerprints show them to
be near-duplicates.
"""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from earmark import sql
from earmark.datasets import catalog
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.curation import Duplicate
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

# Increase it when the same audio would give another fingerprint, or other matches.
FINGERPRINT_VERSION = 1
# A shorter span is a single event, and sharing one does not make a duplicate.
MIN_SPAN_S = 2.0


class HasAudioIds(Protocol):
    @property
    def item_id(self) -> str: ...
    @property
    def group_id(self) -> str: ...
    @property
    def recording(self) -> str | None: ...


class AudioIdSet:
    """A membership test for the audio of some clips.

    `clip in ids` if it shares an item, a group or a recording with them, or is in `duplicates`.
    """

    def __init__(
        self, clips: Iterable[HasAudioIds], duplicates: Container[HasAudioIds] = ()
    ) -> None:
        self._duplicates = duplicates
        self._keys = {key for clip in clips for key in _identity_keys(clip)}

    def __contains__(self, clip: HasAudioIds) -> bool:
        return clip in self._duplicates or not self._keys.isdisjoint(_identity_keys(clip))


def _identity_keys(clip: HasAudioIds) -> list[tuple[str, str]]:
    keys = [("item", clip.item_id), ("group", clip.group_id)]
    return [*keys, ("recording", clip.recording)] if clip.recording else keys


@dataclass(frozen=True)
class FingerprintSpan:
    """The span of a recording by which a clip is fingerprinted: all of `clip`.

    Clips with the same span of the same file have the same id.
    """

    clip: ResolvedClip

    @property
    def span_s(self) -> tuple[float, float]:
        """Seconds from the start of the recording, which may not be the start of the item."""
        offset_s = self.clip.recording_offset_s
        return self.clip.start_s - offset_s, self.clip.end_s - offset_s

    @cached_property
    def id(self) -> str:
        return key_of(FINGERPRINT_VERSION, self.clip.recording, self.span_s)


FingerprintSpans = Mapping[ResolvedClip, FingerprintSpan]


def fingerprint_spans(
    workspace: WorkspaceDir, dataset: Version, clips: Sequence[ResolvedClip]
) -> FingerprintSpans:
    """The span of each clip that has audio and is long enough.

    A trimmed clip keeps its parent's span, since the single event that is left of it could match
    any number of recordings.
    """
    inherited: dict[str, FingerprintSpan] = {}
    parent = catalog.parent_of(catalog.provenance(workspace, dataset))
    if parent and parent.part_id in workspace.store.parts(parent.part_id):
        parent_spans = fingerprint_spans(workspace, parent, catalog.load_clips(workspace, parent))
        by_id = {clip.clip_id: span for clip, span in parent_spans.items()}
        for child in catalog.stored_clips(workspace, dataset):
            if span := by_id.get(child.clip_id) or by_id.get(child.parent_clip_id or ""):
                inherited[child.clip_id] = span

    found = {}
    for clip in clips:
        if clip.status == "ready":
            whole = inherited.get(clip.clip_id)
            if whole and _contains(whole.clip, clip):
                found[clip] = whole
            elif clip.end_s - clip.start_s >= MIN_SPAN_S:
                found[clip] = FingerprintSpan(clip)
    return found


def spans_of(spans: FingerprintSpans, clips: Iterable[ResolvedClip]) -> list[FingerprintSpan]:
    """The distinct spans of some of the clips."""
    return list({span.id: span for c in clips if (span := spans.get(c))}.values())


def span_ids_in(workspace: WorkspaceDir, recordings: Collection[str]) -> list[str]:
    """The ids of the spans that have been fingerprinted in these recordings."""
    table = database.query(workspace, sql.query("spans_in_recordings"), recordings=list(recordings))
    found: list[str] = table["passage"].to_pylist()
    return found


def duplicates_of(
    workspace: WorkspaceDir,
    ids: Collection[str],
    spans: FingerprintSpans,
    unstored: Collection[Duplicate] = (),
) -> set[ResolvedClip]:
    """The clips of `spans` that are known near-duplicates of any span with one of these ids."""
    if not (ids and spans):
        return set()
    table = database.query(workspace, sql.query("duplicates_of"), passages=list(ids))
    duplicates, wanted = set(table["passage"].to_pylist()), set(ids)
    duplicates |= {each.passage for each in unstored if each.other in wanted}
    duplicates |= {each.other for each in unstored if each.passage in wanted}
    return {clip for clip, span in spans.items() if span.id in duplicates}


def connected_groups(
    clips: Sequence[ResolvedClip], duplicates: Mapping[str, Sequence[ResolvedClip]]
) -> NDArray[np.int64]:
    """Number the connected components of clips that share a group, an item, a file or audio.

    `duplicates` has the near-duplicates of each clip, by its id.
    """
    # SciPy is slow to import, and most commands that use this module do not need it.
    from scipy.sparse import coo_array, csgraph

    nodes: dict[object, int] = {row: row for row in range(len(clips))}
    edges = [
        (row, nodes.setdefault(identity, len(nodes)))
        for row, clip in enumerate(clips)
        for identity in (
            *(("group", clip.group_id), ("item", clip.item_id), ("file", clip.recording)),
            *(("item", duplicate.item_id) for duplicate in duplicates.get(clip.clip_id, ())),
        )
    ]
    graph = coo_array((np.ones(len(edges)), np.transpose(edges)), (len(nodes), len(nodes)))
    return np.asarray(
        csgraph.connected_components(graph, directed=False)[1][: len(clips)], np.int64
    )


def _contains(whole: ResolvedClip, part: ResolvedClip) -> bool:
    is_inside = whole.start_s <= part.start_s and part.end_s <= whole.end_s
    return is_inside and whole.recording == part.recording
