"""Tell a fault of the whole source from faults of its items, which are worded alike.

An item's failure is held back from the ledger until the source is seen to work: a later download
succeeds, or a control request does, which asks again for an item that was served before. If the
control fails too, the held failures are recorded as `blocked`, and their items stay pending.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import urljoin

from earmark import sql
from earmark.orchestration.jobs import Job
from earmark.sources import ledger
from earmark.sources.failures import Failure
from earmark.sources.ledger import PendingDownload
from earmark.sources.rate_limiter import RateLimiter
from earmark.sources.source import Item
from earmark.sources.urls import is_searchable
from earmark.workspace import database
from earmark.workspace.schemas.datasets import FetchAttempt

_SUSPECT_RUN = 5  # This many failed items in a row call for a control request.
_MAX_UNCHECKED_RUN = 500  # Where nothing was ever served, there is no control to stop at.
_MAX_NEW_REFUSALS = 3  # So many items with a first HTTP 429 mean a rate limit, control or not.
_CONTROLS = 3  # One may have been taken down since.


@dataclass(frozen=True)
class _HeldFailure:
    pending: PendingDownload
    attempt: FetchAttempt
    failure: Failure
    ended_s: float


class OutageDetector:
    """Decides what one source's failures mean, and records them. Thread-safe.

    `ask_again(item, in_full)` makes a control request, and raises `Failure` if it fails.
    """

    def __init__(
        self,
        job: Job,
        example: Item,
        limiter: RateLimiter,
        ask_again: Callable[[Item, bool], None],
        record: Callable[[FetchAttempt], None],
    ) -> None:
        self._job, self._limiter, self._ask_again, self._record = job, limiter, ask_again, record
        self._source, self._origin = example.source, urljoin(example.url, "/")
        self._patience = job.runtime_settings.fetch.patience
        self._held: list[_HeldFailure] = []
        self._served: list[Item] = []  # The latest first.
        self._new_refusals = 0
        self._lock = threading.Lock()

    @property
    def probably_lost(self) -> set[str]:
        """The items whose permanent failure is held, while they are too few to be suspect."""
        few = self._held if len(self._held) < _SUSPECT_RUN else []
        return {each.attempt.item_id for each in few if each.attempt.final}

    def report_success(self, item: Item, started_s: float) -> None:
        """A download proves that the failures before its start were their items' own."""
        with self._lock:
            self._served = [item, *self._served][:_CONTROLS]
            self._accept(before_s=started_s)

    def report_failure(
        self, pending: PendingDownload, attempt: FetchAttempt, failure: Failure
    ) -> None:
        """Hold an item's last attempt of this run."""
        with self._lock:
            self._held.append(_HeldFailure(pending, attempt, failure, time.monotonic()))
            is_refusal = failure.outcome == "blocked"
            self._new_refusals += is_refusal and not pending.history.bad_nights
            if self._new_refusals >= _MAX_NEW_REFUSALS:
                self._block()
            elif is_refusal or len(self._held) >= _SUSPECT_RUN:
                self._check()
            # With no control, the next item takes its place.
            if self._count_refusals() > 1 or len(self._held) >= _MAX_UNCHECKED_RUN:
                self._block()

    def check(self) -> None:
        """Decide on the held failures, if a control request can."""
        with self._lock:
            self._check()

    def finish(self) -> None:
        """Decide on the failures of a source that has never served anything."""
        with self._lock:
            self._check()
            if self._count_refusals() or len(self._held) >= _SUSPECT_RUN:
                is_dead = all(each.attempt.final for each in self._held)
                self._block_unless_closed(min(2, self._patience) if is_dead else self._patience)
            self._accept()

    def _check(self) -> None:
        if self._held and not self._limiter.allows(self._source):
            self._block()
        elif self._held and (controls := self._controls()):
            if self._serves_any(controls):
                self._accept()
            elif not self._limiter.is_stopping:
                self._block_unless_closed(self._patience)

    def _serves_any(self, controls: list[Item]) -> bool:
        # The first bytes would not show that bodies are cut off, or are not audio.
        in_full = any(each.failure.in_audio for each in self._held)
        for item in controls:
            try:
                self._ask_again(item, in_full)
            except Failure as failure:
                if failure.outcome == "blocked":
                    break
            else:
                return True
        return False

    def _controls(self) -> list[Item]:
        failing = {each.attempt.item_id for each in self._held}
        known = {item.id: item for item in [*self._served, *self._served_earlier]}
        return [item for item in known.values() if item.id not in failing][:_CONTROLS]

    @cached_property
    def _served_earlier(self) -> list[Item]:
        rows = database.rows(
            self._job.workspace,
            sql.query("control_items"),
            source=self._source,
            origin=self._origin,
            night=self._job.night,
        )
        return [Item(self._source, row["item_id"], row["url"]) for row in rows]

    def _count_refusals(self) -> int:
        return sum(each.failure.outcome == "blocked" for each in self._held)

    def _accept(self, before_s: float = math.inf) -> None:
        """Record failures as their items' own. A refusal of one item counts as transient."""
        for each in [each for each in self._held if each.ended_s <= before_s]:
            attempt = each.attempt
            if attempt.outcome == "blocked":
                own = Failure("transient", each.failure.reason)
                own = ledger.escalate(own, each.pending.history, attempt.night, self._patience)
                attempt = ledger.failed(attempt, own)
            self._record(attempt)
            self._held.remove(each)

    def _block_unless_closed(self, dates: int) -> None:
        """A host that has served nothing on so many dates has closed. A searchable site has not."""
        [row] = database.rows(
            self._job.workspace,
            sql.query("blocked_dates"),
            source=self._source,
            night=self._job.night,
        )
        if is_searchable(self._source) or row["dates"] + 1 < dates:
            self._block()
        for each in self._held:
            given_up = ledger.give_up(each.failure, row["dates"] + 1)
            self._record(
                each.attempt if each.attempt.final else ledger.failed(each.attempt, given_up)
            )
        self._held = []

    def _block(self) -> None:
        refusals = [each for each in self._held if each.failure.outcome == "blocked"]
        if refusals:
            cause = f"is blocking us: {refusals[-1].failure.reason}"
        else:
            sign = (
                "even an item that it served before fails"
                if self._controls()
                else "it has served no item"
            )
            cause = f"may be down, since {sign}: {self._held[-1].failure.reason}"
        self._limiter.trip(self._source, cause)
        for each in self._held:
            reason = each.failure.reason
            self._record(replace(each.attempt, outcome="blocked", reason=reason, final=False))
        self._held = []
