"""Searching and downloading with yt-dlp. Whatever goes wrong leaves here as a `Failure`."""

import io
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.utils import DownloadError, ExtractorError
from yt_dlp.version import __version__

from earmark.errors import explained
from earmark.redaction import redacted
from earmark.sources.access import Access
from earmark.sources.addresses import SOURCES
from earmark.sources.failures import Failure, classify
from earmark.sources.sandbox import EXTRACTORS
from earmark.sources.source import Item, Source
from earmark.workspace.settings import Fetch

YT_DLP_VERSION: str = __version__
_LIVE = ("is_live", "is_upcoming", "post_live")
_DISK_FAULT = re.compile(r"unable to (?:open for|write|rename).*\[Errno (\d+)\]", re.IGNORECASE)
# Without this, a page of results that arrives incomplete passes for the end of the search.
_WHOLE_PAGES = {"youtube": {"raise_incomplete_data": ["true"]}}


@dataclass(frozen=True)
class Result:
    item: Item
    title: str | None
    uploader: str | None
    licence: str | None
    duration_s: float | None
    unfit: str | None  # Why it is not one finished video.


@dataclass(frozen=True)
class Download:
    path: Path
    expected_s: float | None
    licence: str | None


class Client:
    """One per thread, as yt-dlp requires."""

    def __init__(self, settings: Fetch, access: Access, cache: Path) -> None:
        self._settings, self._access = settings, access
        self._deadline = 0.0
        self._log = _Log()
        self._ydl = YoutubeDL(
            {
                # The original track: not a dubbed one, nor one with compressed dynamics.
                "format": "ba[format_id!*=drc]/ba/b",
                "format_sort": ["lang"],
                "extract_flat": "in_playlist",
                "noplaylist": True,
                "playlistend": 1,
                # Not ffmpeg, which would heed neither the timeout nor the limits.
                "external_downloader": "native",
                # A piece that is missing or stitched from two tries would shift every label.
                "skip_unavailable_fragments": False,
                "continuedl": False,
                "extractor_retries": 0,
                "socket_timeout": settings.timeout_s,
                "progress_hooks": [self._enforce_limits],
                "updatetime": False,
                "proxy": access.proxy,
                # A copy, because yt-dlp would write over the user's file from every thread.
                "cookiefile": io.StringIO(access.cookie_file),
                "cachedir": str(cache / "yt-dlp"),
                "logger": self._log,
                "quiet": True,
                "noprogress": True,
                "progress_delta": 3600,  # Or it words a line for every block, and then drops it.
                "color": "never",
            },
            auto_init=False,
        )
        for extractor in chain(EXTRACTORS, *(source.extractors for source in SOURCES.values())):
            self._ydl.add_info_extractor(extractor())
        self._ydl.add_default_info_extractors()
        if not access.proxy:  # One from the environment could not reach a sandbox.
            exempt = self._ydl.proxies.get("no")
            self._ydl.proxies["no"] = ",".join(filter(None, [exempt, "localhost", "127.0.0.1"]))

    def close(self) -> None:
        self._ydl.close()

    def abort(self) -> None:
        """End the download in progress, from another thread."""
        self._deadline = 0.0

    def search(self, source: Source, query: str) -> Iterator[Result]:
        """The results by rank. A page of them is asked for only when it is reached."""
        self._ydl.params["extractor_args"] = _WHOLE_PAGES
        with self._classified():
            found = self._ydl.extract_info(source.search_for(query), download=False, process=False)
            for entry in found["entries"]:
                yield _result(source, entry)

    def download(self, item: Item, stem: Path) -> Download:
        """Fetch the whole audio to `stem` plus a suffix. A file already there is not fetched."""
        self._deadline = time.monotonic() + self._settings.deadline_s
        self._ydl.params["extractor_args"] = {}
        with self._classified():
            info = self._ydl.extract_info(item.url, download=False)
        if unfit := _unfit(info):
            raise Failure("rejected", unfit, final=info.get("live_status") not in _LIVE)
        if (info.get("duration") or 0) > self._settings.max_s:
            raise Failure("rejected", "longer than fetch.max_s", final=True)
        if info["format_id"].endswith("_preview"):  # SoundCloud's 30 s of a track that is for sale.
            raise Failure("restricted", "only a preview is offered")

        path = stem.with_name(f"{stem.name}.{re.sub('[^a-z0-9]', '', info['ext'].lower())[:8]}")
        if not path.exists():
            self._transfer(info, path)
        return Download(path, info.get("duration"), info.get("license"))

    def _transfer(self, info: dict[str, Any], path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self._classified():
                self._ydl.dl(str(path), info)
        except Failure as failure:
            # The page has just answered, so a 404 or 401 on its media is a link gone stale.
            if failure.outcome in ("gone", "restricted") and "HTTP Error" in failure.reason:
                raise Failure("transient", failure.reason) from None
            raise
        finally:
            for leftover in path.parent.glob(f"{path.name}.*"):
                leftover.unlink()
        if not path.exists():
            raise Failure("transient", "nothing arrived")

    def _enforce_limits(self, progress: dict[str, Any]) -> None:
        if progress["status"] != "downloading":
            return
        size = max(progress.get("total_bytes") or 0, progress.get("downloaded_bytes") or 0)
        if size > self._settings.max_mb * 1e6:
            raise Failure("rejected", "larger than fetch.max_mb", final=True)
        if time.monotonic() > self._deadline:
            raise Failure("transient", "took longer than fetch.deadline_s")

    @contextmanager
    def _classified(self) -> Iterator[None]:
        self._log.warnings.clear()
        try:
            yield
        except Failure:
            raise
        except Exception as error:  # An extractor that meets an odd page can raise anything.
            if explained(error):
                raise
            # Trouble with our own disk is no fault of the item.
            if ours := _DISK_FAULT.search(str(error)):
                raise OSError(int(ours[1]), os.strerror(int(ours[1])), "recordings/") from None
            failure = classify(_complaint(error), self._log.warnings)
            raise Failure(failure.outcome, self._access.redact(redacted(failure.reason))) from None


class _Log:
    """Shows nothing: yt-dlp raises its errors too, and its log could quote a secret."""

    def __init__(self) -> None:
        self.warnings: list[str] = []

    def debug(self, message: str) -> None: ...
    def error(self, message: str) -> None: ...

    def warning(self, message: str) -> None:
        self.warnings.append(str(message))


def _complaint(error: Exception) -> str:
    """Without the item's name, which for a file can be any words, such as "private video"."""
    cause = error.exc_info[1] if isinstance(error, DownloadError) and error.exc_info else error
    return str(cause.orig_msg if isinstance(cause, ExtractorError) else error)


def _result(source: Source, entry: dict[str, Any]) -> Result:
    url = entry.get("webpage_url") or entry["url"]
    item = Item(source.name, str(entry.get("id") or url), url)  # A shelf of results has no id.
    is_video = entry.get("ie_key") == source.video_extractor
    return Result(
        item,
        _text(entry.get("title")),
        _text(entry.get("uploader") or entry.get("channel")),
        entry.get("license"),
        entry.get("duration"),
        _unfit(entry) if is_video else "a playlist or channel",
    )


def _unfit(info: dict[str, Any]) -> str | None:
    if "entries" in info:
        return "a playlist or channel"
    return "a live stream" if info.get("live_status") in _LIVE else None


def _text(value: str | None) -> str | None:
    """Sites cut titles in the middle of an emoji, and Parquet takes only whole characters."""
    return value and value.encode(errors="replace").decode()
