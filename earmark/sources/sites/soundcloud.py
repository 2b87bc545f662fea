"""SoundCloud. Search results identify a track by a number that is not in its URL."""

import re

from earmark.sources.source import Item, Source


def link_with_id(url: str, item_id: str) -> str:
    """Add the track's number to its URL, so that importing the link gives the same item."""
    return f"{url}{'&' if '?' in url else '?'}track_id={item_id}" if item_id.isdecimal() else url


def _item_at(address: str) -> Item:
    if numbered := re.fullmatch(r"(.+)[?&]track_id=(\d+)", address):
        return Item("soundcloud", numbered[2], numbered[1])
    return Item("soundcloud", address, address)


SOURCE = Source(
    "soundcloud",
    "scsearch{depth}:{query}",
    "Soundcloud",
    per_hour=600,
    domains=["soundcloud.com"],
    item_at=_item_at,
    states_licences=True,
)
