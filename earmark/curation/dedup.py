"""Near-duplicate detection: the index of fingerprints, and the duplicates within a dataset.

Each span is compared once, as it is added, with those already in the index. Whether two spans match
depends on those two alone, so the order in which they are added does not matter.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

import numpy as np
import pyarrow as pa

from earmark import sql
from earmark.audio import features
from earmark.audio.feature_cache import FeatureCache, Window
from earmark.audio.features import recording_of, window_of
from earmark.curation.fingerprint import (
    MIN_SHARED_KEYS,
    N_BANDS,
    SHIFT_TOLERANCE,
    SPEC,
    AudioFingerprint,
    FingerprintMatch,
    Levels,
    fingerprint,
    match,
)
from earmark.datasets import catalog
from earmark.datasets.overlap import FingerprintSpan, fingerprint_spans
from earmark.progress import ProgressCallback
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.curation import Duplicate, FingerprintRow
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

BYTES_PER_S = 1_000
_MAX_FRAMES = round(3600 * SPEC.frames_per_s)  # Only the first hour, which bounds memory.
_FETCH_BATCH = 64


def unindexed(workspace: WorkspaceDir, spans: Iterable[FingerprintSpan]) -> list[FingerprintSpan]:
    """The distinct spans that have no stored fingerprint."""
    wanted = {span.id: span for span in spans}
    if not wanted:
        return []
    stored = set(database.query(workspace, sql.query("fingerprinted_spans"))["passage"].to_pylist())
    return [span for span in wanted.values() if span.id not in stored]


def add_to_index(
    workspace: WorkspaceDir, spans: Sequence[FingerprintSpan], advance: ProgressCallback
) -> None:
    """Fingerprint the spans, and commit them with the duplicates that they turn out to have."""
    cache, fingerprints = FeatureCache(workspace.cache, SPEC), {}
    for span in spans:
        fingerprints[span.id] = _fingerprint_clip(workspace, cache, span.clip)
        advance(1)

    # Without the lock, two shards would miss the duplicates between them.
    with workspace.lock("fingerprints"):
        if new := unindexed(workspace, spans):
            fingerprints = {span.id: fingerprints[span.id] for span in new}
            keys = _key_table(fingerprints)
            rows = [
                FingerprintRow(
                    s.id, s.clip.recording, *s.span_s, fingerprints[s.id].levels.tobytes()
                )
                for s in new
            ]
            duplicates = _find_duplicates(workspace, {s.id: s for s in new}, fingerprints, keys)
            tables: dict[str, Rows] = {
                "fingerprints": rows,
                "fingerprint_keys": keys,
                "copies": list(duplicates),
            }
            workspace.store.append("fingerprints", tables)


def unstored_duplicates(
    workspace: WorkspaceDir, spans: Iterable[FingerprintSpan]
) -> list[Duplicate]:
    """The duplicates that `add_to_index` would find, for a caller that must not write."""
    if not (new := {span.id: span for span in unindexed(workspace, spans)}):
        return []
    cache = FeatureCache(workspace.cache, SPEC)
    fingerprints = {
        key: _fingerprint_clip(workspace, cache, span.clip) for key, span in new.items()
    }
    return list(_find_duplicates(workspace, new, fingerprints, _key_table(fingerprints)))


def _fingerprint_clip(
    workspace: WorkspaceDir, cache: FeatureCache, clip: ResolvedClip
) -> AudioFingerprint:
    window = Window(clip.recording, window_of(clip, SPEC).frames[:_MAX_FRAMES])
    if not cache.missing(window):
        return fingerprint(cache.read(window))
    with features.compute_uncached(recording_of(workspace, clip), window.frames, SPEC) as log_mels:
        return fingerprint(log_mels)


def _key_table(fingerprints: Mapping[str, AudioFingerprint]) -> pa.Table:
    owners = np.repeat(
        np.arange(len(fingerprints)), [len(each.keys) for each in fingerprints.values()]
    )
    return pa.table(
        {
            "passage": pa.array(list(fingerprints)).take(owners),
            "frame": np.concatenate([each.frames for each in fingerprints.values()]),
            "key": np.concatenate([each.keys for each in fingerprints.values()]),
        }
    )


def _find_duplicates(
    workspace: WorkspaceDir,
    new: Mapping[str, FingerprintSpan],
    fingerprints: Mapping[str, AudioFingerprint],
    keys: pa.Table,
) -> Iterator[Duplicate]:
    """Look up candidates by their shared keys, then verify each pair."""
    select = sql.query("duplicate_candidates")
    with database.connect(workspace, select) as connection:
        connection.register("fresh", keys)
        params = {"slack": SHIFT_TOLERANCE, "votes": MIN_SHARED_KEYS}
        candidates = connection.sql(select, params=params).to_arrow_table()
    rows_of = defaultdict(list)
    for row, other in enumerate(candidates["other"].to_pylist()):
        rows_of[other].append(row)

    def verify(other: str, levels: Levels, start_s: float) -> Iterator[Duplicate]:
        for pair in candidates.take(rows_of[other]).to_pylist():
            one, shifts = pair["passage"], pair["shifts"]
            new_levels, offset_s = fingerprints[one].levels, start_s - new[one].span_s[0]
            # Match in the order of their ids, so that the result is the same whichever came first.
            if one < other:
                if found := match(new_levels, levels, shifts):
                    yield Duplicate(one, other, _shift_s(found) + offset_s, found.similarity)
            elif found := match(levels, new_levels, [-shift for shift in reversed(shifts)]):
                yield Duplicate(other, one, _shift_s(found) - offset_s, found.similarity)

    for other in sorted(rows_of.keys() & new.keys()):
        yield from verify(other, fingerprints[other].levels, new[other].span_s[0])
    for earlier in _load_fingerprints(workspace, sorted(rows_of.keys() - new.keys())):
        levels = np.frombuffer(earlier.levels, np.uint8).reshape(-1, N_BANDS)
        yield from verify(earlier.passage, levels, earlier.start_s)


def _load_fingerprints(workspace: WorkspaceDir, ids: list[str]) -> Iterator[FingerprintRow]:
    if ids:
        select = sql.query("fingerprints_of")
        with database.connect(workspace, select) as connection:
            found = connection.execute(select, {"passages": ids})
            while rows := found.fetchmany(_FETCH_BATCH):
                yield from (FingerprintRow(*row) for row in rows)


def _shift_s(found: FingerprintMatch) -> float:
    return found.shift / SPEC.frames_per_s


def duplicates_in(workspace: WorkspaceDir, dataset: Version) -> dict[str, list[ResolvedClip]]:
    """By clip id, the duplicates of each clip that has any, among the fingerprinted clips.

    A duplicate may be in any split, and is always of another item. Each pair appears both ways.
    """
    clips = [clip for clip in catalog.load_clips(workspace, dataset) if clip.status == "ready"]
    spans = fingerprint_spans(workspace, dataset, clips)
    by_span: dict[str, list[ResolvedClip]] = defaultdict(list)
    for clip in clips:
        by_span[spans.get(clip, FingerprintSpan(clip)).id].append(clip)

    pairs = [(span, span) for span in by_span]  # Exact duplicates: one file under two names.
    for row in database.rows(workspace, sql.query("duplicates_among"), passages=list(by_span)):
        pairs += [(row["passage"], row["other"]), (row["other"], row["passage"])]
    duplicates = defaultdict(list)
    for first, second in pairs:
        for clip, other in product(by_span[first], by_span[second]):
            if clip.item_id != other.item_id:
                duplicates[clip.clip_id].append(other)
    return {i: sorted(duplicates[i], key=lambda clip: clip.clip_id) for i in sorted(duplicates)}
