"""The index of fingerprints. Each passage is compared once, as it is added, with those before it.

Whether two passages are copies depends on those two alone, so the order of arrival does not matter.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from earmark import sql
from earmark.audio import scratch_features
from earmark.audio.feature_cache import FeatureCache, Window
from earmark.audio.features import recording_of, window_of
from earmark.curation import likeness
from earmark.curation.fingerprint import BANDS, SPEC, Print, fingerprint
from earmark.curation.likeness import Levels
from earmark.datasets.catalog import SettledClip
from earmark.datasets.passages import Passage
from earmark.progress import Advance
from earmark.workspace import Workspace, database
from earmark.workspace.rows.curation import Copy, Fingerprint
from earmark.workspace.tables import Rows

BYTES_PER_S = 1_000
_LONGEST_FRAMES = round(3600 * SPEC.frames_per_s)  # Only the first hour, which bounds memory.
_READ_AT_ONCE = 64


def missing(workspace: Workspace, passages: Iterable[Passage]) -> list[Passage]:
    wanted = {passage.id: passage for passage in passages}
    if not wanted:
        return []
    stored = set(database.query(workspace, sql.lookup("fingerprinted"))["passage"].to_pylist())
    return [passage for passage in wanted.values() if passage.id not in stored]


def add(workspace: Workspace, passages: Sequence[Passage], advance: Advance) -> None:
    """Fingerprint passages, and commit them with their copies."""
    cache, prints = FeatureCache(workspace.cache, SPEC), {}
    for passage in passages:
        prints[passage.id] = _print_of(workspace, cache, passage.clip)
        advance(1)

    # One at a time, or two shards would each miss the other's.
    with workspace.lock("fingerprints"):
        if new := missing(workspace, passages):
            prints = {passage.id: prints[passage.id] for passage in new}
            keys = _keys(prints)
            tables: dict[str, Rows] = {
                "fingerprints": [
                    Fingerprint(p.id, p.clip.recording, *p.span_s, prints[p.id].levels.tobytes())
                    for p in new
                ],
                "fingerprint_keys": keys,
                "copies": list(_copies(workspace, {p.id: p for p in new}, prints, keys)),
            }
            workspace.store.append("fingerprints", tables)


def unstored_copies(workspace: Workspace, passages: Iterable[Passage]) -> list[Copy]:
    """The copies that `add` would find, for a caller that may not write."""
    if not (new := {passage.id: passage for passage in missing(workspace, passages)}):
        return []
    cache = FeatureCache(workspace.cache, SPEC)
    prints = {key: _print_of(workspace, cache, passage.clip) for key, passage in new.items()}
    return list(_copies(workspace, new, prints, _keys(prints)))


def _print_of(workspace: Workspace, cache: FeatureCache, clip: SettledClip) -> Print:
    window = Window(clip.recording, window_of(clip, SPEC).frames[:_LONGEST_FRAMES])
    if not cache.missing(window):
        return fingerprint(cache.read(window))
    with scratch_features.computed(recording_of(workspace, clip), window.frames, SPEC) as log_mels:
        return fingerprint(log_mels)


def _keys(prints: Mapping[str, Print]) -> pa.Table:
    owners = np.repeat(np.arange(len(prints)), [len(each.keys) for each in prints.values()])
    return pa.table(
        {
            "passage": pa.array(list(prints)).take(owners),
            "frame": np.concatenate([each.frames for each in prints.values()]),
            "key": np.concatenate([each.keys for each in prints.values()]),
        }
    )


def _copies(
    workspace: Workspace, new: Mapping[str, Passage], prints: Mapping[str, Print], keys: pa.Table
) -> Iterator[Copy]:
    select = sql.lookup("copy_candidates")
    with database.connect(workspace, select) as connection:
        connection.register("fresh", keys)
        asked = {"slack": likeness.SLACK, "votes": likeness.VOTES}
        candidates = connection.sql(select, params=asked).to_arrow_table()
    rows_of = defaultdict(list)
    for row, other in enumerate(candidates["other"].to_pylist()):
        rows_of[other].append(row)

    def check(other: str, levels: Levels, start_s: float) -> Iterator[Copy]:
        for pair in candidates.take(rows_of[other]).to_pylist():
            one, shifts = pair["passage"], pair["shifts"]
            ours, apart_s = prints[one].levels, start_s - new[one].span_s[0]
            # Always the same way round, whichever came first.
            if one < other:
                if found := likeness.match(ours, levels, shifts):
                    yield Copy(one, other, _seconds(found) + apart_s, found.likeness)
            elif found := likeness.match(levels, ours, [-shift for shift in reversed(shifts)]):
                yield Copy(other, one, _seconds(found) - apart_s, found.likeness)

    for other in sorted(rows_of.keys() & new.keys()):
        yield from check(other, prints[other].levels, new[other].span_s[0])
    for earlier in _stored(workspace, sorted(rows_of.keys() - new.keys())):
        levels = np.frombuffer(earlier.levels, np.uint8).reshape(-1, BANDS)
        yield from check(earlier.passage, levels, earlier.start_s)


def _stored(workspace: Workspace, ids: list[str]) -> Iterator[Fingerprint]:
    if ids:
        select = sql.lookup("fingerprints_of")
        with database.connect(workspace, select) as connection:
            found = connection.execute(select, {"passages": ids})
            while rows := found.fetchmany(_READ_AT_ONCE):
                yield from (Fingerprint(*row) for row in rows)


def _seconds(found: likeness.Match) -> float:
    return found.shift / SPEC.frames_per_s
