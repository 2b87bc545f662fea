"""Every request passes the gate, which paces each source and shuts on one that refuses us."""

import threading
import time
from collections import Counter

from earmark.errors import BlockedError
from earmark.sources.addresses import OTHER_HOSTS_PER_HOUR, SOURCES, is_loopback
from earmark.sources.failures import Failure

# So many failures in a row are the source's or the network's, and not the items'.
_FAILURES_IN_A_ROW = 60


class Gate:
    def __init__(self, per_hour: float | None) -> None:
        self._per_hour = per_hour
        self._next_turn: dict[str, float] = {}
        self._streak: Counter[str] = Counter()
        self._shut: dict[str, str] = {}
        self._is_stopping = False
        self._changed = threading.Condition()

    def interval_s(self, source: str, url: str) -> float:
        if is_loopback(url):
            return 0
        usual = SOURCES[source].per_hour if source in SOURCES else OTHER_HOSTS_PER_HOUR
        return 3600 / (self._per_hour or usual)

    def book(self, source: str, url: str, now_s: float) -> float:
        """Take the source's next turn, and return the wait for it. Idle time earns no burst."""
        turn_s = max(now_s, self._next_turn.get(source, now_s))
        self._next_turn[source] = turn_s + self.interval_s(source, url)
        return turn_s - now_s

    def is_open(self, source: str) -> bool:
        return source not in self._shut

    def admit(self, source: str, url: str, after_s: float = 0) -> bool:
        """Wait for a turn. False when the source may no longer be asked."""

        def refused() -> bool:
            return self._is_stopping or not self.is_open(source)

        with self._changed:
            if self._changed.wait_for(refused, after_s):
                return False
            return not self._changed.wait_for(refused, self.book(source, url, time.monotonic()))

    def report(self, source: str, failure: Failure | None, *, expected: bool = False) -> None:
        """How a request ended. A failure is `expected` of an item that has failed before."""
        with self._changed:
            if failure and failure.outcome == "blocked":
                self._shut[source] = f"{source} is blocking us: {failure.reason}"
            elif failure and failure.outcome == "transient":
                self._streak[source] += not expected
                if self._streak[source] >= _FAILURES_IN_A_ROW:
                    self._shut[source] = f"{source} fails every request: {failure.reason}"
            else:
                self._streak[source] = 0
            self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()

    def reopen(self) -> None:
        """Undo `stop`, for a task's next try. A source that refused us stays shut."""
        self._is_stopping = False

    def raise_if_shut(self) -> None:
        if self._shut:
            raise BlockedError(
                "\n".join([*self._shut.values(), "The rest is pending. Run `earmark retry` later."])
            )
