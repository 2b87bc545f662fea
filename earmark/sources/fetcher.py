"""Rate-limited searches and parallel downloads, with retries."""

import logging
import queue
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from rich.filesize import decimal

from earmark.audio.decode import (
    NoAudioTrackError,
    TruncatedAudioError,
    UnreadableAudioError,
)
from earmark.audio.ffmpeg_process import require_ffmpeg
from earmark.audio.verify import (
    AudioInfo,
    DecodingRows,
    SilentAudioError,
    TooLongError,
    verify_download,
)
from earmark.errors import TransientError
from earmark.orchestration.jobs import Job
from earmark.progress import ProgressCallback, pluralise
from earmark.sources import ledger
from earmark.sources.credentials import Credentials
from earmark.sources.failures import BARE_UNAVAILABLE, TOO_LONG, Failure
from earmark.sources.ledger import PendingDownload
from earmark.sources.outages import OutageDetector
from earmark.sources.rate_limiter import RateLimiter
from earmark.sources.source import Item, SearchResult, Source
from earmark.sources.urls import SOURCES
from earmark.workspace import clock, filesystem
from earmark.workspace.keys import safe_file_name
from earmark.workspace.schemas.datasets import FetchAttempt, FetchOutcome

if TYPE_CHECKING:
    from earmark.sources.client import DownloadedFile, YtDlpClient

log = logging.getLogger(__name__)

_BYTES_PER_S = 17_000  # The bit rate of YouTube's best Opus track.
_TYPICAL_DURATION_S = 240
_RESULTS_PER_SLOT = 100  # Five pages, which is about as many requests as one video takes.


def estimated_bytes(duration_s: float | None) -> float:
    """The expected size of a download. An unknown duration is taken to be typical."""
    return (duration_s or _TYPICAL_DURATION_S) * _BYTES_PER_S


def yt_dlp_version() -> str:
    from yt_dlp.version import __version__  # yt-dlp is slow to import.

    return str(__version__)


