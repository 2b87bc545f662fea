"""Wikimedia Commons, through the MediaWiki API. It gives each file as it was uploaded."""

import html
import re
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from earmark.sources.failures import Failure
from earmark.sources.licences import standard_name
from earmark.sources.source import Api, GetJson, Item, Media, SearchResult, Source

Json = dict[str, Any]

_FILE_INFO = {
    "action": "query",
    "format": "json",
    "formatversion": 2,
    "prop": "imageinfo",
    "iiprop": "url|size|mime|extmetadata",
    "iiextmetadatafilter": "Artist|Attribution|LicenseShortName|LicenseUrl",
}
_FILE_NAMESPACE = 6
_PAGE_SIZE = 50
_MAX_OFFSET = 10_000  # The search refuses to go further.
_PAGE_LINK = re.compile(r"https?://commons\.wikimedia\.org/w/index\.php\?curid=(\d+)")
# A dictionary's recording of the word "siren" is named LL-Q1860 (eng)-..., or En-us-siren.ogg.
_PRONUNCIATION = re.compile(r"LL-Q\d+|[A-Z][a-z]-\S")
_MARKUP = re.compile(r"<(\w+)[^>]*display: *none[^>]*>.*?</\1>|<[^>]*>", re.DOTALL)


def _item(page_id: int | str) -> Item:
    """A link by the page's id still holds after the file is renamed."""
    url = f"https://commons.wikimedia.org/w/index.php?curid={page_id}"
    return Item("commons", f"commons-{page_id}", url)


def _item_at(address: str) -> Item:
    """Any other link is left to yt-dlp."""
    if by_id := _PAGE_LINK.fullmatch(address):
        return _item(by_id[1])
    return Item(urlsplit(address).hostname or "", address, address)


def _search(get: GetJson, words: str) -> Iterator[SearchResult]:
    form = {
        "generator": "search",
        "gsrsearch": f"filetype:audio {words}",
        "gsrnamespace": _FILE_NAMESPACE,
        "gsrlimit": _PAGE_SIZE,
    }
    continuation: Json = {}
    while continuation.get("gsroffset", 0) < _MAX_OFFSET:
        answer = _ask(get, form | continuation)
        # Pages come in no order. One whose file info did not fit comes again in the next answer.
        pages = [page for page in answer.get("query", {}).get("pages", []) if "imageinfo" in page]
        for page in sorted(pages, key=lambda page: page["index"]):
            yield _result(page, words)
        if not (continuation := answer.get("continue", {})):
            return


def _result(page: Json, words: str) -> SearchResult:
    info, title, reject_reason = page["imageinfo"][0], page["title"].removeprefix("File:"), None
    if "midi" in info["mime"]:
        reject_reason = "a MIDI score"
    elif _is_pronunciation(title, words):
        reject_reason = "a word's pronunciation"
    # The uploader need not be the author, who may also have said how to be credited.
    author = _text(info, "Attribution") or _text(info, "Artist")
    item = _item(page["pageid"])
    return SearchResult(item, title, author, _licence(info), info.get("duration"), reject_reason)


def _is_pronunciation(title: str, words: str) -> bool:
    """The start of "Hi-hat open.ogg" is no language code, if "hi hat" was searched for."""
    if start := re.match(r"([a-z]{2})-([a-z]+)", title.lower()):
        searched_for = rf"\b{start[1]} ?{start[2].removesuffix('s')}s?\b"
        if re.search(searched_for, words):
            return False
    return bool(_PRONUNCIATION.match(title))


def _media(get: GetJson, item: Item) -> Media:
    [page] = _ask(get, {"pageids": item.id.removeprefix("commons-")})["query"]["pages"]
    if "imageinfo" not in page:
        raise Failure("gone", "the file has been deleted")
    info = page["imageinfo"][0]
    return Media(info["url"], info.get("duration"), _licence(info))


def _ask(get: GetJson, form: Mapping[str, object]) -> Json:
    """The API reports its errors with HTTP 200."""
    answer = get("api.php", {**_FILE_INFO, **form})
    if error := answer.get("error"):
        reason = f"{error['code']}: {error.get('info')}"
        raise Failure("blocked" if error["code"] == "ratelimited" else "transient", reason)
    return answer


def _licence(info: Json) -> str | None:
    name = _text(info, "LicenseShortName")
    if name and name.lower().startswith("attribution"):  # Commons' own template, and not CC BY.
        name = f"{name} (Commons)"
    return standard_name(_text(info, "LicenseUrl")) or standard_name(name) or name


def _text(info: Json, field: str) -> str | None:
    """A field of the file's description, which is HTML, as plain text."""
    value = (info.get("extmetadata") or {}).get(field, {}).get("value", "")
    spaced = re.sub(r"<(br|li|p|div|td)\b", r" \g<0>", value)
    return " ".join(html.unescape(_MARKUP.sub("", spaced)).split()) or None


SOURCE = Source(
    "commons",
    "https://commons.wikimedia.org/w/",
    video_extractor=None,
    api=Api(
        _search,
        _media,
        setting="contact",
        advice="Wikimedia asks for a mail address or a web page at which to reach you.",
        headers=lambda contact: {"User-Agent": f"earmark/{version('earmark')} ({contact})"},
    ),
    per_hour=900,
    domains=["commons.wikimedia.org"],
    item_at=_item_at,
    holds_only_audio=True,
    states_licences=True,
    max_parallel=3,
)
