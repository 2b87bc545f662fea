"""Redacting secrets from URLs by allowlist: a part is hidden unless it is known to be safe."""

import re

_HIDDEN = "[hidden]"
# A query string whose URL has no scheme, or was cut in two by a space.
_STRAY_QUERY = r"(?<=\S)[?&][\w.%\[\]-]+=\S+"
_URL_IN_TEXT = re.compile(rf"(?<=\w://)(?P<link>\S+)|{_STRAY_QUERY}")
# An id may be a link, spaces and all. `mix` puts a dataset's name in front.
_STARTS_WITH_URL = re.compile(r"([^:\n]*/)?\w+://")
_URL_IN_ID = re.compile(rf"(?<=\w://)(?P<link>.+)|{_STRAY_QUERY}")
_URL_PARTS = re.compile(r"([^/?#]*@)?([^/?#]*)([^?#]*)(.*)")
# A clip's span, or the punctuation of a sentence.
_URL_SUFFIX = re.compile(r"(@[\d.]+-[\d.]*)+$|[.,:;)'\">]{1,4}$")

_SAFE_HOST = re.compile(r"([\w.-]*|\[[\da-fA-F:.]*\]?)(:\d*)?|\[hidden]")
_SAFE_SEGMENT = re.compile(r"@?([\w .,+!'()\[\]~\u0300-\u036f-]|%(?!2[36F]|3[ABDF]|40)\w\w)*", re.I)
_SAFE_PARAMETER = re.compile(
    r"(v|id|track_id|curid|dl|raw)=\d{1,10}|t=[\d.,:hms]{1,12}|download(=(1|true))?|format=[a-z]{2,4}\d?"
)
_YOUTUBE_PARAMETER = re.compile(r"v=[\w-]{1,11}")
_SOUNDCLOUD_PATH = re.compile(r"/[\w-]+(/sets)?/[\w-]+/?")  # A private link has one more segment.
_TRACKING_PARAMETER = re.compile(r"(utm_\w+|si|fbclid|gclid)=.*")
_LONG_RUN, _WORD_OR_NUMBER = re.compile(r"[A-Za-z\d]{12,}"), re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_MAX_RUN_LENGTH = 31
# What nearly all of a large list's ids and links are. It is only quicker to check than to redact.
_PLAIN = re.compile(rf"[\w@.-]*|https://www\.youtube\.com/watch\?{_YOUTUBE_PARAMETER.pattern}")


def redact(text: str) -> str:
    """The text, with `[hidden]` for each part of a link that is not known to be safe."""
    pattern = _URL_IN_ID if _STARTS_WITH_URL.match(text) else _URL_IN_TEXT
    return pattern.sub(lambda m: _redact_url(m["link"]) if m["link"] else f"?{_HIDDEN}", text)


def may_hold_a_secret(text: str) -> bool:
    return not _PLAIN.fullmatch(text) and redact(text) != text


def shareable_url(url: str) -> str | None:
    """The URL without its tracking parameters, or None if the rest is not known to be safe."""
    page, _, query = url.partition("?")
    kept = "&".join(each for each in query.split("&") if not _TRACKING_PARAMETER.fullmatch(each))
    link = f"{page}?{kept}" if kept else page
    return None if may_hold_a_secret(link) else link


def _redact_url(link: str) -> str:
    """Redact the part of a URL that follows `scheme://`."""
    suffix = found[0] if (found := _URL_SUFFIX.search(link)) else ""
    user, host, path, query = _URL_PARTS.findall(link.removesuffix(suffix))[0]
    if not _SAFE_HOST.fullmatch(host):  # As when a password holds a "/".
        return _HIDDEN + suffix
    site = ".".join(host.lower().split(".")[-2:])
    if query[1:] and not all(_is_safe_parameter(p, site) for p in re.split("[&#]", query[1:])):
        query = query[0] + _HIDDEN
    return f"{user and f'{_HIDDEN}@'}{host}{_redact_path(path, site)}{query}{suffix}"


def _is_safe_parameter(parameter: str, site: str) -> bool:
    is_video = site == "youtube.com" and _YOUTUBE_PARAMETER.fullmatch(parameter)
    return bool(is_video or _SAFE_PARAMETER.fullmatch(parameter))


def _redact_path(path: str, site: str) -> str:
    if site == "soundcloud.com" and (track := _SOUNDCLOUD_PATH.match(path)):
        return track[0] + _HIDDEN * (track[0] != path)
    return "/".join(each if _is_plain_name(each) else _HIDDEN for each in path.split("/"))


def _is_plain_name(segment: str) -> bool:
    """Whether a path segment looks like words and numbers, and not like a random token.

    Split into words and numbers, a random token gives pieces of under three characters on average.
    """
    if not _SAFE_SEGMENT.fullmatch(segment) or _UUID.search(segment):
        return False
    runs = _LONG_RUN.findall(re.sub(r"%\w\w", " ", segment))
    return all(3 * len(_WORD_OR_NUMBER.findall(run)) <= len(run) <= _MAX_RUN_LENGTH for run in runs)
