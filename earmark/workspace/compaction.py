"""Compaction: many small files of one table are copied into one that queries read instead.

A compacted file is only a copy. Its source files stay, and it is used only while all of them are
still listed. So one that is missing or stale makes queries slower, but never changes a result.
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
"""The tables to which each part adds only a few rows. Queries on the others skip whole files."""
COMPACT_AT_FILES = 16
_MAX_ROWS = 50_000  # A compacted file of this size is never rewritten.


@dataclass(frozen=True)
class CompactedFile:
    sources: list[str]  # The files whose rows it holds.
    rows: int


CompactedFiles = Mapping[str, CompactedFile]
"""By path, relative to the workspace."""


def valid(compacted: CompactedFiles, files: Sequence[str]) -> dict[str, CompactedFile]:
    """The compacted files whose sources are all among `files`."""
    listed = set(files)
    return {path: each for path, each in compacted.items() if listed.issuperset(each.sources)}


def substitute(files: Sequence[str], compacted: CompactedFiles) -> list[str]:
    """`files`, with each valid compacted file in the place of its sources."""
    target = {
        source: path for path, each in valid(compacted, files).items() for source in each.sources
    }
    return list(dict.fromkeys(target.get(file, file) for file in files))


def is_due(files: Sequence[str], compacted: CompactedFiles) -> bool:
    return sum(file not in compacted for file in substitute(files, compacted)) >= COMPACT_AT_FILES


def compact(
    root: Path, files: Sequence[str], compacted: CompactedFiles, write: Callable[[pa.Table], str]
) -> dict[str, CompactedFile]:
    """Compact one table's small files if enough have accumulated, and return its compacted files.

    `write` saves a table and returns its path.
    """
    result = valid(compacted, files)
    if not is_due(files, result):
        return result
    small = [f for f in substitute(files, result) if f not in result or result[f].rows < _MAX_ROWS]
    # Neither a full disk nor a damaged file may fail the commit that triggered this.
    with suppress(OSError, pa.ArrowException):
        for batch in _batches(root, small):
            rows = pa.concat_tables(batch.values()).combine_chunks()
            sources = [
                source
                for file in batch
                for source in (result[file].sources if file in result else [file])
            ]
            added = {write(rows): CompactedFile(sources, len(rows))}
            result = {path: each for path, each in result.items() if path not in batch} | added
    return result


def _batches(root: Path, files: Sequence[str]) -> Iterator[dict[str, pa.Table]]:
    batch: dict[str, pa.Table] = {}
    n_rows = 0
    for file in files:
        with pq.ParquetFile(root / file) as parquet:
            batch[file] = parquet.read(use_threads=False)
        n_rows += len(batch[file])
        if n_rows >= _MAX_ROWS or file == files[-1]:
            yield batch
            batch, n_rows = {}, 0
