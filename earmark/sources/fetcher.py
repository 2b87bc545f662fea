"""The one fetcher of a workspace: its searches and its parallel downloads."""

import queue
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace

from rich.filesize import decimal

from earmark.audio.decode import CutOff, NoAudioTrack, UnreadableAudio, require_ffmpeg
from earmark.audio.verify import Silent, verify
from earmark.errors import PassingError
from earmark.progress import Advance
from earmark.sources import ledger
from earmark.sources.access import Access
from earmark.sources.addresses import Item, Source
from earmark.sources.client import Client, Result
from earmark.sources.failures import UNEXPLAINED, Failure
from earmark.sources.gate import Gate
from earmark.sources.ledger import Due
from earmark.workspace import clock, durable
from earmark.workspace.jobs import Job
from earmark.workspace.keys import file_name
from earmark.workspace.tables import Fetch, Outcome

_BYTES_PER_S = 17_000  # YouTube's best Opus.
_TYPICAL_S = 240


def estimated_bytes(duration_s: float | None) -> float:
    return (duration_s or _TYPICAL_S) * _BYTES_PER_S


class Fetcher:
    def __init__(self, job: Job) -> None:
        self._job, self._settings = job, job.fresh.fetch
        self._access = Access.of(job.workspace, self._settings)
        self._clients: list[Client] = []
        self._idle: queue.SimpleQueue[Client] = queue.SimpleQueue()
        self._settled: set[str] = set()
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
        untried = (each for each in items if each[0].id not in self._settled)
        return ledger.due(self._job.workspace, untried, self._job.night, self._access.mark, again)

    def forecast(self, due: Sequence[Due], dataset: str) -> str:
        """What fetching these will take, at the pace that their sources allow."""
        size = decimal(int(sum(estimated_bytes(each.duration_s) for each in due)))
        hours = sum(self.gate.interval_s(each.item.source, each.item.url) for each in due) / 3600
        cost = f" (about {size}, in {hours:.1f} hours)" if hours >= 0.1 else ""
        return f"Fetching {len(due)} items of {dataset}{cost}"

    def search(self, source: Source, query: str, depth: int) -> list[Result]:
        reason = ""
        for _ in self._turns(source.name, source.search):
            try:
                with self._client() as client:
                    return client.search(source, query, depth)
            except Failure as failure:
                self.gate.report(source.name, failure)
                reason = failure.reason
        self.gate.raise_if_shut()
        raise PassingError(f'The search for "{query}" on {source.name} failed: {reason}')

    def fetch(self, shard: Sequence[Due], advance: Advance) -> None:
        """Try each item, and commit every attempt as it ends. A kill loses none that finished."""
        room = self._job.room()

        def fetch_one(due: Due) -> None:
            room.take(estimated_bytes(due.duration_s), "The next download")
            self._fetch(due)

        self.gate.reopen()
        with ThreadPoolExecutor(self._settings.workers, "fetch") as pool:
            fetches = [pool.submit(fetch_one, d) for d in shard if d.item.id not in self._settled]
            try:
                for fetch in as_completed(fetches):
                    fetch.result()
                    advance(1)
            except BaseException:
                self.gate.stop()
                for client in self._clients:
                    client.abort()
                raise

    def _fetch(self, due: Due) -> None:
        item, history, night = due.item, due.history, self._job.night
        for turn in self._turns(item.source, item.url):
            number = history.attempt + turn + 1
            attempt = Fetch(
                item.id,
                item.source,
                number,
                night,
                clock.now(),
                "ok",
                None,
                False,
                self._access.mark,
            )
            try:
                attempt, failure = self._download(item, attempt), None
            except Failure as raised:
                if self.gate.is_stopping:
                    return  # We cut it short ourselves, which says nothing about the item.
                failure = ledger.verdict(raised, history, night, self._settings.patience)
                attempt = replace(
                    attempt, outcome=failure.outcome, reason=failure.reason, final=failure.final
                )
            self.gate.report(item.source, failure)
            ledger.record(self._job.workspace, attempt)
            self._settled.add(item.id)
            if not failure or failure.final or failure.reason == UNEXPLAINED:
                return

    def _download(self, item: Item, attempt: Fetch) -> Fetch:
        """Download, decode and check. Only a file that passes is kept."""
        workspace, name = self._job.workspace, file_name(item.id)
        with self._client() as client:
            download = client.download(item, workspace.recordings / name[-2:] / name)
        try:
            sound = verify(download.path, download.expected_s)
        except UnreadableAudio as fault:
            download.path.unlink()
            # An HTML page in place of the audio may be a passing fault of a proxy.
            outcome: Outcome = "transient" if isinstance(fault, CutOff) else "rejected"
            final = isinstance(fault, Silent | NoAudioTrack)
            raise Failure(outcome, f"the download {fault}", final=final) from None
        durable.sync(download.path)
        durable.sync(download.path.parent)
        return replace(
            attempt,
            path=workspace.stored_path(download.path),
            bytes=download.path.stat().st_size,
            sha256=sound.sha256,
            duration_s=sound.duration_s,
            channel=sound.channel,
            licence=download.licence,
        )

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
