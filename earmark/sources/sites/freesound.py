"""Freesound, through its API. It gives the high-quality previews, since originals need OAuth2."""

import re
from collections.abc import Iterator
from itertools import count
from urllib.parse import urlsplit

from earmark.sources.licences import standard_name
from earmark.sources.source import Api, GetJson, Item, Media, SearchResult, Source

_PAGE_SIZE = 150  # The largest.
_SHORT_LINK = re.compile(r"https?://(?:www\.)?freesound\.org/s/(\d+)/?")


def _item(number: int | str) -> Item:
    """Its short link does not change when the uploader's name does."""
    return Item("freesound", f"freesound-{number}", f"https://freesound.org/s/{number}/")


def _item_at(address: str) -> Item:
    """Any other link, such as one to a preview, is left to yt-dlp and needs no token."""
    if short := _SHORT_LINK.fullmatch(address):
        return _item(short[1])
    return Item(urlsplit(address).hostname or "", address, address)


def _search(get: GetJson, words: str) -> Iterator[SearchResult]:
    form = {"query": words, "page_size": _PAGE_SIZE, "fields": "id,name,username,license,duration"}
    for number in count(1):
        page = get("search/", form | {"page": number})
        for sound in page["results"]:
            licence = standard_name(sound["license"]) or sound["license"]
            credit = (sound["name"], sound["username"], licence)
            yield SearchResult(_item(sound["id"]), *credit, sound["duration"], None)
        if not page["next"]:
            return


def _media(get: GetJson, item: Item) -> Media:
    number = item.id.removeprefix("freesound-")
    sound = get(f"sounds/{number}/", {"fields": "previews,license,duration"})
    licence = standard_name(sound["license"]) or sound["license"]
    return Media(sound["previews"]["preview-hq-ogg"], sound["duration"], licence)


SOURCE = Source(
    "freesound",
    "https://freesound.org/apiv2/",
    video_extractor=None,
    api=Api(
        _search,
        _media,
        setting="freesound_token",
        advice="Get one at https://freesound.org/apiv2/apply.",
        headers=lambda token: {"Authorization": f"Token {token}"},
    ),
    per_hour=80,  # The API allows 2,000 requests a day, and each sound takes one.
    domains=["freesound.org"],
    item_at=_item_at,
    holds_only_audio=True,
    states_licences=True,
)
