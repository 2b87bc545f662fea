"""The interface for a source: a site that can be searched, and the items that it offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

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
class Source:
    name: str
    search: str  # A template of yt-dlp's search URL, with {query} or {form}, and {depth}.
    video_extractor: str  # yt-dlp's key for one item. Other results are playlists or channels.
    per_hour: float  # The default rate limit, in items.
    domains: Sequence[str] = ()  # Imported links to these domains and subdomains belong here.
    item_at: Callable[[str], Item] | None = None  # Parses a link. By default it is its own id.
    extractors: Sequence[type] = ()  # Extra yt-dlp extractors, if it has none for the site.
    holds_only_audio: bool = False  # Then "sound" in a query only loses results.
    states_licences: bool = False  # In its search results.

    def search_url(self, query: str) -> str:
        return self.search.format(query=query, form=urlencode({"q": query}), depth=_MAX_RESULTS)

    def owns_host(self, host: str) -> bool:
        return any(f".{host.lower()}".endswith(f".{domain}") for domain in self.domains)
