"""Search and download with yt-dlp. Its errors are classified, and raised as `Failure`."""

import io
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from yt_dlp import YoutubeDL
from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError
from yt_dlp.utils import DownloadError, ExtractorError, determine_ext
from yt_dlp.version import __version__

from earmark.errors import AccessError, as_user_error
from earmark.redaction import redact
from earmark.sources.credentials import Credentials
from earmark.sources.failures import TOO_LARGE, TOO_LONG, Failure, classify, remedy_for
from earmark.sources.sandbox_extractors import EXTRACTORS
from earmark.sources.source import Api, Item, SearchResult, Source
from earmark.sources.urls import SOURCES
from earmark.workspace.crawl_settings import FetchSettings

_LIVE = ("is_live", "is_upcoming", "post_live")
_SEARCH_OPERATORS = re.compile(r'[-+!~*?^:"\\/|&()\[\]{}]')
_DISK_ERROR = re.compile(r"unable to (?:open for|write|rename).*\[Errno (\d+)\]", re.IGNORECASE)
# The original track: not a dubbed one, nor one with compressed dynamics. Where audio comes only
# with a picture, the smallest of at least 360 lines, since smaller ones have poor audio too.
_FORMAT = "ba[format_id!*=drc]/ba/b"
_FORMAT_SORT = ["lang", "+res:360"]


@dataclass(frozen=True)
class DownloadedFile:
    path: Path
    expected_s: float | None
    licence: str | None


