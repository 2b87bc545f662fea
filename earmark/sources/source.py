"""What earmark needs to know of a site, and of the items that it offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

_DEEPEST = 20_000  # Pages of results are asked for only as they are read.


class BadAddress(Exception):
    """A link that leads to no single item."""


@dataclass(frozen=True)
class Item:
    source: str
    id: str  # Opaque: it may start with "-", and letter case matters.
    url: str


@dataclass(frozen=True)
class Source:
    name: str
    search: str  # What yt-dlp is given, with {query} or {form}, and {depth}.
    video_extractor: str  # A result from any other is a playlist or a channel.
    per_hour: float
    domains: Sequence[str] = ()  # A list's links to these, or below them, are this source's.
    item_at: Callable[[str], Item] | None = None  # Otherwise such a link is its own id.
    extractors: Sequence[type] = ()  # Where yt-dlp has none for the site.

    def search_for(self, query: str) -> str:
        return self.search.format(query=query, form=urlencode({"q": query}), depth=_DEEPEST)

    def serves(self, host: str) -> bool:
        return any(f".{host.lower()}".endswith(f".{domain}") for domain in self.domains)
