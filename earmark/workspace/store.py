"""Immutable Parquet files, and the manifest that lists the current ones.

The manifest lists *parts*, each with one file per table: a dataset version, a run, or a batch of
rows in a ledger (an append-only table). A commit writes and fsyncs a part's files, then renames a
new manifest into place, so a reader sees each commit completely or not at all. The manifest also
lists the compacted files, and the key of every stored label.
"""

import json
import re
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq

from earmark.errors import EarmarkError, InputError
from earmark.workspace import compaction, locks
from earmark.workspace.compaction import CompactedFile, CompactedFiles
from earmark.workspace.filesystem import TMP_SUFFIX, DirCache, atomic_write
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import LABEL_COLUMNS, Rows, add_missing_columns, to_arrow
from earmark.workspace.schemas.jobs import Removal

FORMAT = 2
_READABLE_FORMATS = (1, FORMAT)  # Format 2 only adds to format 1. A commit raises the number.
_MERGE_AT_PARTS = 8  # A query pays for each file that it opens.
_SMALL_PART_ROWS = 2_000
_OWN_FILE_NAME = re.compile(rf"[0-9a-f]{{32}}(\.parquet|{re.escape(TMP_SUFFIX)})")
_TMP_GRACE_S = 600


class DamagedFileError(EarmarkError):
    """A table file exists, but is not valid Parquet."""


@dataclass(frozen=True)
class Part:
    files: dict[str, str]  # By table, relative to the workspace.
    rows: int
    key: str  # The cache key of its inputs.
    recipe: str


