"""`earmark gc`: deleting files that can be recomputed or were never finished.

It works on a full disk. Outside the cache, a file is deleted only if its name matches one of
earmark's patterns, so a user's own files in the workspace are safe.
"""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from earmark import sql
from earmark.errors import BusyError
from earmark.orchestration import history
from earmark.runs import answers, saved_model
from earmark.workspace import WorkspaceDir, clock, database, filesystem, locks
from earmark.workspace.disk import files_under
from earmark.workspace.keys import key_of, safe_file_name
from earmark.workspace.schemas.datasets import FetchAttempt

_HASHED_NAME = r"(?:[a-z0-9-]+-)?[0-9a-f]{20}"  # The names that `file_name` returns.
_DOWNLOAD = re.compile(rf"({_HASHED_NAME})\.[a-z0-9]*")
_PARTIAL_DOWNLOAD = re.compile(rf"{_HASHED_NAME}\.[a-z0-9]*\.(part|ytdl).*")
_RUN_TEMP_FILE = re.compile(rf"({saved_model.ENCODER}/)?\w+{re.escape(filesystem.TMP_SUFFIX)}")


class GarbageCollector:
    """One pass over a workspace. It counts the files and bytes of each kind that it frees."""

    def __init__(self, workspace: WorkspaceDir, dry_run: bool = False) -> None:
        self._workspace, self._dry_run = workspace, dry_run
        self.files: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self.notes: list[str] = []
        self._links_freed: Counter[int] = Counter()  # By inode: links that a dry run would delete.
        self._user_files = {
            workspace.root / path for path in self._query_column("local_files", "path")
        }

    def collect(self, downloads: bool = False) -> None:
        workspace = self._workspace
        try:
            workspace.store.sweep(lambda path: self._free("old table files", [path]))
        except BusyError:
            self.notes.append("Old table files were kept, because a query is reading.")
        with ExitStack() as stack:
            try:
                # Jobs hold this lock. An unlisted file may be one that a job is about to commit.
                stack.enter_context(locks.exclusive(workspace.locks / "cache", if_busy="busy"))
            except BusyError:
                self.notes.append("A job is running, so all else was kept. Run this again later.")
                return
            self._free("cache", self._cache_files())
            self._free("partial downloads", self._recordings(_PARTIAL_DOWNLOAD))
            attempts = files_under(workspace.locks / "attempts")
            self._free("dead jobs' locks", (lock for lock in attempts if not locks.is_held(lock)))
            if workspace.store.missing_files():
                self.notes.append("Table files are missing, so runs and downloads were all kept.")
                return
            self.free_unlisted_runs()
            if workspace.answers.exists():
                with workspace.lock(answers.LOCK):
                    self._free("audio of answers taken back", answers.unused_audio(workspace))
            if downloads:
                self._free_unused_downloads()

    def free_unlisted_runs(self) -> None:
        """Call this only while no job runs."""
        listed = {
            self._workspace.root / folder for folder in self._query_column("run_folders", "folder")
        }
        for folder in self._workspace.runs.glob("*/"):
            if re.fullmatch(_HASHED_NAME, folder.name) and not folder.is_symlink():
                self._free_run(folder, () if folder in listed else saved_model.FILES)

    def _free_run(self, folder: Path, names: Container[str]) -> None:
        for file in files_under(folder):
            name = str(file.relative_to(folder))
            is_source = bool(names) and name.startswith(f"{saved_model.SOURCE}/")
            if name in names or is_source or _RUN_TEMP_FILE.fullmatch(name):
                self._free("unlisted runs", [file])
        packages = sorted((folder / saved_model.SOURCE).glob("**/"), reverse=True)
        for emptied in () if self._dry_run else (*packages, folder / saved_model.ENCODER, folder):
            with suppress(OSError):  # The folder is not empty.
                emptied.rmdir()

    def _cache_files(self) -> Iterator[Path]:
        checkpoints = self._workspace.cache / "checkpoints"
        # A checkpoint's name starts with its run's. A study's run names are not known here, so
        # an unfinished study keeps every checkpoint.
        prefixes = tuple(
            safe_file_name(record.main_output[1])[:-20]
            if record.main_output and record.main_output[0] == "run"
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
        """Deletes the files before recording that in the ledger, which needs free space."""
        used = set(self._query_column("used_items", "item_id"))
        downloaded = database.rows(self._workspace, sql.query("completed_downloads"))
        # Match by file name, not by the ledger: the next fetch adopts a file that a killed job left
        # unrecorded. Only the name's hash counts, since its prefix differs between releases.
        keys = set(map(key_of, used))
        unused = [f for f in self._recordings(_DOWNLOAD) if f.stem.rpartition("-")[2] not in keys]
        self._free("unused downloads", unused)
        now, reason = clock.now(), "the downloaded file was deleted by `gc --downloads`"
        deleted = [
            FetchAttempt(
                *(row["item_id"], row["source"], row["attempt"] + 1, now.date(), now),
                outcome="transient",
                reason=reason,
                final=False,
            )
            for row in downloaded
            if row["item_id"] not in used and not (self._workspace.root / row["path"]).exists()
        ]
        if deleted and not self._dry_run:
            self._workspace.store.append("fetches", {"fetches": deleted})

    def _recordings(self, pattern: re.Pattern[str]) -> list[Path]:
        files = self._workspace.recordings.glob("[0-9a-f][0-9a-f]/*")
        return [file for file in files if pattern.fullmatch(file.name)]

    def _free(self, kind: str, files: Iterable[Path]) -> None:
        for file in files:
            if file not in self._user_files:
                self.files[kind] += 1
                with suppress(FileNotFoundError):
                    # Runs share an encoder's files as hard links, and the last one frees the space.
                    stat = file.lstat()
                    if stat.st_nlink - self._links_freed[stat.st_ino] == 1:
                        self.bytes[kind] += stat.st_size
                    if self._dry_run:
                        self._links_freed[stat.st_ino] += 1
                    else:
                        file.unlink()

    def _query_column(self, lookup: str, column: str) -> list[str]:
        values: list[str] = database.query(self._workspace, sql.query(lookup))[column].to_pylist()
        return values
