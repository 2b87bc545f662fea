"""The clips that go into an export, and the count of those that cannot."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from earmark import sql
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.origin import LABELLED_BY_QUERY, SIMULATED, marks_of
from earmark.errors import InputError
from earmark.export.privacy import Privacy
from earmark.progress import counted
from earmark.workspace import Workspace, database
from earmark.workspace.tables import from_arrow
from earmark.workspace.versions import Version


@dataclass(frozen=True, slots=True)
class Listed:
    """What is known of a clip besides its window and its recording."""

    clip_id: str
    pad_s: float
    duration_s: float | None
    title: str | None
    uploader: str | None
    licence: str | None


@dataclass(frozen=True, slots=True)
class Entry:
    clip: SettledClip
    listed: Listed
    # The clip's own, unless they would give away a path or a secret.
    id: str
    group: str
    url: str | None

    @property
    def span_in_recording(self) -> tuple[float, float]:
        clip, offset_s = self.clip, self.clip.recording_offset_s
        return clip.start_s - offset_s, min(clip.end_s - offset_s, clip.recording_s)


@dataclass
class Contents:
    dataset: Version
    simulated: bool
    labelled_by_query: bool
    privacy: Privacy
    entries: list[Entry]
    left_out: Counter[str] = field(default_factory=Counter)  # By reasons that name no file.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, workspace: Workspace, dataset: Version, privacy: Privacy) -> "Contents":
        clips = catalog.settled_clips(workspace, dataset)
        table = database.query(workspace, sql.lookup("exported_clips"), **dataset.columns)
        listed = {row.clip_id: row for row in from_arrow(Listed, table)}
        groups = privacy.groups(clips)
        entries = [
            Entry(
                clip,
                listed[clip.clip_id],
                privacy.name(clip.clip_id),
                groups[clip.group_id],
                privacy.url(clip),
            )
            for clip in clips
        ]
        marks = marks_of(workspace, dataset)
        return cls(dataset, SIMULATED in marks, LABELLED_BY_QUERY in marks, privacy, entries)

    @property
    def listed(self) -> int:
        return len(self.entries) + self.left_out.total()

    def leave_out(self, reason_for: Callable[[SettledClip], str | None]) -> None:
        """Having none left is an error."""
        reasons = [reason_for(entry.clip) for entry in self.entries]
        self.left_out.update(filter(None, reasons))
        self.entries = [e for e, reason in zip(self.entries, reasons, strict=True) if not reason]
        if not self.entries:
            why = (f"\n  {clips} left out: {reason}." for reason, clips in self.left_out.items())
            raise InputError(f"No clip of {self.dataset} can be exported so.{''.join(why)}")

    def note(self, applies: Callable[[Entry], object], text: str) -> None:
        """Say of how many clips it is true, if of any."""
        if count := sum(bool(applies(entry)) for entry in self.entries):
            self.notes.append(f"{counted(count, 'clip[s]')}: {text}.")
