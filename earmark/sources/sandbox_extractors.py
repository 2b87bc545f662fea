"""yt-dlp extractors for the sandbox. Their results and error messages mimic YouTube's."""

from collections.abc import Iterable, Iterator
from typing import Any, NoReturn
from urllib.parse import parse_qs, urljoin, urlsplit

from yt_dlp.extractor.common import InfoExtractor
from yt_dlp.utils import ExtractorError, GeoRestrictedError

Info = dict[str, Any]

_SITE = r"https?://[^/]+/sandbox"
_WIKI = "https://github.com/yt-dlp/yt-dlp/wiki/Extractors"
_COOKIE_ADVICE = (
    f"Also see  {_WIKI}#exporting-youtube-cookies  "
    "for tips on effectively exporting YouTube cookies"
)
_RATE_LIMIT_ADVICE = (
    "The current session has been rate-limited by YouTube for up to an hour. It is recommended to "
    "use `-t sleep` to add a delay between video requests to avoid exceeding the rate limit. For "
    f"more information, refer to  {_WIKI}#this-content-isnt-available-try-again-later"
)


class SandboxIE(InfoExtractor):  # type: ignore[misc]
    IE_NAME = "sandbox"
    _VALID_URL = rf"{_SITE}/watch/(?P<id>[\w-]+)"

    def _real_extract(self, url: str) -> Info:
        page = self._download_json(url, self._match_id(url))
        if "warning" in page:
            self.report_warning(page["warning"], only_once=True)
        if "refusal" in page:
            self._raise_refusal(page["refusal"])
        formats = [_with_url(each, url) for each in page["formats"]]
        return {key: page[key] for key in page if key != "path"} | {"formats": formats}

    def _raise_refusal(self, reason: str) -> NoReturn:
        """Raise the site's reason, with the advice that yt-dlp adds to YouTube's."""
        if "in your country" in reason:
            raise GeoRestrictedError(reason)
        if "Sign in" in reason:
            reason = f"{reason.rstrip('.')}. {self._login_hint('cookies')}. {_COOKIE_ADVICE}"
        elif "try again later" in reason:
            reason = f"{reason} {_RATE_LIMIT_ADVICE}"
        raise ExtractorError(reason, expected=True)


class SandboxPlaylistIE(InfoExtractor):  # type: ignore[misc]
    IE_NAME = "sandbox:playlist"
    _VALID_URL = rf"{_SITE}/playlist/(?P<id>[\w-]+)"

    def _real_extract(self, url: str) -> Info:
        name = self._match_id(url)
        return _playlist(name, _entries(self._download_json(url, name), url))


class SandboxSearchIE(InfoExtractor):  # type: ignore[misc]
    IE_NAME = "sandbox:search"
    _VALID_URL = rf"{_SITE}/search\?"

    def _real_extract(self, url: str) -> Info:
        query = parse_qs(urlsplit(url).query).get("q", ["search"])[0]
        return _playlist(query, self._results(url, query))

    def _results(self, url: str, query: str) -> Iterator[Info]:
        start, has_more = 0, True
        while has_more:
            page = self._download_json(url, query, query={"start": start})
            yield from _entries(page, url)
            start, has_more = start + len(page["entries"]), page.get("more", False)


EXTRACTORS = (SandboxIE, SandboxPlaylistIE, SandboxSearchIE)


def _playlist(name: str, entries: Iterable[Info]) -> Info:
    return {"_type": "playlist", "id": name, "title": name, "entries": entries}


def _entries(page: Info, page_url: str) -> list[Info]:
    entries = [_with_url(entry, page_url) for entry in page["entries"]]
    for entry in entries:
        extractor = SandboxIE if SandboxIE.suitable(entry["url"]) else SandboxPlaylistIE
        entry.update(_type="url", ie_key=extractor.ie_key())
    return entries


def _with_url(info: Info, page_url: str) -> Info:
    """Replace the site's relative `path` with the absolute `url` that yt-dlp expects."""
    rest = {key: value for key, value in info.items() if key != "path"}
    return rest | {"url": urljoin(page_url, info["path"])}