class Fetcher:
    def __init__(self, job: Job) -> None:
        self._job, self._settings = job, job.runtime_settings.fetch
        self._credentials = Credentials.load(job.workspace, self._settings)
        self._clients: list[YtDlpClient] = []
        self._idle: queue.SimpleQueue[YtDlpClient] = queue.SimpleQueue()
        self._attempted: set[str] = set()
        self._detectors: dict[str, OutageDetector] = {}  # By source.
        self._parallel = {
            source.name: threading.Semaphore(source.max_parallel)
            for source in SOURCES.values()
            if source.max_parallel
        }
        self._commit_lock = threading.Lock()
        self._is_interrupted = self._has_failures = False
        self._limiter = RateLimiter(self._settings.per_hour)

    @property
    def limiter(self) -> RateLimiter:
        return self._limiter

    @property
    def probably_lost(self) -> set[str]:
        """Items that failed for good, but are not yet recorded so. A crawl may replace them."""
        return {item for each in self._detectors.values() for item in each.probably_lost}

    def finish(self) -> None:
        """Record the failures that are still held. Raise `BlockedError` if a source blocked us."""
        self._record_held_failures()
        causes = {fix: said for each in self._clients for fix, said in each.remedies.items()}
        remedies = [f'yt-dlp warned: "{said}" {fix}' for fix, said in causes.items()]
        self._limiter.raise_if_tripped(remedies)
        for remedy in remedies if self._has_failures else ():
            log.warning("%s", remedy)

    def _record_held_failures(self) -> None:
        for detector in self._detectors.values():
            detector.finish()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold the workspace's fetcher lock, since a second process would break the rate limit."""
        require_ffmpeg()
        busy = "Another earmark is fetching in this workspace. When it ends, run `earmark retry`."
        with self._job.workspace.lock("fetcher", if_busy=busy):
            try:
                yield
                self._record_held_failures()
            finally:
                for client in self._clients:
                    client.close()

    def pending(
        self, items: Iterable[tuple[Item, float | None]], again: Collection[str] = ()
    ) -> list[PendingDownload]:
        """Which of these (item, duration in seconds) pairs this fetcher should still try."""
        if not (untried := [each for each in items if each[0].id not in self._attempted]):
            return []
        return ledger.pending_downloads(
            self._job.workspace, untried, self._job.night, self._credentials.digest, again
        )

    def describe(self, pending: Sequence[PendingDownload], dataset: str) -> str:
        """A progress title, with the estimated size and time if the fetch will be long."""
        size = decimal(int(sum(estimated_bytes(each.duration_s) for each in pending)))
        items = [each.item for each in pending]
        hours = sum(self._limiter.interval_s(item.source, item.url) for item in items) / 3600
        cost = f" (about {size}, in {hours:.1f} hours)" if hours >= 0.1 else ""
        return f"Fetching {pluralise(len(pending), 'item[s]')} of {dataset}{cost}"

    def search(self, source: Source, query: str) -> Iterator[tuple[int, SearchResult]]:
        """Yield (rank, result) lazily. A retry starts again from rank 1."""
        reason = ""
        for _ in self._attempts(source.name, source.search):
            try:
                with self._client(source.name) as client:
                    for rank, result in enumerate(client.search(source, query), start=1):
                        if rank == 1:
                            self._limiter.report(source.name, None)
                        yield rank, result
                        if rank % _RESULTS_PER_SLOT == 0:
                            self._limiter.acquire(source.name, source.search)
                return
            except Failure as failure:
                self._limiter.report(source.name, failure)
                reason = failure.reason
        raise TransientError(f'The search for "{query}" on {source.name} failed: {reason}')

    def fetch(self, shard: Sequence[PendingDownload], advance: ProgressCallback) -> None:
        """Download in parallel. Each download is committed as it ends, so a kill loses none."""
        budget = self._job.disk_budget()

        def fetch_one(pending: PendingDownload) -> None:
            if self._limiter.allows(pending.item.source):
                estimate = estimated_bytes(pending.duration_s)
                budget.reserve(estimate, "The next download")
                unused = estimate - self._fetch(pending)
                budget.bytes += unused

        self._limiter.resume()
        untried = [each for each in shard if each.item.id not in self._attempted]
        for item in (each.item for each in untried if each.item.source not in self._detectors):
            self._detectors[item.source] = OutageDetector(
                self._job, item, self._limiter, self._ask_again, self._record
            )
        # Unlike an executor's, this pool's threads do not keep the process from exiting.
        with ThreadPool(self._settings.workers) as pool, self._abort_on_interrupt():
            try:
                for _ in pool.imap_unordered(fetch_one, untried):
                    advance(1)
            except Exception:
                self._limiter.stop()
                pool.close()
                pool.join()  # Let the downloads in progress finish and be recorded.
                raise
        for detector in self._detectors.values():
            detector.check()

    @contextmanager
    def _abort_on_interrupt(self) -> Iterator[None]:
        """On Ctrl-C, wait for a commit in progress, but not for a stalled connection."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                self._is_interrupted = True
                self._limiter.stop()
                with self._commit_lock:
                    for client in self._clients:
                        client.abort()
            raise

    def _fetch(self, pending: PendingDownload) -> int:
        """Download one item, with retries. Returns the bytes stored."""
        item, history, night = pending.item, pending.history, self._job.night
        for retry in self._attempts(item.source, item.url):
            identity = (item.id, item.source, history.attempt + retry + 1, night, clock.now())
            attempt = FetchAttempt(
                *identity, "ok", None, final=False, access=self._credentials.digest
            )
            started_s = time.monotonic()
            try:
                attempt, verified = self._download(item, attempt)
            except Failure as raised:
                if self._handle_failure(pending, attempt, raised, retry):
                    continue
                break
            self._limiter.report(item.source, None)
            self._record(attempt, verified)
            self._attempted.add(item.id)
            self._detectors[item.source].report_success(item, started_s)
            return attempt.bytes or 0
        return 0

    def _handle_failure(
        self, pending: PendingDownload, attempt: FetchAttempt, failure: Failure, retry: int
    ) -> bool:
        """Record a failed attempt, or leave that to the outage detector. True to try again."""
        item, history = pending.item, pending.history
        escalated = ledger.escalate(failure, history, attempt.night, self._settings.patience)
        attempt, is_refusal = ledger.failed(attempt, escalated), failure.outcome == "blocked"
        self._attempted.add(item.id)
        self._has_failures = True
        if not is_refusal:
            self._limiter.report(item.source, escalated, expected=bool(history.failed_nights))
        is_last = retry + 1 == self._settings.attempts or failure.reason == BARE_UNAVAILABLE
        will_retry = not (is_last or is_refusal or escalated.final)
        if will_retry or failure.is_over_cap:
            self._record(attempt)
        else:
            self._detectors[item.source].report_failure(pending, attempt, failure)
        return will_retry

    def _record(self, attempt: FetchAttempt, verified: AudioInfo | None = None) -> None:
        with self._commit_lock:
            if not self._is_interrupted:  # An aborted download is not a failure of the item.
                path = attempt.path
                decoded = [self._decodings.row(path, verified)] if path else []
                ledger.record(self._job.workspace, attempt, decoded)

    def _ask_again(self, item: Item, in_full: bool) -> None:
        """A control request, with retries. Raises its last `Failure`."""
        failure = Failure("blocked", "not asked")
        for _ in self._attempts(item.source, item.url):
            try:
                self._request_control(item, in_full)
            except Failure as raised:
                failure = raised
            else:
                return self._limiter.report(item.source, None)
            if failure.outcome != "transient" or failure.reason == BARE_UNAVAILABLE:
                break
        raise failure

    def _request_control(self, item: Item, in_full: bool) -> None:
        try:
            if in_full:
                with TemporaryDirectory(prefix="earmark-") as folder:
                    self._download_verified(item, Path(folder, "control"))
            else:
                with self._client(item.source) as client:
                    client.probe(item)
        except Failure as failure:
            if not failure.is_over_cap:  # The cap may have been lowered since it was served.
                raise

    def _download_verified(self, item: Item, stem: Path) -> tuple["DownloadedFile", AudioInfo]:
        """Download, decode and verify. A file that fails verification is deleted."""
        with self._client(item.source) as client:
            download = client.download(item, stem)
        try:
            verified = verify_download(download.path, download.expected_s, self._settings.max_s)
        except UnreadableAudioError as error:
            download.path.unlink()
            if isinstance(error, TooLongError):  # A direct link states no length beforehand.
                raise Failure("rejected", TOO_LONG, final=True) from None
            # An HTML page in place of the audio may be a proxy's transient error, so is not final.
            outcome: FetchOutcome = (
                "transient" if isinstance(error, TruncatedAudioError) else "rejected"
            )
            final = isinstance(error, SilentAudioError | NoAudioTrackError)
            raise Failure(outcome, f"the download {error}", final=final, in_audio=True) from None
        return download, verified

    def _download(self, item: Item, attempt: FetchAttempt) -> tuple[FetchAttempt, AudioInfo]:
        """Store an item's audio in the workspace, and complete the attempt's row."""
        workspace, name = self._job.workspace, safe_file_name(item.id)
        download, verified = self._download_verified(item, workspace.recordings / name[-2:] / name)
        filesystem.fsync(download.path)
        filesystem.fsync(download.path.parent)
        arrived = replace(
            attempt,
            path=workspace.stored_path(download.path),
            bytes=download.path.stat().st_size,
            sha256=verified.sha256,
            duration_s=verified.duration_s,
            channel=verified.channel,
            licence=download.licence,
        )
        return arrived, verified

    @cached_property
    def _decodings(self) -> DecodingRows:
        return DecodingRows(self._job.workspace)

    def _attempts(self, source: str, url: str) -> Iterator[int]:
        """Yield 0, 1, ... for each attempt, after exponential backoff and the rate limit."""
        for retry in range(self._settings.attempts):
            backoff_s = self._settings.backoff_s * 2 ** (retry - 1) if retry else 0
            if not self._limiter.acquire(source, url, backoff_s):
                return
            yield retry

    @contextmanager
    def _client(self, source: str) -> Iterator["YtDlpClient"]:
        """Borrow an idle client, or make one, within the source's limit on requests at once."""
        try:
            client = self._idle.get_nowait()
        except queue.Empty:
            from earmark.sources.client import YtDlpClient  # yt-dlp is slow to import.

            client = YtDlpClient(self._settings, self._credentials, self._job.workspace.cache)
            self._clients.append(client)
        try:
            with self._parallel.get(source, nullcontext()):
                yield client
        finally:
            self._idle.put(client)
