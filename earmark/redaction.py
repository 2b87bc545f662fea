"""Links with only the parts that are known to be safe to show. Any other part may be a secret."""

import re

_HIDDEN = "[hidden]"
# What is left of a link that has lost its scheme, or that a space has cut in two.
_STRAY_QUERY = r"(?<=\S)[?&][\w.%\[\]-]+=\S+"
_IN_A_SENTENCE = re.compile(rf"(?<=\w://)(?P<link>\S+)|{_STRAY_QUERY}")
# An id may be a link, spaces and all. `mix` puts a dataset's name in front.
_IS_A_LINK = re.compile(r"([^:\n]*/)?\w+://")
_IN_AN_ID = re.compile(rf"(?<=\w://)(?P<link>.+)|{_STRAY_QUERY}")
_PARTS = re.compile(r"([^/?#]*@)?([^/?#]*)([^?#]*)(.*)")
# A clip's span, or the punctuation of a sentence.
_AFTER_THE_LINK = re.compile(r"(@[\d.]+-[\d.]*)+$|[.,:;)'\">]{1,4}$")

_SAFE_HOST = re.compile(r"([\w.-]*|\[[\da-fA-F:.]*\]?)(:\d*)?|\[hidden]")
_SAFE_SEGMENT = re.compile(r"@?([\w .,+!'()\[\]~\u0300-\u036f-]|%(?!2[36F]|3[ABDF]|40)\w\w)*", re.I)
_SAFE_PARAMETER = re.compile(
    r"(v|id|track_id|dl|raw)=\d{1,10}|t=[\d.,:hms]{1,12}|download(=(1|true))?|format=[a-z]{2,4}\d?"
)
_YOUTUBE_PARAMETER = re.compile(r"v=[\w-]{1,11}")
_SOUNDCLOUD_PATH = re.compile(r"/[\w-]+(/sets)?/[\w-]+/?")  # A private link has one more segment.
_TRACKING_PARAMETER = re.compile(r"(utm_\w+|si|fbclid|gclid)=.*")
_LONG_RUN, _WORD_OR_NUMBER = re.compile(r"[A-Za-z\d]{12,}"), re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")
_LONGEST_RUN = 31


def redacted(text: str) -> str:
    """The text, with `[hidden]` for each part of a link that is not known to be safe."""
    links = _IN_AN_ID if _IS_A_LINK.match(text) else _IN_A_SENTENCE
    return links.sub(lambda m: _safe_parts(m["link"]) if m["link"] else f"?{_HIDDEN}", text)


def may_hold_a_secret(text: str) -> bool:
    return redacted(text) != text


def shareable(url: str) -> str | None:
    """The link less its tracking parameters, or None if the rest is not known to be safe."""
    page, _, query = url.partition("?")
    kept = "&".join(each for each in query.split("&") if not _TRACKING_PARAMETER.fullmatch(each))
    link = f"{page}?{kept}" if kept else page
    return None if may_hold_a_secret(link) else link


def _safe_parts(link: str) -> str:
    """Of what follows the scheme."""
    after = found[0] if (found := _AFTER_THE_LINK.search(link)) else ""
    user, host, path, query = _PARTS.findall(link.removesuffix(after))[0]
    if not _SAFE_HOST.fullmatch(host):  # As when a password holds a "/".
        return _HIDDEN + after
    site = ".".join(host.lower().split(".")[-2:])
    if query[1:] and not all(_is_safe_parameter(p, site) for p in re.split("[&#]", query[1:])):
        query = query[0] + _HIDDEN
    return f"{user and f'{_HIDDEN}@'}{host}{_safe_path(path, site)}{query}{after}"


def _is_safe_parameter(parameter: str, site: str) -> bool:
    is_video = site == "youtube.com" and _YOUTUBE_PARAMETER.fullmatch(parameter)
    return bool(is_video or _SAFE_PARAMETER.fullmatch(parameter))


def _safe_path(path: str, site: str) -> str:
    if site == "soundcloud.com" and (track := _SOUNDCLOUD_PATH.match(path)):
        return track[0] + _HIDDEN * (track[0] != path)
    return "/".join(each if _is_plain_name(each) else _HIDDEN for each in path.split("/"))


def _is_plain_name(segment: str) -> bool:
    """Words and numbers. A random key breaks into pieces of under three characters on average."""
    if not _SAFE_SEGMENT.fullmatch(segment) or _UUID.search(segment):
        return False
    runs = _LONG_RUN.findall(re.sub(r"%\w\w", " ", segment))
    return all(3 * len(_WORD_OR_NUMBER.findall(run)) <= len(run) <= _LONGEST_RUN for run in runs)
