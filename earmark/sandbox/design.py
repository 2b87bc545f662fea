"""The parameters from which a sandbox's videos are generated."""

from dataclasses import dataclass, field
from pathlib import Path

from earmark.errors import InputError

LISTED_CLIP_S = 10


@dataclass(frozen=True)
class Design:
    """Its repr is hashed into the video ids, so renaming it or a field changes them all."""

    seed: int = 0
    sounds: Path | None = None
    """A folder per label. For this and the next two, None means synthesised sounds."""
    backgrounds: Path | None = None
    distractors: Path | None = None
    """Sounds from outside the label set."""
    labels: int | None = None
    """How many of the sounds to use, from the first. None means all."""
    videos_per_label: int = 20
    video_s: tuple[float, float] = (12, 24)
    density: float = 0.4
    """The fraction of a relevant video's duration that its label's events fill."""
    wrong_hits: float = 0.2
    """The label noise: the share of ordinary results that lack the sound searched for."""
    dead: float = 0.1
    """The share of videos that are private, removed or otherwise gone."""
    oddities: float = 0.1
    """The share of results that are muted, restricted, playlists, re-uploads and the like."""
    listed_per_label: int = 8
    """Clips in the AudioSet-style list: 10 s each, inside a longer video."""
    listed_video_s: tuple[float, float] = (70, 90)
    clean_per_label: int = 10
    """The most clips of each label in the validation set, and again in the test set."""
    videos_per_background: int = field(default=0, repr=False)
    """Results for each of `init`'s background searches."""

    def __post_init__(self) -> None:
        for name in ("wrong_hits", "dead", "oddities"):
            self._require(0 <= getattr(self, name) <= 1, name, "a share from 0 to 1")
        for name in ("videos_per_label", "listed_per_label", "clean_per_label"):
            self._require(getattr(self, name) >= 0, name, "0 or more")
        for name, least in (("video_s", 1), ("listed_video_s", LISTED_CLIP_S)):
            shortest, longest = getattr(self, name)
            self._require(least <= shortest <= longest, name, f"(min, max), from {least} s up")
        self._require(0 < self.density <= 1, "density", "above 0 and at most 1")
        self._require(self.dead + self.oddities <= 1, "dead", "at most 1 less the oddities")
        self._require(self.labels is None or self.labels >= 1, "labels", "1 or more")

    def _require(self, holds: bool, name: str, expected: str) -> None:
        if not holds:
            raise InputError(f"The sandbox's {name} must be {expected}, not {getattr(self, name)}.")
