"""Compaction: many small files of one table, copied into one that queries read in their place.

A pack is only a copy. The parts keep their own files, and a pack counts only while all of those
do. So one that is lost, out of date or was never written costs time, and never a row.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

TABLES = (
    *("datasets", "mixed_in", "audits", "copies", "runs", "epochs", "evaluations", "metrics"),
    *("study_metrics", "scan_shards", "scans"),
)
"""Those to which each part adds a few rows. Queries on the others choose among the files."""
PACK_AT_FILES = 16
_FULL_ROWS = 50_000


@dataclass(frozen=True)
class Pack:
    sources: list[str]  # The parts' files whose rows it holds.
    rows: int


Packs = Mapping[str, Pack]
"""By file, relative to the workspace."""


def valid(packs: Packs, files: Sequence[str]) -> dict[str, Pack]:
    """The packs that hold nothing but rows of these files."""
    counted = set(files)
    return {file: pack for file, pack in packs.items() if counted.issuperset(pack.sources)}


def in_place_of(files: Sequence[str], packs: Packs) -> list[str]:
    """The files to read for the same rows."""
    packed = {s: file for file, pack in valid(packs, files).items() for s in pack.sources}
    return list(dict.fromkeys(packed.get(file, file) for file in files))


def is_due(files: Sequence[str], packs: Packs) -> bool:
    return sum(file not in packs for file in in_place_of(files, packs)) >= PACK_AT_FILES


def repacked(
    root: Path, files: Sequence[str], packs: Packs, write: Callable[[pa.Table], str]
) -> dict[str, Pack]:
    """A table's packs, with its loose files added. A full pack is never written again."""
    kept = valid(packs, files)
    if not is_due(files, kept):
        return kept
    unpacked = [f for f in in_place_of(files, kept) if f not in kept or kept[f].rows < _FULL_ROWS]
    # Neither a full disk nor a damaged file may fail the commit that set this off.
    with suppress(OSError, pa.ArrowException):
        for batch in _batches(root, unpacked):
            rows = pa.concat_tables(batch.values()).combine_chunks()
            sources = [
                s for file in batch for s in (kept[file].sources if file in kept else [file])
            ]
            added = {write(rows): Pack(sources, len(rows))}
            kept = {file: pack for file, pack in kept.items() if file not in batch} | added
    return kept


def _batches(root: Path, files: Sequence[str]) -> Iterator[dict[str, pa.Table]]:
    batch: dict[str, pa.Table] = {}
    rows = 0
    for file in files:
        with pq.ParquetFile(root / file) as stored:
            batch[file] = stored.read(use_threads=False)
        rows += len(batch[file])
        if rows >= _FULL_ROWS or file == files[-1]:
            yield batch
            batch, rows = {}, 0