@dataclass(frozen=True)
class Snapshot:
    """The content of the manifest at one moment."""

    parts: Mapping[str, Part]
    compacted: CompactedFiles
    label_keys: Mapping[str, str] | None  # None if the last writer predates stored label keys.

    def part_files(self, table: str, without: Container[str] = ()) -> list[str]:
        """One table's file in each part, except the parts whose ids are in `without`."""
        parts = (part for part_id, part in self.parts.items() if part_id not in without)
        return [part.files[table] for part in parts if table in part.files]

    def files_to_read(self, table: str, without: Container[str] = ()) -> list[str]:
        """The same rows as `part_files`, in compacted files where there are any."""
        return compaction.substitute(self.part_files(table, without), self.compacted)

    def tables(self) -> set[str]:
        """The tables that have a file."""
        return {table for part in self.parts.values() for table in part.files}

    def all_files(self) -> set[str]:
        return {*self.compacted, *(f for part in self.parts.values() for f in part.files.values())}


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

    def create(self) -> None:
        with self._transaction():
            self.make_locks()

    def make_locks(self) -> None:
        """Create the files of the shared locks, which a copy of the workspace may have left out."""
        (self.root / "locks").mkdir(exist_ok=True)
        for shared_lock in ("readers", "cache"):
            (self.root / "locks" / shared_lock).touch()

    def manifest_parts(self) -> dict[str, Part]:
        """Every part in the manifest by id, even one with a missing file."""
        return dict(self._read_manifest().parts)

    def parts(self, prefix: str = "") -> dict[str, Part]:
        """The complete parts. One with a missing file is left out, so its stage runs again."""
        listed = self._read_manifest().parts
        matching = {i: part for i, part in listed.items() if i.startswith(prefix)}
        return dict(self._complete(Snapshot(matching, {}, None)).parts)

    def has(self, part_id: str, key: str) -> bool:
        """Whether a part is complete, and was made from the inputs with this cache key."""
        part = self.parts(part_id).get(part_id)
        return part is not None and part.key == key

    def missing_files(self) -> list[str]:
        parts, exists = self._read_manifest().parts.values(), DirCache(self.root).has
        return [file for part in parts for file in part.files.values() if not exists(file)]

    def check_files(self) -> None:
        """Raise `DamagedFileError` for the first table file whose footer cannot be read."""
        with self.snapshot() as snapshot:
            for file in sorted(snapshot.all_files()):
                with self.open_parquet(file):
                    pass

    def read(self, part: Part, table: str) -> pa.Table:
        with self.open_parquet(part.files[table]) as file:
            return add_missing_columns(table, file.read())

    @contextmanager
    def open_parquet(self, file: str) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self.root / file) as parquet:
                yield parquet
        except (pa.ArrowInvalid, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # pyarrow's own errors have no errno.
                raise
            raise DamagedFileError(
                f"{self.root / file} is damaged. "
                "Restore it from a backup, or delete it to go on without its rows."
            ) from None

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        """The complete parts as of now. `sweep` deletes none of their files during the block."""
        with locks.shared(self.root / "locks" / "readers"):
            yield self._complete(self._read_manifest())

    def compute_label_keys(
        self, parts: Iterable[Part], known: Mapping[str, str] | None = None
    ) -> dict[str, str]:
        """Read every label in the files of some parts, and return its key.

        If they can have no labels but the `known` ones, reading stops once all of those are found.
        """
        labels: set[str] = set()
        for table, file in chain.from_iterable(part.files.items() for part in parts):
            if columns := LABEL_COLUMNS.get(table):
                # An unreadable file must not fail a commit. Queries compute keys that are missing.
                with suppress(OSError, pa.ArrowException):
                    labels.update(_distinct_strings(self.root / file, columns))
                if known and labels.issuperset(known):
                    break
        return {label: label_key(label) for label in sorted(labels)}

    def commit(
        self,
        part_id: str,
        tables: Mapping[str, Rows],
        owner: Mapping[str, object] | None = None,
        *,
        key: str = "",
        recipe: str = "",
    ) -> None:
        """Add a part, or replace the one with this id. `owner` fills the constant columns."""
        arrow = {name: to_arrow(name, rows, owner or {}) for name, rows in tables.items()}
        with self._transaction() as parts:
            parts[part_id] = self._write_part(arrow, key, recipe)

    def append(self, ledger: str, tables: Mapping[str, Rows]) -> None:
        """Add rows to a ledger. Its small parts are merged when many exist, for quick queries."""
        new = {name: to_arrow(name, rows, {}) for name, rows in tables.items()}
        with self._transaction() as parts:
            small = [
                part_id
                for part_id, part in parts.items()
                if part_id.rpartition("#")[0] == ledger and part.rows < _SMALL_PART_ROWS
            ]
            batches = []
            for part_id in small if len(small) >= _MERGE_AT_PARTS else ():
                # An unreadable part stays listed, so that its file can be restored.
                with suppress(DamagedFileError, FileNotFoundError):
                    part = parts[part_id]
                    batches.append({name: self.read(part, name) for name in part.files})
                    del parts[part_id]
            batches.append(new)
            merged = {
                name: pa.concat_tables(batch[name] for batch in batches if name in batch)
                for name in dict.fromkeys(chain.from_iterable(batches))
            }
            parts[f"{ledger}#{uuid4().hex}"] = self._write_part(merged, "", "")

    def delete_rows(self, ledger: str, column: str, values: Container[str]) -> None:
        """Rewrite a ledger without the rows that have one of `values` in `column`."""
        with self._transaction() as parts:
            for part_id in [i for i in parts if i.rpartition("#")[0] == ledger]:
                part = parts[part_id]
                tables = {name: self.read(part, name) for name in part.files}
                for name, table in tables.items():
                    if column in table.column_names:
                        is_kept = [value not in values for value in table[column].to_pylist()]
                        tables[name] = table.filter(is_kept) if is_kept else table
                if sum(map(len, tables.values())) < part.rows:
                    parts[part_id] = self._write_part(tables, "", "")

    def drop(self, part_ids: Iterable[str], removals: Sequence[Removal] = ()) -> None:
        """Remove parts and their labels' keys, and record `removals` in the same commit."""
        with self._transaction(rebuild_label_keys=True) as parts:
            for part_id in part_ids:
                del parts[part_id]
            if removals:
                tables = {"removals": to_arrow("removals", removals, {})}
                parts[f"removals#{uuid4().hex}"] = self._write_part(tables, "", "")

    def sweep(self, delete: Callable[[Path], None], older_than_s: float = 0) -> None:
        """Call `delete` on each file that was replaced or never committed. Needs no free space."""
        with (
            locks.exclusive(self.root / "locks" / "manifest"),
            locks.exclusive(self.root / "locks" / "readers", if_busy="a query is reading them"),
        ):
            listed = {self.root / file for file in self._read_manifest().all_files()}
            for path in [*self.root.glob("tables/*/*"), *self.root.glob(f"*{TMP_SUFFIX}")]:
                if path in listed or not _OWN_FILE_NAME.fullmatch(path.name):
                    continue
                # The report and the settings are written in the root without the manifest's lock.
                min_age_s = max(older_than_s, _TMP_GRACE_S if path.parent == self.root else 0)
                with suppress(FileNotFoundError):
                    if not min_age_s or time.time() - path.stat().st_mtime >= min_age_s:
                        delete(path)

    def _read_manifest(self) -> Snapshot:
        if not self.manifest.exists():
            if any(self.root.glob("tables/*/*.parquet")):
                raise EarmarkError(f"{self.manifest} is missing. Restore it from a backup.")
            return Snapshot({}, {}, {})
        return _parse_manifest(self.manifest, self.manifest.read_bytes())

    @contextmanager
    def _transaction(self, *, rebuild_label_keys: bool = False) -> Iterator[dict[str, Part]]:
        """Yield the parts for editing, under the manifest's lock, then commit any change."""
        with locks.exclusive(self.root / "locks" / "manifest"):
            before = self._read_manifest()
            parts = dict(before.parts)
            yield parts
            if parts == before.parts and self.manifest.exists():
                return
            if before.label_keys is None or rebuild_label_keys:
                label_keys = self.compute_label_keys(reversed(parts.values()), before.label_keys)
            else:
                added = (part for i, part in parts.items() if part is not before.parts.get(i))
                label_keys = {**before.label_keys, **self.compute_label_keys(added)}
            after = self._compact(Snapshot(parts, before.compacted, label_keys))
            with atomic_write(self.manifest) as tmp:
                tmp.write_text(_format_manifest(after))
            for file in before.all_files() - after.all_files():
                if (path := self.root / file).exists():
                    path.touch()  # So that `sweep` counts the file's age from now.

    def _compact(self, snapshot: Snapshot) -> Snapshot:
        """Compact each table that is due, and unlist the compacted files that are stale."""
        compacted: dict[str, CompactedFile] = {}
        for table in compaction.TABLES:
            files = snapshot.part_files(table)
            current = compaction.valid(snapshot.compacted, files)
            if compaction.is_due(files, current):
                complete, write = self._complete(snapshot), partial(self._write_file, table)
                files = complete.part_files(table)
                current = compaction.compact(self.root, files, complete.compacted, write)
            compacted |= current
        return Snapshot(snapshot.parts, compacted, snapshot.label_keys)

    def _write_part(self, tables: Mapping[str, pa.Table], key: str, recipe: str) -> Part:
        files = {name: self._write_file(name, table) for name, table in tables.items()}
        return Part(files, sum(map(len, tables.values())), key, recipe)

    def _write_file(self, name: str, table: pa.Table) -> str:
        path = f"tables/{name}/{uuid4().hex}.parquet"
        with atomic_write(self.root / path) as tmp, tmp.open("wb") as file:
            pq.write_table(table, file, compression="zstd")
        return path

    def _complete(self, snapshot: Snapshot) -> Snapshot:
        """Leave out the parts and compacted files that are not fully on disk."""
        exists = DirCache(self.root).has
        return Snapshot(
            {i: p for i, p in snapshot.parts.items() if all(map(exists, p.files.values()))},
            {path: each for path, each in snapshot.compacted.items() if exists(path)},
            snapshot.label_keys,
        )


def _distinct_strings(path: Path, columns: Sequence[str]) -> set[str]:
    """The distinct values in some columns of a Parquet file: strings, or lists of strings."""
    with pq.ParquetFile(path) as parquet:
        table = parquet.read(columns, use_threads=False)
    values: set[str | None] = set()
    for chunk in chain.from_iterable(column.chunks for column in table.columns):
        strings = chunk.flatten() if pa.types.is_list(chunk.type) else chunk
        values.update(strings.unique().to_pylist())
    return {value for value in values if value is not None}


def _format_manifest(snapshot: Snapshot) -> str:
    manifest = {
        "format": FORMAT,
        "parts": snapshot.parts,
        "packs": snapshot.compacted,
        "label_keys": snapshot.label_keys,
    }
    return json.dumps(manifest, default=vars, separators=(",", ":"))


@lru_cache(maxsize=2)
def _parse_manifest(path: Path, text: bytes) -> Snapshot:
    """Cached, because a command reads the manifest many times, and it grows by 1 MB a year."""
    try:
        manifest = json.loads(text)
        format_number = manifest["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not earmark's.") from None
    if format_number not in _READABLE_FORMATS:
        raise InputError(
            f"{path.parent} is in format {format_number}, and this earmark reads format {FORMAT}. "
            "Upgrade earmark to open it."
        )
    return Snapshot(
        {part_id: Part(**part) for part_id, part in manifest["parts"].items()},
        {file: CompactedFile(**each) for file, each in manifest.get("packs", {}).items()},
        manifest.get("label_keys"),
    )
