"""Which sound plays when, and how loud. A scene is a score: it holds no audio."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random

from earmark.sandbox.design import LISTED_CLIP_S
from earmark.sandbox.library import Library, Pool
from earmark.sandbox.sounds import Sound

# RMS relative to full scale, so an event is 8 to 26 dB above its background.
_EVENT_DB = (-30, -22)
_BACKGROUND_DB = (-48, -38)
_QUIET_ROOM_DB = (-56, -48)
_SHORTEST_CUE_S = 0.5
_SHORTEST_CLEAN_S = 3


@dataclass(frozen=True)
class Cue:
    """A sound, played from its beginning. Distractors have no label."""

    sound: Sound
    label: str | None
    start_s: float
    end_s: float
    level_db: float


@dataclass(frozen=True)
class Scene:
    duration_s: float
    cues: tuple[Cue, ...]
    background: Sound
    background_db: float
    background_phase: float
    """How far into its loop the background starts, from 0 to 1."""


@dataclass(frozen=True)
class Composer:
    library: Library
    rng: Random

    def video(self, duration_s: float, densities: Mapping[str | None, float]) -> Scene:
        """Each label fills its share of the time, and distractors (None) some of the rest."""
        spare = 1 - sum(densities.values())
        shares = {**densities, None: densities.get(None, 0) + spare * self.rng.uniform(0, 0.3)}
        return self._scene(duration_s, self._scatter(0, duration_s, shares))

    def around_clip(self, duration_s: float, label: str, clip_start_s: float) -> Scene:
        """A label that fills most of one clip, and is heard nowhere else."""
        clip_end_s = clip_start_s + LISTED_CLIP_S
        elsewhere: dict[str | None, float] = {None: 0.4}
        if (other := self.other_than(label)) and self.rng.random() < 0.5:
            elsewhere[other] = 0.08
        cues = [
            *self._scatter(0, clip_start_s, elsewhere),
            *self._scatter(clip_start_s, clip_end_s, {label: self.rng.uniform(0.5, 0.9)}),
            *self._scatter(clip_end_s, duration_s, elsewhere),
        ]
        return self._scene(duration_s, cues)

    def clean(self, sound: Sound, label: str) -> Scene:
        """One sound in a quiet room, as loud as it would be in a video."""
        duration_s = max(_SHORTEST_CLEAN_S, math.ceil(sound.duration_s))
        start_s = self.rng.uniform(0, duration_s - sound.duration_s)
        cue = Cue(sound, label, start_s, start_s + sound.duration_s, self.rng.uniform(*_EVENT_DB))
        room = self.library.rooms.draw(self.rng)
        return Scene(duration_s, (cue,), room, self.rng.uniform(*_QUIET_ROOM_DB), 0)

    def other_than(self, label: str) -> str | None:
        others = [other for other in self.library.events if other != label]
        return self.rng.choice(others) if others else None

    def _scene(self, duration_s: float, cues: list[Cue]) -> Scene:
        background = self.library.backgrounds.draw(self.rng)
        level_db = self.rng.uniform(*_BACKGROUND_DB)
        return Scene(duration_s, tuple(cues), background, level_db, self.rng.random())

    def _scatter(
        self, start_s: float, end_s: float, shares: Mapping[str | None, float]
    ) -> list[Cue]:
        """Sounds that fill their shares of a span, in random order, never overlapping."""
        span_s = end_s - start_s
        pieces = [
            (label, sound, length_s)
            for label, share in shares.items()
            for sound, length_s in self._fill(self._pool(label), share * span_s)
        ]
        self.rng.shuffle(pieces)
        spare_s = max(0, span_s - sum(length_s for *_, length_s in pieces))
        waits = sorted(self.rng.uniform(0, spare_s) for _ in pieces)
        cues = []
        for (label, sound, length_s), waited_s in zip(pieces, waits, strict=True):
            onset_s = start_s + waited_s
            cues.append(
                Cue(sound, label, onset_s, onset_s + length_s, self.rng.uniform(*_EVENT_DB))
            )
            start_s += length_s
        return cues

    def _fill(self, pool: Pool, seconds: float) -> list[tuple[Sound, float]]:
        """Sounds and their lengths, the last cut short. A label always gets at least one."""
        pieces: list[tuple[Sound, float]] = []
        while seconds >= _SHORTEST_CUE_S or (pool.label and not pieces and seconds > 0):
            sound = pool.draw(self.rng)
            pieces.append((sound, min(sound.duration_s, seconds)))
            seconds -= sound.duration_s
        return pieces

    def _pool(self, label: str | None) -> Pool:
        return self.library.events[label] if label else self.library.distractors
