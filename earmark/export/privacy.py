"""What an export must not give away."""

import re
from collections.abc import Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from earmark.datasets.catalog import SettledClip
from earmark.report.redaction import holds_a_secret
from earmark.workspace.keys import key_of

_LOCAL_NAME = re.compile(r"[^.]*|.*\.(local|localhost|lan|internal|home\.arpa)")


def public_url(clip: SettledClip) -> str | None:
    return clip.url if clip.url and not holds_a_secret(clip.url) else None


def public_id(clip: SettledClip) -> str:
    """A clip that was listed with no id is named after its address, password and all."""
    return key_of(clip.clip_id) if holds_a_secret(clip.clip_id) else clip.clip_id


def is_on_a_private_network(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))


def public_groups(clips: Sequence[SettledClip]) -> dict[str, str]:
    """Each group's name. One that is named after a private item gets a key in its place."""
    private = {clip.item_id for clip in clips if not public_url(clip)}
    groups = {clip.group_id for clip in clips}
    private |= {group for group in groups if group.startswith("/") or holds_a_secret(group)}
    return {group: key_of(group) if group in private else group for group in groups}
