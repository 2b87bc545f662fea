"""A per-source rate limiter, with a circuit breaker for a source that blocks or keeps failing."""

import threading
import time
from collections import Counter
from collections.abc import Iterable

from earmark.errors import BlockedError
from earmark.sources.failures import Failure
from earmark.sources.urls import OTHER_HOSTS_PER_HOUR, SOURCES, is_loopback

# This many transient failures in a row mean that the source or the network is down.
_MAX_CONSECUTIVE_FAILURES = 60


class RateLimiter:
    """Spaces requests evenly. `per_hour` overrides each source's own rate. Thread-safe."""

    def __init__(self, per_hour: float | None) -> None:
        self._per_hour = per_hour
        self._next_slot_s: dict[str, float] = {}
        self._consecutive_failures: Counter[str] = Counter()
        self._tripped: dict[str, str] = {}  # The reason, by source.
        self._is_stopping = False
        self._changed = threading.Condition()

    def interval_s(self, source: str, url: str) -> float:
        """The time between two requests to a source. Loopback is not limited."""
        if is_loopback(url):
            return 0
        default = SOURCES[source].per_hour if source in SOURCES else OTHER_HOSTS_PER_HOUR
        return 3600 / (self._per_hour or default)

    def reserve(self, source: str, url: str, now_s: float) -> float:
        """Reserve the next slot, and return the seconds until it. There are no bursts."""
        slot_s = max(now_s, self._next_slot_s.get(source, now_s))
        self._next_slot_s[source] = slot_s + self.interval_s(source, url)
        return slot_s - now_s

    def allows(self, source: str) -> bool:
        """Whether the source's circuit breaker has not tripped."""
        return source not in self._tripped

    def acquire(self, source: str, url: str, after_s: float = 0) -> bool:
        """Wait `after_s`, then for a slot. False if the breaker trips or `stop` is called."""

        def is_cancelled() -> bool:
            return self._is_stopping or not self.allows(source)

        with self._changed:
            if self._changed.wait_for(is_cancelled, after_s):
                return False
            return not self._changed.wait_for(
                is_cancelled, self.reserve(source, url, time.monotonic())
            )

    def report(self, source: str, failure: Failure | None, *, expected: bool = False) -> None:
        """Record a request's outcome, and trip the breaker on a block or a run of failures.

        A failure is `expected` if the item has failed before, and then does not count.
        """
        with self._changed:
            if failure and failure.outcome == "blocked":
                self.trip(source, f"is blocking us: {failure.reason}")
            elif failure and failure.outcome == "transient":
                self._consecutive_failures[source] += not expected
                if self._consecutive_failures[source] >= _MAX_CONSECUTIVE_FAILURES:
                    self.trip(source, f"fails every request: {failure.reason}")
            else:
                self._consecutive_failures[source] = 0

    def trip(self, source: str, cause: str) -> None:
        """Ask this source nothing more. `cause` follows its name in the error."""
        with self._changed:
            self._tripped.setdefault(source, f"{source} {cause}")
            self._changed.notify_all()

    @property
    def is_stopping(self) -> bool:
        return self._is_stopping

    def stop(self) -> None:
        """Make every waiting and later `acquire` return False."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()

    def resume(self) -> None:
        """Undo `stop`, for a task's retry. A tripped breaker stays tripped."""
        self._is_stopping = False

    def raise_if_tripped(self, remedies: Iterable[str] = ()) -> None:
        if self._tripped:
            last = "The rest is pending. Run `earmark retry` later."
            raise BlockedError("\n".join([*self._tripped.values(), *remedies, last]))
