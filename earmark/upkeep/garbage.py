"""Freeing what can be made again, or was never finished. None of it needs free space.

Outside the cache, a file goes only if it has a name that earmark gives, so that whatever a user
keeps in the workspace stays.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from earmark import sql
from earmark.errors import BusyError
from earmark.runs import card
from earmark.upkeep import history
from earmark.workspace import Workspace, clock, database, durable, locks
from earmark.workspace.disk import files_under
from earmark.workspace.keys import file_name, key_of
from earmark.workspace.rows.sources import Fetch

_KEYED = r"(?:[a-z0-9-]+-)?[0-9a-f]{20}"  # What `file_name` gives.
_DOWNLOAD = re.compile(rf"({_KEYED})\.[a-z0-9]*")
_PARTIAL_DOWNLOAD = re.compile(rf"{_KEYED}\.[a-z0-9]*\.(part|ytdl).*")
_DRAFT_OF_A_RUN = re.compile(rf"({card.ENCODER}/)?\w+{re.escape(durable.UNFINISHED)}")


class Collection:
    """One pass over a workspace. It counts the files and bytes of each kind that it frees."""

    def __init__(self, workspace: Workspace, dry_run: bool = False) -> None:
        self._workspace, self._dry_run = workspace, dry_run
        self.files: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self.notes: list[str] = []
        self._links_gone: Counter[int] = Counter()  # By inode, those that a dry run left in place.
        self._users_files = {workspace.root / path for path in self._ask("users_files", "path")}

    def collect(self, downloads: bool = False) -> None:
        workspace = self._workspace
        try:
            workspace.store.sweep(lambda path: self._free("old table files", [path]))
        except BusyError:
            self.notes.append("Old table files were kept, because a query is reading.")
        with ExitStack() as stack:
            try:
                # Jobs hold this lock, and theirs may be a file that is just about to be committed.
                stack.enter_context(locks.exclusive(workspace.locks / "cache", if_busy="busy"))
            except BusyError:
                self.notes.append("A job is running, so all else was kept. Run this again later.")
                return
            self._free("cache", self._cache())
            self._free("partial downloads", self._recordings(_PARTIAL_DOWNLOAD))
            attempts = files_under(workspace.locks / "attempts")
            self._free("dead jobs' locks", (lock for lock in attempts if not locks.is_held(lock)))
            if workspace.store.missing_files():
                self.notes.append("Table files are missing, so runs and downloads were all kept.")
                return
            self.free_unlisted_runs()
            if downloads:
                self._free_unused_downloads()

    def free_unlisted_runs(self) -> None:
        """Call this only while no job runs."""
        listed = {self._workspace.root / folder for folder in self._ask("run_folders", "folder")}
        for folder in self._workspace.runs.glob("*/"):
            if re.fullmatch(_KEYED, folder.name) and not folder.is_symlink():
                self._free_run(folder, () if folder in listed else card.FILES)

    def _free_run(self, folder: Path, names: Container[str]) -> None:
        for file in files_under(folder):
            name = str(file.relative_to(folder))
            if name in names or _DRAFT_OF_A_RUN.fullmatch(name):
                self._free("unlisted runs", [file])
        for emptied in () if self._dry_run else (folder / card.ENCODER, folder):
            with suppress(OSError):  # Something in it stays.
                emptied.rmdir()

    def _cache(self) -> Iterator[Path]:
        checkpoints = self._workspace.cache / "checkpoints"
        # A checkpoint's name starts like its run's. A study names its own runs, so all may be its.
        prefixes = tuple(
            file_name(record.product[1])[:-20]
            if record.product and record.product[0] == "run"
            else ""
            for record in history.unfinished(self._workspace)
            if any(stage.name == "train" for stage in record.open_stages)
        )
        for file in files_under(self._workspace.cache):
            if file.parent == checkpoints and not file.suffix and file.name.startswith(prefixes):
                self.notes.append(f"Kept {file.name}, a checkpoint that `earmark retry` resumes.")
            else:
                yield file

    def _free_unused_downloads(self) -> None:
        """Files first and the ledger after, since only then is there sure to be room for it."""
        used = set(self._ask("used_items", "item_id"))
        arrived = database.rows(self._workspace, sql.lookup("arrived_items"))
        # By name and not by the ledger, because the next fetch adopts a file that a kill left.
        # The start of a name is only a hint, which differs between releases.
        keys = set(map(key_of, used))
        unused = [f for f in self._recordings(_DOWNLOAD) if f.stem.rpartition("-")[2] not in keys]
        self._free("unused downloads", unused)
        now, reason = clock.now(), "the downloaded file was deleted by `gc --downloads`"
        deleted = [
            Fetch(
                *(row["item_id"], row["source"], row["attempt"] + 1, now.date(), now),
                outcome="transient",
                reason=reason,
                final=False,
            )
            for row in arrived
            if row["item_id"] not in used and not (self._workspace.root / row["path"]).exists()
        ]
        if deleted and not self._dry_run:
            self._workspace.store.append("fetches", {"fetches": deleted})

    def _recordings(self, pattern: re.Pattern[str]) -> list[Path]:
        files = self._workspace.recordings.glob("[0-9a-f][0-9a-f]/*")
        return [file for file in files if pattern.fullmatch(file.name)]

    def _free(self, kind: str, files: Iterable[Path]) -> None:
        for file in files:
            if file not in self._users_files:
                self.files[kind] += 1
                with suppress(FileNotFoundError):
                    # Runs share an encoder's files, whose room is freed with the last link.
                    stat = file.lstat()
                    if stat.st_nlink - self._links_gone[stat.st_ino] == 1:
                        self.bytes[kind] += stat.st_size
                    if self._dry_run:
                        self._links_gone[stat.st_ino] += 1
                    else:
                        file.unlink()

    def _ask(self, lookup: str, column: str) -> list[str]:
        values: list[str] = database.query(self._workspace, sql.lookup(lookup))[column].to_pylist()
        return values
