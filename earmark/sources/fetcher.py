"""The one fetcher of a workspace: its searches and its parallel downloads."""

import queue
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from multiprocessing.pool import ThreadPool

from rich.filesize import decimal

from earmark.audio.decode import CutOff, NoAudioTrack, UnreadableAudio, require_ffmpeg
from earmark.audio.decodings import Decodings
from earmark.audio.verify import Silent, TooLong, Verified, verify_download
from earmark.errors import PassingError
from earmark.progress import Advance, counted
from earmark.sources import ledger
from earmark.sources.access import Access
from earmark.sources.client import Client, Result
from earmark.sources.failures import UNEXPLAINED, Failure
from earmark.sources.gate import Gate
from earmark.sources.ledger import Due
from earmark.sources.source import Item, Source
from earmark.workspace import clock, durable
from earmark.workspace.jobs import Job
from earmark.workspace.keys import file_name
from earmark.workspace.rows.sources import Fetch, Outcome

_BYTES_PER_S = 17_000  # YouTube's best Opus.
_TYPICAL_S = 240
_RESULTS_PER_TURN = 100  # Five pages, which is about as many requests as one video takes.


def estimated_bytes(duration_s: float | None) -> float:
    return (duration_s or _TYPICAL_S) * _BYTES_PER_S


