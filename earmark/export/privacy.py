"""What an export that leaves this machine must not give away."""

import re
from collections.abc import Sequence
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit

from earmark.datasets.catalog import SettledClip
from earmark.workspace.keys import key_of

_SECRET_PARAMETER = re.compile(r"(?i)token|secret|passw|signature|credential|(auth|key|pwd|sig)$")
_SOUNDCLOUD_SECRET = re.compile(r"/[^/]+/[^/]+/s-\w+/?")
_LOCAL_NAME = re.compile(r"[^.]*|.*\.(local|localhost|lan|internal|home\.arpa)")


def holds_a_secret(url: str) -> bool:
    """Whether whoever reads the address could sign in, or hear what is not public."""
    parts = urlsplit(url)
    is_soundcloud = (parts.hostname or "").endswith("soundcloud.com")
    return (
        "@" in parts.netloc
        or any(_SECRET_PARAMETER.search(name) for name, _ in parse_qsl(parts.query))
        or (is_soundcloud and bool(_SOUNDCLOUD_SECRET.fullmatch(parts.path)))
    )


def public_url(clip: SettledClip) -> str | None:
    return clip.url if clip.url and not holds_a_secret(clip.url) else None


def public_id(clip: SettledClip) -> str:
    """A clip that was listed with no id is named after its address, password and all."""
    is_private = clip.url and clip.url in clip.clip_id and holds_a_secret(clip.url)
    return key_of(clip.clip_id) if is_private else clip.clip_id


def is_on_a_private_network(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))


def public_groups(clips: Sequence[SettledClip]) -> dict[str, str]:
    """Each group's name. One that is named after a private item gets a key in its place."""
    private = {clip.item_id for clip in clips if not public_url(clip)}
    return {
        group: key_of(group) if group in private or group.startswith("/") else group
        for group in {clip.group_id for clip in clips}
    }
