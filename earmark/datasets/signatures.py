"""The signatures of an import's files. They are stored, so only a changed file is read again."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from earmark import sql
from earmark.progress import counted, progress
from earmark.workspace import Workspace, clock, database
from earmark.workspace.rows.datasets import Signature
from earmark.workspace.tables import from_arrow


def of_files(
    workspace: Workspace, paths: Sequence[str], channel: int | None
) -> tuple[dict[str, Signature], list[Signature]]:
    """Those of the files that are there, by path, and which of them are not stored yet."""
    if not paths:
        return {}, []
    from earmark.audio.signature import signature  # A list of URLs need not load the decoder.

    stats = {p: file.stat() for p in paths if os.access(file := workspace.root / p, os.R_OK)}
    stamps = {
        path: (stat.st_size, stat.st_mtime_ns) for path, stat in stats.items() if stat.st_size
    }
    stored = database.query(workspace, sql.lookup("signatures_of"), paths=list(stamps))
    known = {
        each.path: each
        for each in from_arrow(Signature, stored)
        if stamps[each.path] == (each.bytes, each.modified_ns) and each.channel == channel
    }

    def signed(path: str) -> Signature:
        digest, spectrum = signature(workspace.root / path, channel)
        return Signature(
            path,
            *stamps[path],
            channel,
            clock.now(),
            digest,
            None if spectrum is None else spectrum.tobytes(),
        )

    new = []
    if unread := [path for path in stamps if path not in known]:
        title = f"Reading {counted(len(unread), 'file[s]')}, to group and split them by their audio"
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            with progress(title, len(unread)) as advance:
                for each in pool.map(signed, unread):
                    new.append(each)
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    return known | {each.path: each for each in new}, new