class Fetcher:
    def __init__(self, job: Job) -> None:
        self._job, self._settings = job, job.fresh.fetch
        self._access = Access.of(job.workspace, self._settings)
        self._clients: list[Client] = []
        self._idle: queue.SimpleQueue[Client] = queue.SimpleQueue()
        self._settled: set[str] = set()
        self._committing = threading.Lock()
        self._is_abandoned = False
        self.gate = Gate(self._settings.per_hour)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Be the workspace's only fetcher, so that the pacing holds."""
        require_ffmpeg()
        busy = "Another earmark is fetching in this workspace. When it ends, run `earmark retry`."
        with self._job.workspace.lock("fetcher", if_busy=busy):
            try:
                yield
            finally:
                for client in self._clients:
                    client.close()

    def due(
        self, items: Iterable[tuple[Item, float | None]], again: Collection[str] = ()
    ) -> list[Due]:
        """Of these items and their durations, those that this fetcher should still try."""
        if not (untried := [each for each in items if each[0].id not in self._settled]):
            return []
        return ledger.due(self._job.workspace, untried, self._job.night, self._access.mark, again)

    def forecast(self, due: Sequence[Due], dataset: str) -> str:
        """What fetching these will take, at the pace that their sources allow."""
        size = decimal(int(sum(estimated_bytes(each.duration_s) for each in due)))
        hours = sum(self.gate.interval_s(each.item.source, each.item.url) for each in due) / 3600
        cost = f" (about {size}, in {hours:.1f} hours)" if hours >= 0.1 else ""
        return f"Fetching {counted(len(due), 'item[s]')} of {dataset}{cost}"

    def search(self, source: Source, query: str) -> Iterator[tuple[int, Result]]:
        """Ranks and results, for as long as they are read. After a failure they start over."""
        reason = ""
        for _ in self._turns(source.name, source.search):
            try:
                with self._client() as client:
                    for rank, result in enumerate(client.search(source, query), start=1):
                        if rank == 1:
                            self.gate.report(source.name, None)
                        yield rank, result
                        if rank % _RESULTS_PER_TURN == 0:
                            self.gate.admit(source.name, source.search)
                return
            except Failure as failure:
                self.gate.report(source.name, failure)
                reason = failure.reason
        self.gate.raise_if_shut()
        raise PassingError(f'The search for "{query}" on {source.name} failed: {reason}')

    def fetch(self, shard: Sequence[Due], advance: Advance) -> None:
        """Try each item, and commit every attempt as it ends. A kill loses none that finished."""
        room = self._job.room()

        def fetch_one(due: Due) -> None:
            if self.gate.is_open(due.item.source):
                guess = estimated_bytes(due.duration_s)
                room.take(guess, "The next download")
                unused = guess - self._fetch(due)
                room.bytes += unused

        self.gate.reopen()
        untried = [due for due in shard if due.item.id not in self._settled]
        # Unlike an executor's, this pool's threads do not keep the process from exiting.
        with ThreadPool(self._settings.workers) as pool, self._abandoned_on_interrupt():
            try:
                for _ in pool.imap_unordered(fetch_one, untried):
                    advance(1)
            except Exception:
                self.gate.stop()
                pool.close()
                pool.join()  # The downloads under way still count.
                raise

    @contextmanager
    def _abandoned_on_interrupt(self) -> Iterator[None]:
        """Ctrl-C waits for a commit in progress, and not for a connection that has stalled."""
        try:
            yield
        except BaseException as error:
            if not isinstance(error, Exception):
                self._is_abandoned = True
                self.gate.stop()
                with self._committing:
                    for client in self._clients:
                        client.abort()
            raise

    def _fetch(self, due: Due) -> int:
        """Try one item until it is settled for this run. Returns the bytes that it took."""
        item, history, night = due.item, due.history, self._job.night
        for turn in self._turns(item.source, item.url):
            which = (item.id, item.source, history.attempt + turn + 1, night, clock.now())
            attempt = Fetch(*which, "ok", None, final=False, access=self._access.mark)
            try:
                (attempt, sound), failure = self._download(item, attempt), None
            except Failure as raised:
                sound = None
                failure = ledger.verdict(raised, history, night, self._settings.patience)
                attempt = replace(
                    attempt, outcome=failure.outcome, reason=failure.reason, final=failure.final
                )
            self.gate.report(item.source, failure, expected=bool(history.failed_nights))
            with self._committing:
                if self._is_abandoned:
                    break  # We cut it short ourselves, which says nothing about the item.
                decoded = [self._decodings.row(attempt.path, sound)] if attempt.path else []
                ledger.record(self._job.workspace, attempt, decoded)
            self._settled.add(item.id)
            if not failure or failure.final or failure.reason == UNEXPLAINED:
                return attempt.bytes or 0
        return 0

    def _download(self, item: Item, attempt: Fetch) -> tuple[Fetch, Verified]:
        """Download, decode and check. Only a file that passes is kept."""
        workspace, name = self._job.workspace, file_name(item.id)
        with self._client() as client:
            download = client.download(item, workspace.recordings / name[-2:] / name)
        try:
            sound = verify_download(download.path, download.expected_s, self._settings.max_s)
        except UnreadableAudio as fault:
            download.path.unlink()
            if isinstance(fault, TooLong):  # A direct link states no length beforehand.
                raise Failure("rejected", "longer than fetch.max_s", final=True) from None
            # An HTML page in place of the audio may be a passing fault of a proxy.
            outcome: Outcome = "transient" if isinstance(fault, CutOff) else "rejected"
            final = isinstance(fault, Silent | NoAudioTrack)
            raise Failure(outcome, f"the download {fault}", final=final) from None
        durable.sync(download.path)
        durable.sync(download.path.parent)
        arrived = replace(
            attempt,
            path=workspace.stored_path(download.path),
            bytes=download.path.stat().st_size,
            sha256=sound.sha256,
            duration_s=sound.duration_s,
            channel=sound.channel,
            licence=download.licence,
        )
        return arrived, sound

    @cached_property
    def _decodings(self) -> Decodings:
        return Decodings(self._job.workspace)

    def _turns(self, source: str, url: str) -> Iterator[int]:
        """A turn at the gate for each try, with a wait that doubles between them."""
        for turn in range(self._settings.attempts):
            backoff_s = self._settings.backoff_s * 2 ** (turn - 1) if turn else 0
            if not self.gate.admit(source, url, backoff_s):
                return
            yield turn

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            client = self._idle.get_nowait()
        except queue.Empty:
            client = Client(self._settings, self._access, self._job.workspace.cache)
            self._clients.append(client)
        try:
            yield client
        finally:
            self._idle.put(client)
