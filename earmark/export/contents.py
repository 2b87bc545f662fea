"""The clips that go into an export, with paths and secrets redacted, and those left out."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from earmark import sql
from earmark.datasets import catalog
from earmark.datasets.catalog import LABELLED_BY_QUERY, SIMULATED, provenance_marks
from earmark.errors import InputError
from earmark.progress import pluralise
from earmark.redaction import may_hold_a_secret, shareable_url
from earmark.sources import licences
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.keys import key_of
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

_LOCAL_NAME = re.compile(r"[^.]*|.*\.(local|localhost|lan|internal|home\.arpa)")
_HOST = re.compile(r"\w://([\w.-]+)(:\d+)?(?=[/?#]|$)")  # Of a link with no login.


class Redactor:
    """Keeps local paths, and URLs that may hold a secret, out of an export.

    `public_hosts` are those whose URLs the user has declared to hold no secret.
    """

    def __init__(self, public_hosts: Collection[str]) -> None:
        self._public_hosts = {host.lower() for host in public_hosts}

    def url(self, clip: ResolvedClip) -> str | None:
        return clip.url if not clip.url or self._is_public(clip.url) else shareable_url(clip.url)

    def name(self, name: str) -> str:
        """A clip's or a group's id, hashed if it is a URL that may hold a secret."""
        return key_of(name) if may_hold_a_secret(name) and not self._is_public(name) else name

    def groups(self, clips: Sequence[ResolvedClip], urls: Sequence[str | None]) -> dict[str, str]:
        """Each group's exported id. One that is a path, or a private item's id, is hashed."""
        private = {clip.item_id for clip, url in zip(clips, urls, strict=True) if not url}
        return {
            group: key_of(group) if group in private or group.startswith("/") else self.name(group)
            for group in {clip.group_id for clip in clips}
        }

    def _is_public(self, link: str) -> bool:
        found = _HOST.match(link, max(0, link.find("://") - 1))
        return bool(found and found[1].lower() in self._public_hosts)


def is_private_address(url: str) -> bool:
    return _is_private_host(urlsplit(url).hostname or "")


@lru_cache(maxsize=1024)
def _is_private_host(host: str) -> bool:
    try:
        return not ip_address(host).is_global
    except ValueError:
        return bool(_LOCAL_NAME.fullmatch(host))


@dataclass(frozen=True, slots=True)
class ClipMetadata:
    """What is known of a clip besides its window and its recording."""

    pad_s: float
    duration_s: float | None
    title: str | None
    uploader: str | None
    licence: str | None


@dataclass(frozen=True, slots=True)
class ExportedClip:
    clip: ResolvedClip
    metadata: ClipMetadata
    # The clip's own id, group and URL, unless they would reveal a path or a secret.
    id: str
    group: str
    url: str | None

    @property
    def credit(self) -> str | None:
        """The attribution, for an item whose source states a licence."""
        known = self.metadata
        if not known.licence or known.licence == "all-rights-reserved":  # SoundCloud's default.
            return None
        return licences.credit(known.title, known.uploader, self.url, known.licence)

    @property
    def span_in_recording(self) -> tuple[float, float]:
        clip, offset_s = self.clip, self.clip.recording_offset_s
        return clip.start_s - offset_s, min(clip.end_s - offset_s, clip.recording_s)


@dataclass
class ExportContents:
    dataset: Version
    simulated: bool
    labelled_by_query: bool
    redactor: Redactor
    entries: list[ExportedClip]
    # Counts by reason. No reason names a file.
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def load(
        cls, workspace: WorkspaceDir, dataset: Version, redactor: Redactor
    ) -> "ExportContents":
        clips = catalog.load_clips(workspace, dataset)
        select = sql.query("exported_clips")  # In the same order as `clips`.
        metadata = from_arrow(ClipMetadata, database.query(workspace, select, **dataset.columns))
        urls = list(map(redactor.url, clips))
        groups = redactor.groups(clips, urls)
        entries = [
            ExportedClip(clip, known, redactor.name(clip.clip_id), groups[clip.group_id], url)
            for clip, known, url in zip(clips, metadata, urls, strict=True)
        ]
        marks = provenance_marks(workspace, dataset)
        return cls(dataset, SIMULATED in marks, LABELLED_BY_QUERY in marks, redactor, entries)

    @property
    def n_total(self) -> int:
        """The dataset's clips, including those left out."""
        return len(self.entries) + self.left_out.total()

    def exclude(self, reason_for: Callable[[ExportedClip], str | None]) -> None:
        """Drop the clips for which there is a reason, and count them. Raises if none is left."""
        reasons = list(map(reason_for, self.entries))
        self.left_out.update(filter(None, reasons))
        self.entries = [e for e, reason in zip(self.entries, reasons, strict=True) if not reason]
        if not self.entries:
            why = (f"\n  {clips} left out: {reason}." for reason, clips in self.left_out.items())
            raise InputError(
                f"No clip of {self.dataset} can be exported in this form.{''.join(why)}"
            )

    def add_note(self, applies: Callable[[ExportedClip], object], text: str) -> None:
        """Add a note with the number of clips that it applies to, unless that is zero."""
        if count := sum(bool(applies(entry)) for entry in self.entries):
            self.notes.append(f"{pluralise(count, 'clip[s]')}: {text}.")
