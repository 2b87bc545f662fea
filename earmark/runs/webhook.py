"""Posting JSON to a URL from a thread, so that a slow server holds nothing up."""

import logging
import threading
from queue import SimpleQueue
from typing import Self

import httpx

from earmark.errors import InputError
from earmark.progress import pluralise

log = logging.getLogger(__name__)

MOST_WAITING = 1000
TIMEOUT_S = 10
CLOSING_S = 5  # How long the end of listening waits for posts.


class Webhook:
    """Posts in order. Messages never show the URL, whose path is often the only secret."""

    def __init__(self, url: str) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            self._url = httpx.URL()
        if self._url.scheme not in ("http", "https") or not self._url.host:
            raise InputError("--webhook should be a URL that starts with http:// or https://.")
        self._waiting: SimpleQueue[str | None] = SimpleQueue()
        self._n_given = self._n_posted = 0
        self._is_full = self._is_closed = False
        self._thread = threading.Thread(target=self._post_all, name="webhook", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join(CLOSING_S)
        self._is_closed = True
        if n_lost := self._n_given - self._n_posted:
            log.warning("The webhook did not take %s.", pluralise(n_lost, "line[s]"))

    def post(self, json: str) -> None:
        self._n_given += 1
        was_full, self._is_full = self._is_full, self._waiting.qsize() >= MOST_WAITING
        if not self._is_full:
            self._waiting.put(json)
        elif not was_full:
            log.warning("The webhook is %d lines behind, so new ones are left out.", MOST_WAITING)

    def _post_all(self) -> None:
        fault, headers = None, {"Content-Type": "application/json"}
        transport = httpx.HTTPTransport(retries=2)  # Only of connecting, so nothing comes twice.
        with httpx.Client(transport=transport, headers=headers, timeout=TIMEOUT_S) as client:
            for json in iter(self._waiting.get, None):
                earlier, fault = fault, self._fault_in_posting(client, json)
                if self._is_closed:
                    return
                self._n_posted += not fault
                if fault != earlier:
                    log.warning("The webhook %s.", fault or "works again")

    def _fault_in_posting(self, client: httpx.Client, json: str) -> str | None:
        try:
            with client.stream("POST", self._url, content=json) as response:
                return None if response.is_success else f"answers {response.status_code}"
        except httpx.TimeoutException:
            return f"does not answer within {TIMEOUT_S} s"
        except (httpx.HTTPError, UnicodeError):
            return "cannot be reached"
