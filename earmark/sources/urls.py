"""Resolve a source's name to a `Source`, and a URL or video id to an `Item`."""

import re
from importlib import import_module
from ipaddress import ip_address
from urllib.parse import urlsplit

from earmark.errors import InputError, did_you_mean
from earmark.sources import sites
from earmark.sources.sites.youtube import VIDEO_ID, youtube_item
from earmark.sources.source import Item, Source

SOURCES: dict[str, Source] = {
    name: import_module(f"{sites.__name__}.{name}").SOURCE for name in sites.names()
}
OTHER_HOSTS_PER_HOUR = 3600
_SANDBOX_PATH = re.compile(r"/sandbox/watch/([\w-]+)")


def source_named(name: str) -> Source:
    """The site in `sites/` with this name or, if the name is a URL, the sandbox served there."""
    if re.fullmatch(r"https?://[\w.:\[\]-]+/?", name) and has_valid_host(name):
        search = f"{name.rstrip('/')}/sandbox/search?{{form}}"
        return Source("sandbox", search, "Sandbox", OTHER_HOSTS_PER_HOUR, states_licences=True)
    if name.lower() not in SOURCES:
        choices = f" Choose {', '.join(SOURCES)}, or the URL that `earmark sandbox` prints."
        raise InputError(f'No source "{name}".{did_you_mean(name, SOURCES) or choices}')
    return SOURCES[name.lower()]


def is_searchable(source: str) -> bool:
    """Whether an item's source is a site that can be crawled, and not just a link's host."""
    return source == "sandbox" or source in SOURCES


def item_at(address: str) -> Item | None:
    """The item that a URL or a YouTube id refers to, or None if the text is neither."""
    if re.fullmatch(VIDEO_ID, address):
        return youtube_item(address)
    host, slash, _ = (bare := address.removeprefix("//")).partition("/")
    if slash and _source_for_host(host):
        address = f"https://{bare}"
    try:
        url = urlsplit(address)
    except ValueError:
        return None
    if url.scheme not in ("http", "https") or not url.hostname:
        return None
    if source := _source_for_host(url.hostname):
        return source.item_at(address) if source.item_at else Item(source.name, address, address)
    if watched := _SANDBOX_PATH.fullmatch(url.path):
        return Item("sandbox", watched[1], address)
    return Item(url.hostname, address, address)


def has_valid_host(url: str) -> bool:
    """Whether the URL has a host name, and either no port or a valid one."""
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _source_for_host(host: str) -> Source | None:
    return next((source for source in SOURCES.values() if source.owns_host(host)), None)
