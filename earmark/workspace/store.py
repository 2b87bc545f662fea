"""Parquet files that never change, and the one manifest that says which of them count.

The manifest lists *parts*: a dataset's version, a run, a stretch of the fetch ledger. A commit
writes and syncs a part's files, then renames a new manifest into place. A reader that has read
the manifest therefore sees every commit whole or not at all. It also lists the *packs*.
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
from earmark.workspace import durable, locks, packs
from earmark.workspace.listing import Listing
from earmark.workspace.packs import Pack
from earmark.workspace.rows.jobs import Removal
from earmark.workspace.tables import Rows, to_arrow, widened

FORMAT = 2
_READABLE = (1, FORMAT)  # Format 2 only adds tables and a column. A commit raises the number.
_MERGE_AT_PARTS = 32
_SMALL_PART_ROWS = 2_000
_OUR_FILE = re.compile(rf"[0-9a-f]{{32}}(\.parquet|{re.escape(durable.UNFINISHED)})")
_DRAFTING_S = 600


class DamagedFile(EarmarkError):
    """A table file that is there, but is not Parquet."""


@dataclass(frozen=True)
class Part:
    files: dict[str, str]  # By table, relative to the workspace.
    rows: int
    key: str  # Of the inputs that it was made from.
    recipe: str


@dataclass(frozen=True)
class Contents:
    parts: Mapping[str, Part]
    packs: Mapping[str, Pack]

    def own_files(self, table: str, without: Container[str] = ()) -> list[str]:
        """The parts' files of one table, but for the parts with some ids."""
        parts = (part for part_id, part in self.parts.items() if part_id not in without)
        return [part.files[table] for part in parts if table in part.files]

    def to_read(self, table: str, without: Container[str] = ()) -> list[str]:
        """The fewest files that hold the same rows."""
        return packs.in_place_of(self.own_files(table, without), self.packs)

    def every_file(self) -> set[str]:
        return {*self.packs, *(f for part in self.parts.values() for f in part.files.values())}


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

    def create(self) -> None:
        with self._writing():
            self.make_locks()

    def make_locks(self) -> None:
        """A shared lock holds only where its file exists, and a copy may have left those out."""
        (self.root / "locks").mkdir(exist_ok=True)
        for shared_lock in ("readers", "cache"):
            (self.root / "locks" / shared_lock).touch()

    def listed(self) -> dict[str, Part]:
        """Every part in the manifest, by id."""
        return dict(self._contents().parts)

    def parts(self, prefix: str = "") -> dict[str, Part]:
        """The parts that count. One that lost a file does not, so its stage will redo it."""
        listed = self._contents().parts
        chosen = {i: part for i, part in listed.items() if i.startswith(prefix)}
        return dict(self._whole(Contents(chosen, {})).parts)

    def has(self, part_id: str, key: str) -> bool:
        """Whether a part is there, whole, and made from the inputs with this key."""
        part = self.parts(part_id).get(part_id)
        return part is not None and part.key == key

    def missing_files(self) -> list[str]:
        parts, is_there = self._contents().parts.values(), Listing(self.root).has
        return [file for part in parts for file in part.files.values() if not is_there(file)]

    def check_files(self) -> None:
        """Raise `DamagedFile` for the first table file whose footer cannot be read."""
        with self.snapshot() as contents:
            for file in sorted(contents.every_file()):
                with self.opened(file):
                    pass

    def read(self, part: Part, table: str) -> pa.Table:
        with self.opened(part.files[table]) as file:
            return widened(table, file.read())

    @contextmanager
    def opened(self, file: str) -> Iterator[pq.ParquetFile]:
        try:
            with pq.ParquetFile(self.root / file) as parquet:
                yield parquet
        except (pa.ArrowInvalid, OSError) as error:
            if isinstance(error, OSError) and error.errno:  # pyarrow's own have no number.
                raise
            raise DamagedFile(
                f"{self.root / file} is damaged. "
                "Restore it from a backup, or delete it to go on without its rows."
            ) from None

    @contextmanager
    def snapshot(self) -> Iterator[Contents]:
        """What counts now. None of its files is swept away until the block ends."""
        with locks.shared(self.root / "locks" / "readers"):
            yield self._whole(self._contents())

    def commit(
        self,
        part_id: str,
        tables: Mapping[str, Rows],
        owner: Mapping[str, object] | None = None,
        *,
        key: str = "",
        recipe: str = "",
    ) -> None:
        """Add a part, or supersede the one with this id."""
        arrow = {name: to_arrow(name, rows, owner or {}) for name, rows in tables.items()}
        with self._writing() as parts:
            parts[part_id] = self._write(arrow, key, recipe)

    def append(self, ledger: str, tables: Mapping[str, Rows]) -> None:
        """Add rows to a ledger. Small parts are merged as they pile up, to keep queries quick."""
        new = {name: to_arrow(name, rows, {}) for name, rows in tables.items()}
        with self._writing() as parts:
            small = [
                part_id
                for part_id, part in parts.items()
                if part_id.rpartition("#")[0] == ledger and part.rows < _SMALL_PART_ROWS
            ]
            pieces = []
            for part_id in small if len(small) >= _MERGE_AT_PARTS else ():
                # One that cannot be read stays listed, so that its file can be restored.
                with suppress(DamagedFile, FileNotFoundError):
                    part = parts[part_id]
                    pieces.append({name: self.read(part, name) for name in part.files})
                    del parts[part_id]
            pieces.append(new)
            merged = {
                name: pa.concat_tables(piece[name] for piece in pieces if name in piece)
                for name in dict.fromkeys(chain.from_iterable(pieces))
            }
            parts[f"{ledger}#{uuid4().hex}"] = self._write(merged, "", "")

    def drop(self, part_ids: Iterable[str], removals: Sequence[Removal] = ()) -> None:
        """Take parts out, and in the same commit note which versions they were."""
        with self._writing() as parts:
            for part_id in part_ids:
                del parts[part_id]
            if removals:
                noted = {"removals": to_arrow("removals", removals, {})}
                parts[f"removals#{uuid4().hex}"] = self._write(noted, "", "")

    def sweep(self, delete: Callable[[Path], None], older_than_s: float = 0) -> None:
        """Hand over the files that were superseded, or never committed. Needs no free space."""
        in_use = "a query is reading them"
        with (
            locks.exclusive(self.root / "locks" / "manifest"),
            locks.exclusive(self.root / "locks" / "readers", if_busy=in_use),
        ):
            listed = {self.root / file for file in self._contents().every_file()}
            for path in [*self.root.glob("tables/*/*"), *self.root.glob(f"*{durable.UNFINISHED}")]:
                if path in listed or not _OUR_FILE.fullmatch(path.name):
                    continue
                # The report and the settings are drafted beside the manifest, without its lock.
                wait_s = max(older_than_s, _DRAFTING_S if path.parent == self.root else 0)
                with suppress(FileNotFoundError):
                    if not wait_s or time.time() - path.stat().st_mtime >= wait_s:
                        delete(path)

    def _contents(self) -> Contents:
        if not self.manifest.exists():
            if any(self.root.glob("tables/*/*.parquet")):
                raise EarmarkError(f"{self.manifest} is missing. Restore it from a backup.")
            return Contents({}, {})
        return _parsed(self.manifest, self.manifest.read_bytes())

    @contextmanager
    def _writing(self) -> Iterator[dict[str, Part]]:
        with locks.exclusive(self.root / "locks" / "manifest"):
            before = self._contents()
            parts = dict(before.parts)
            yield parts
            if parts == before.parts and self.manifest.exists():
                return
            after = self._packed(Contents(parts, before.packs))
            manifest = {"format": FORMAT, **vars(after)}
            with durable.replacing(self.manifest) as draft:
                draft.write_text(json.dumps(manifest, default=vars, separators=(",", ":")))
            for file in before.every_file() - after.every_file():
                if (path := self.root / file).exists():
                    path.touch()  # `sweep` counts a file's age from now.

    def _packed(self, contents: Contents) -> Contents:
        """With new packs for each table whose small files have piled up."""
        kept: dict[str, Pack] = {}
        for table in packs.TABLES:
            files = contents.own_files(table)
            its = packs.valid(contents.packs, files)
            if packs.is_due(files, its):
                write = partial(self._write_file, table)
                whole = self._whole(contents)
                its = packs.repacked(self.root, whole.own_files(table), whole.packs, write)
            kept |= its
        return Contents(contents.parts, kept)

    def _write(self, tables: Mapping[str, pa.Table], key: str, recipe: str) -> Part:
        files = {name: self._write_file(name, table) for name, table in tables.items()}
        return Part(files, sum(map(len, tables.values())), key, recipe)

    def _write_file(self, name: str, table: pa.Table) -> str:
        path = f"tables/{name}/{uuid4().hex}.parquet"
        with durable.replacing(self.root / path) as draft, draft.open("wb") as file:
            pq.write_table(table, file, compression="zstd")
        return path

    def _whole(self, contents: Contents) -> Contents:
        is_there = Listing(self.root).has
        return Contents(
            {i: p for i, p in contents.parts.items() if all(map(is_there, p.files.values()))},
            {file: pack for file, pack in contents.packs.items() if is_there(file)},
        )


@lru_cache(maxsize=2)
def _parsed(path: Path, text: bytes) -> Contents:
    """A command reads the manifest many times, and after a year that holds a megabyte."""
    try:
        manifest = json.loads(text)
        written_as = manifest["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not earmark's.") from None
    if written_as not in _READABLE:
        raise InputError(
            f"{path.parent} is in format {written_as}, and this earmark reads format {FORMAT}. "
            "Upgrade earmark to open it."
        )
    return Contents(
        {part_id: Part(**part) for part_id, part in manifest["parts"].items()},
        {file: Pack(**pack) for file, pack in manifest.get("packs", {}).items()},
    )