class YtDlpClient:
    """A configured `YoutubeDL`. It is not thread-safe, so each thread needs its own."""

    def __init__(self, settings: FetchSettings, credentials: Credentials, cache: Path) -> None:
        self._settings, self._credentials = settings, credentials
        self._deadline = 0.0
        self._log = _SilentLogger()
        self._ydl = YoutubeDL(
            {
                "format": _FORMAT,
                "format_sort": _FORMAT_SORT,
                "extract_flat": "in_playlist",
                "noplaylist": True,
                "playlistend": 1,
                # Not ffmpeg, which would ignore the timeout and the size and time limits.
                "external_downloader": "native",
                # A missing fragment or a resumed download would shift the labels' times.
                "skip_unavailable_fragments": False,
                "continuedl": False,
                "extractor_retries": 0,
                "socket_timeout": settings.timeout_s,
                "progress_hooks": [self._enforce_limits],
                "updatetime": False,
                "proxy": credentials.proxy,
                # A copy, because yt-dlp would write over the user's file from every thread.
                "cookiefile": io.StringIO(credentials.cookie_file),
                "cachedir": str(cache / "yt-dlp"),
                "logger": self._log,
                "quiet": True,
                "noprogress": True,
                "progress_delta": 3600,  # Otherwise it formats an unused log line for every block.
                "color": "never",
            },
            auto_init=False,
        )
        for extractor in chain(EXTRACTORS, *(source.extractors for source in SOURCES.values())):
            self._ydl.add_info_extractor(extractor())
        self._ydl.add_default_info_extractors()
        if not credentials.proxy:  # A proxy from the environment could not reach a sandbox.
            exempt = self._ydl.proxies.get("no")
            self._ydl.proxies["no"] = ",".join(filter(None, [exempt, "localhost", "127.0.0.1"]))

    def close(self) -> None:
        self._ydl.close()

    @property
    def remedies(self) -> dict[str, str]:
        """For each remedy that yt-dlp's warnings have called for, the first such warning."""
        return {fix: self._redact(warning) for fix, warning in self._log.causes.items()}

    def abort(self) -> None:
        """End the download in progress, from another thread."""
        self._deadline = 0.0

    def search(self, source: Source, query: str) -> Iterator[SearchResult]:
        """Yield results in rank order. Each page is requested only when iteration reaches it."""
        if source.api:
            yield from self._search_api(source, source.api, query)
            return
        arguments = self._settings.parsed_extractor_args
        # Without this, a page of results that arrives incomplete looks like the end of the search.
        arguments.setdefault("youtube", {})["raise_incomplete_data"] = ["true"]
        self._ydl.params["extractor_args"] = arguments
        with self._classify_errors():
            found = self._ydl.extract_info(source.search_url(query), download=False, process=False)
            for entry in found["entries"]:
                yield _search_result(source, entry)

    def _search_api(self, source: Source, api: Api, query: str) -> Iterator[SearchResult]:
        """A label is only words: "-" would exclude one, and "OR" in capitals is an operator."""
        words = " ".join(_SEARCH_OPERATORS.sub(" ", query).lower().split())
        with self._classify_errors():
            for hit in api.search(partial(self._get_json, source, api), words) if words else ():
                title, uploader = map(_valid_unicode, (hit.title, hit.uploader))
                yield replace(hit, title=title, uploader=uploader)

    def _get_json(
        self, source: Source, api: Api, path: str, form: Mapping[str, object]
    ) -> dict[str, Any]:
        """A secret that is missing or refused is a block: it is no fault of an item's."""
        try:
            headers = api.headers_from(self._settings)
            with self._ydl.urlopen(
                Request(source.search + path, None, headers, query=form)
            ) as body:
                return dict(json.load(body))
        except AccessError as error:
            raise Failure("blocked", str(error)) from None
        except HTTPError as error:
            error.close()
            if error.status in (401, 403):
                reason = f"HTTP Error {error.status}. Check fetch.{api.setting}. {api.advice}"
                raise Failure("blocked", reason) from None
            raise

    def download(self, item: Item, stem: Path) -> DownloadedFile:
        """Download the whole audio to `stem` plus an extension, unless that file exists."""
        info = self._extract(item)
        _require_one_recording(info)
        if (info.get("duration") or 0) > self._settings.max_s:
            raise Failure("rejected", TOO_LONG, final=True)
        if info["format_id"].endswith("_preview"):  # SoundCloud's 30 s of a track that is for sale.
            raise Failure("restricted", "only a preview is offered")

        path = stem.with_name(f"{stem.name}.{re.sub('[^a-z0-9]', '', info['ext'].lower())[:8]}")
        if not path.exists():
            self._transfer(info, path)
        return DownloadedFile(path, info.get("duration"), info.get("license"))

    def probe(self, item: Item) -> None:
        """Ask for an item's page and the first 10 kB of its audio, and keep nothing."""
        info = self._extract(item)
        _require_one_recording(info)
        self._ydl.params["test"] = True
        try:
            with TemporaryDirectory(prefix="earmark-") as folder:
                self._transfer(info, Path(folder, "probe"))
        finally:
            self._ydl.params["test"] = False

    def _extract(self, item: Item) -> dict[str, Any]:
        self._deadline = time.monotonic() + self._settings.deadline_s
        self._ydl.params["extractor_args"] = self._settings.parsed_extractor_args
        source = SOURCES.get(item.source)
        with self._classify_errors():
            if not (source and (api := source.api)):
                return dict(self._ydl.extract_info(item.url, download=False))
            media = api.media(partial(self._get_json, source, api), item)
        headers = api.headers_from(self._settings)
        return {
            "id": item.id,
            "format_id": "api",
            "url": media.url,
            "protocol": "https",
            "ext": determine_ext(media.url),
            "duration": media.duration_s,
            "license": media.licence,
            "http_headers": {name: headers[name] for name in headers.keys() - {"Authorization"}},
        }

    def _transfer(self, info: dict[str, Any], path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self._classify_errors():
                self._ydl.dl(str(path), info)
        except Failure as failure:
            # The page has just answered, so a 404 or 401 on its media means that the link expired.
            if failure.outcome in ("gone", "restricted") and "HTTP Error" in failure.reason:
                raise Failure("transient", failure.reason, in_audio=True) from None
            failure.in_audio = True
            raise
        finally:
            for leftover in path.parent.glob(f"{path.name}.*"):
                leftover.unlink()
        if not path.exists():
            raise Failure("transient", "nothing arrived", in_audio=True)

    def _enforce_limits(self, progress: dict[str, Any]) -> None:
        if progress["status"] != "downloading":
            return
        size = max(progress.get("total_bytes") or 0, progress.get("downloaded_bytes") or 0)
        if size > self._settings.max_mb * 1e6:
            raise Failure("rejected", TOO_LARGE, final=True)
        if time.monotonic() > self._deadline:
            raise Failure("transient", "took longer than fetch.deadline_s")

    @contextmanager
    def _classify_errors(self) -> Iterator[None]:
        self._log.warnings.clear()
        try:
            yield
        except Failure:
            raise
        except Exception as error:  # An extractor that meets an odd page can raise anything.
            if as_user_error(error):
                raise
            # A local disk error must not be recorded as a failure of the item.
            if disk_error := _DISK_ERROR.search(str(error)):
                raise OSError(
                    int(disk_error[1]), os.strerror(int(disk_error[1])), "recordings/"
                ) from None
            failure = classify(_error_message(error), self._log.warnings)
            raise Failure(failure.outcome, self._redact(failure.reason)) from None

    def _redact(self, text: str) -> str:
        return self._credentials.redact(redact(text))


class _SilentLogger:
    """Collects warnings and prints nothing: yt-dlp raises its errors, and may log secrets."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.causes: dict[str, str] = {}  # Never cleared: yt-dlp gives most warnings only once.

    def debug(self, message: str) -> None: ...
    def error(self, message: str) -> None: ...

    def warning(self, message: str) -> None:
        self.warnings.append(str(message))
        if remedy := remedy_for(str(message)):
            self.causes.setdefault(remedy, " ".join(str(message).split()))


def _error_message(error: Exception) -> str:
    """The message without the item's name, which could hold words such as "private video"."""
    cause = error.exc_info[1] if isinstance(error, DownloadError) and error.exc_info else error
    return str(cause.orig_msg if isinstance(cause, ExtractorError) else error)


def _search_result(source: Source, entry: dict[str, Any]) -> SearchResult:
    url = entry.get("webpage_url") or entry["url"]
    item = Item(
        source.name, str(entry.get("id") or url), url
    )  # YouTube's result groups have no id.
    is_video = entry.get("ie_key") == source.video_extractor
    return SearchResult(
        item,
        _valid_unicode(entry.get("title")),
        _valid_unicode(entry.get("uploader") or entry.get("channel")),
        entry.get("license"),
        entry.get("duration"),
        _reject_reason(entry) if is_video else "a playlist or channel",
    )


def _reject_reason(info: dict[str, Any]) -> str | None:
    if "entries" in info:
        return "a playlist or channel"
    return "a live stream" if info.get("live_status") in _LIVE else None


def _require_one_recording(info: dict[str, Any]) -> None:
    if reason := _reject_reason(info):
        raise Failure("rejected", reason, final=info.get("live_status") not in _LIVE)


def _valid_unicode(value: str | None) -> str | None:
    """Replace lone surrogates, from titles cut in mid-emoji, which Parquet cannot store."""
    return value and value.encode(errors="replace").decode()


def yt_dlp_release() -> tuple[str, date]:
    """The installed yt-dlp's version, and the release date that it encodes."""
    year, month, day = map(int, __version__.split(".")[:3])
    return __version__, date(year, month, day)


def javascript_runtime() -> str | None:
    """The name and version of the JavaScript runtime that yt-dlp would use, if it has one."""
    with YoutubeDL({"quiet": True}, auto_init=False) as ydl:
        found = [runtime.info for runtime in ydl._js_runtimes.values() if runtime]
    return next((f"{info.name} {info.version}" for info in found if info and info.supported), None)
