"""Addresses by which a reader could sign in, or hear what is not public."""

import re
from urllib.parse import unquote

_ADDRESS = re.compile(
    r"(?P<scheme>https?://)(?P<user>[^\s/?#]*@)?(?P<host>[^\s/?#]*)(?P<path>[^\s?#]*)(?P<query>\S*)",
    re.IGNORECASE,
)
_SECRET_PARAMETER = re.compile(r"(?i)token|secret|passw|signature|credential|(auth|key|pwd|sig)$")
_SOUNDCLOUD_SECRET = re.compile(r"^((?:/[^/]+){2,3}/)s-\w+(?![\w-])")
_HIDDEN = "[hidden]"


def redacted(text: str) -> str:
    """The text, less the secrets of any address in it."""
    return _ADDRESS.sub(_without_secrets, text)


def holds_a_secret(name: str) -> bool:
    """Of an address or an id. Unlike one in a sentence, it does not end at a space."""
    whole = "".join(name.split())
    return redacted(whole) != whole


def _without_secrets(address: re.Match[str]) -> str:
    scheme, user, host, path, query = address.groups("")
    if host.lower().endswith("soundcloud.com"):
        path = _SOUNDCLOUD_SECRET.sub(rf"\1{_HIDDEN}", path)
    names = re.findall(r"[?&#]([^?&#=]+)=[^&#]", query)
    if any(_SECRET_PARAMETER.search(unquote(name)) for name in names):
        query = query[0] + _HIDDEN
    return scheme + (user and f"{_HIDDEN}@") + host + path + query
