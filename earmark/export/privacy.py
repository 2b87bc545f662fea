"""What an export must not give away."""

import re
from collections.abc import Collection, Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from earmark.datasets.catalog import SettledClip
from earmark.redaction import may_hold_a_secret, shareable
from earmark.workspace.keys import key_of

_LOCAL_NAME = re.compile(r"[^.]*|.*\.(local|localhost|lan|internal|home\.arpa)")
_HOST = re.compile(r"\w://([\w.-]+)(:\d+)?(?=[/?#]|$)")  # Of a link with no login.


class Privacy:
    """`public_hosts` are those whose links the user has declared to hold no secret."""

    def __init__(self, public_hosts: Collection[str]) -> None:
        self._public_hosts = {host.lower() for host in public_hosts}

    def url(self, clip: SettledClip) -> str | None:
        return clip.url if not clip.url or self._is_public(clip.url) else shareable(clip.url)

    def name(self, name: str) -> str:
        """A clip or a group that was listed with no name is named after its link."""
        return key_of(name) if may_hold_a_secret(name) and not self._is_public(name) else name

    def groups(self, clips: Sequence[SettledClip]) -> dict[str, str]:
        """Each group's name. One that is named after a private item gets a hash in its place."""
        private = {clip.item_id for clip in clips if not self.url(clip)}
        return {
            group: key_of(group) if group in private or group.startswith("/") else self.name(group)
            for group in {clip.group_id for clip in clips}
        }

    def _is_public(self, link: str) -> bool:
        found = _HOST.match(link, max(0, link.find("://") - 1))
        return bool(found and found[1].lower() in self._public_hosts)


def is_on_a_private_network(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))
