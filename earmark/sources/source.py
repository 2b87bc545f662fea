"""The interface for a source: a site that can be searched, and the items that it offers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from earmark.errors import AccessError
from earmark.workspace.crawl_settings import FetchSettings

_MAX_RESULTS = 20_000  # Costs nothing: result pages are requested lazily.


class BadAddress(Exception):
    """A link to something other than a single item, such as a playlist."""


@dataclass(frozen=True)
class Item:
    """One video, track or file at a source."""

    source: str
    id: str  # Opaque: it may start with "-", and letter case matters.
    url: str


@dataclass(frozen=True)
class SearchResult:
    item: Item
    title: str | None
    uploader: str | None
    licence: str | None
    duration_s: float | None
    reject_reason: str | None  # Why it cannot be used, such as being a playlist or a live stream.


@dataclass(frozen=True)
class Media:
    """Where an item's audio is, and what its source says of it now."""

    url: str
    duration_s: float | None
    licence: str | None


GetJson = Callable[[str, Mapping[str, object]], dict[str, Any]]
"""Asks an API for a path with a query string."""


@dataclass(frozen=True)
class Api:
    """A site's own API, for one that yt-dlp cannot search."""

    search: Callable[[GetJson, str], Iterator[SearchResult]]
    media: Callable[[GetJson, Item], Media]
    setting: str  # The secret in [fetch] that it needs.
    advice: str  # For a user who has not set that.
    headers: Callable[[str], dict[str, str]]  # From its value. Only the API gets `Authorization`.

    def headers_from(self, settings: FetchSettings) -> dict[str, str]:
        if not (secret := getattr(settings, self.setting)):
            raise AccessError(f"fetch.{self.setting} is not set in earmark.toml. {self.advice}")
        return self.headers(secret.get_secret_value())


@dataclass(frozen=True)
class Source:
    name: str
    search: str  # An API's address, or yt-dlp's search URL, with {query} or {form}, and {depth}.
    video_extractor: str | None  # yt-dlp's key for one item. Others are playlists or channels.
    per_hour: float  # The default rate limit, in items.
    domains: Sequence[str] = ()  # Imported links to these domains and subdomains belong here.
    item_at: Callable[[str], Item] | None = None  # Parses a link. By default it is its own id.
    extractors: Sequence[type] = ()  # Extra yt-dlp extractors, if it has none for the site.
    holds_only_audio: bool = False  # Then "sound" in a query only loses results.
    states_licences: bool = False  # In its search results.
    max_parallel: int | None = None  # Requests at once, if the site limits them.
    api: Api | None = None  # Used in place of yt-dlp's search and extractors.

    def search_url(self, query: str) -> str:
        return self.search.format(query=query, form=urlencode({"q": query}), depth=_MAX_RESULTS)

    def owns_host(self, host: str) -> bool:
        return any(f".{host.lower()}".endswith(f".{domain}") for domain in self.domains)
