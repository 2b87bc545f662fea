"""Audio that a run is tested or validated on must not have been trained on."""

from collections.abc import Container, Iterable
from typing import Protocol


class Heard(Protocol):
    @property
    def item_id(self) -> str: ...
    @property
    def group_id(self) -> str: ...
    @property
    def recording(self) -> str | None: ...


class Audio:
    """The audio of some clips.

    `clip in audio` when it shares an item, a group or a file, or is one of their known copies.
    """

    def __init__(self, clips: Iterable[Heard], copies: Container[Heard] = ()) -> None:
        self._copies = copies
        self._marks = {mark for clip in clips for mark in _marks(clip)}

    def __contains__(self, clip: Heard) -> bool:
        return clip in self._copies or not self._marks.isdisjoint(_marks(clip))


def _marks(clip: Heard) -> list[tuple[str, str]]:
    marks = [("item", clip.item_id), ("group", clip.group_id)]
    return [*marks, ("recording", clip.recording)] if clip.recording else marks
