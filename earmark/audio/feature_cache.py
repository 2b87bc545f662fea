"""Features in Parquet, keyed by the recording's content, the spec and a block of time.

A shard is one file with a row, and a row group, for each block. Its footer lists its blocks, so
the folder needs no manifest: any worker can add a shard, and anyone can delete one.
"""

import json
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from earmark.audio.specs import FeatureSpec
from earmark.errors import CacheDeletedError
from earmark.workspace import filesystem

Frames = NDArray[np.float16]
Block = tuple[str, int, Frames]
"""A recording, the number of a block of it, and that block's frames."""
_BlockIndex = dict[
    str, dict[int, tuple[Path, int]]
]  # By recording and block: a shard, and its row.
_SCHEMA = pa.schema({"recording": pa.string(), "block": pa.int32(), "log_mel": pa.binary()})
_OPEN_SHARDS = 128
_BLOCKS_PER_WRITE = 16


@dataclass(frozen=True)
class Window:
    """The frames of one recording that a clip covers."""

    recording: str
    frames: range


class FeatureCache:
    """Reads cached features. It sees the blocks that existed when it was created."""

    def __init__(self, cache: Path, spec: FeatureSpec) -> None:
        self.spec = spec
        self._index = _read_index(tuple(_shards_with_sizes(_folder(cache, spec))))
        self._reset_handles()

    def __getstate__(self) -> tuple[FeatureSpec, _BlockIndex]:
        """Open files and locks cannot go to another process, such as a DataLoader's worker."""
        return self.spec, self._index

    def __setstate__(self, state: tuple[FeatureSpec, _BlockIndex]) -> None:
        self.spec, self._index = state
        self._reset_handles()

    def missing(self, window: Window) -> set[int]:
        blocks = self.spec.blocks_of(window.frames)
        return set(blocks).difference(self._index.get(window.recording, ()))

    def read(self, window: Window) -> Frames:
        """(frames, bands). Log-mels are in dB."""
        blocks = self.spec.blocks_of(window.frames)
        whole = np.concatenate([self._block(window.recording, block) for block in blocks])
        start = window.frames.start - blocks.start * self.spec.block_frames
        return whole[start : start + len(window.frames)]

    def _reset_handles(self) -> None:
        self._open = lru_cache(_OPEN_SHARDS)(pq.ParquetFile)
        self._lock = threading.Lock()

    def _block(self, recording: str, block: int) -> Frames:
        try:
            shard, row = self._index[recording][block]
            with self._lock:
                table = self._open(shard).read_row_group(row, ["log_mel"], use_threads=False)
        except (KeyError, FileNotFoundError):
            raise CacheDeletedError from None
        return np.frombuffer(table[0][0].as_buffer(), np.float16).reshape(-1, self.spec.bands)


class CachedClips:
    """Windows as the clips that `earmark.nn` trains on and scores, streamed from the cache."""

    def __init__(self, cache: FeatureCache, windows: Sequence[Window]) -> None:
        self._cache, self._windows = cache, windows
        self.lengths = [len(window.frames) for window in windows]

    def read(self, index: int) -> Frames:
        return self._cache.read(self._windows[index])


def write_shard(cache: Path, spec: FeatureSpec, blocks: Iterable[Block]) -> None:
    """Stream blocks into one new file, if there are any. Compression would slow reads 4×."""
    listed: list[tuple[str, list[int]]] = []
    rows = ((recording, block, frames.tobytes()) for recording, block, frames in blocks)
    if not (batch := list(islice(rows, _BLOCKS_PER_WRITE))):
        return
    with (
        filesystem.atomic_write(_folder(cache, spec) / f"{uuid4().hex}.parquet") as tmp,
        pa.output_stream(tmp, None, buffer_size=1 << 20) as file,
        pq.ParquetWriter(
            file, _SCHEMA, compression="none", use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        while batch:
            writer.write_table(pa.table(list(zip(*batch, strict=True)), _SCHEMA), row_group_size=1)
            for recording, block, _ in batch:
                if not listed or listed[-1][0] != recording:
                    listed.append((recording, []))
                listed[-1][1].append(block)
            batch = list(islice(rows, _BLOCKS_PER_WRITE))
        writer.add_key_value_metadata({"blocks": json.dumps(listed)})


def _shards_with_sizes(folder: Path) -> Iterator[tuple[Path, int]]:
    for shard in sorted(folder.glob("*.parquet")):
        with suppress(OSError):
            yield shard, shard.stat().st_size


@lru_cache(maxsize=1)
def _read_index(shards: tuple[tuple[Path, int], ...]) -> _BlockIndex:
    """Memoised, or `detect` would read every footer again for each hour of audio."""
    index: _BlockIndex = defaultdict(dict)
    for shard, _ in shards:
        with suppress(OSError, pa.ArrowInvalid):  # Deleted or damaged, so it is made again.
            listed = json.loads(pq.read_metadata(shard).metadata[b"blocks"])
            rows = ((recording, block) for recording, blocks in listed for block in blocks)
            for row, (recording, block) in enumerate(rows):
                index[recording][block] = shard, row
    return dict(index)


def _folder(cache: Path, spec: FeatureSpec) -> Path:
    return cache / "features" / spec.key
