"""A sandbox video: its soundscape, metadata and ground truth. `media` renders the audio."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from random import Random

from earmark.sandbox.design import LISTED_CLIP_S
from earmark.sandbox.library import Library, Sound, SoundPool

# RMS relative to full scale, so an event is 8 to 26 dB above its background.
_EVENT_DB = (-30, -22)
_BACKGROUND_DB = (-48, -38)
_QUIET_ROOM_DB = (-56, -48)
_SHORTEST_SOUND_S = 0.5
_SHORTEST_CLEAN_S = 3


@dataclass(frozen=True)
class PlacedSound:
    """A sound at a time and level in a scene. Distractors have no label."""

    sound: Sound
    label: str | None
    start_s: float
    end_s: float
    level_db: float


@dataclass(frozen=True)
class Scene:
    """The specification of a soundscape: which sound plays when, and how loud. No audio."""

    duration_s: float
    sounds: tuple[PlacedSound, ...]
    background: Sound
    background_db: float
    background_phase: float
    """How far into its loop the background starts, from 0 to 1."""


@dataclass(frozen=True)
class SceneGenerator:
    """Draws random soundscapes from a library."""

    library: Library
    rng: Random

    def video(self, duration_s: float, densities: Mapping[str | None, float]) -> Scene:
        """Each label fills its share of the time, and distractors (None) some of the rest."""
        spare = 1 - sum(densities.values())
        shares = {**densities, None: densities.get(None, 0) + spare * self.rng.uniform(0, 0.3)}
        return self._scene(duration_s, self._place_randomly(0, duration_s, shares))

    def around_clip(self, duration_s: float, label: str, clip_start_s: float) -> Scene:
        """A scene in which the label fills most of one 10 s clip, and occurs nowhere else."""
        clip_end_s = clip_start_s + LISTED_CLIP_S
        elsewhere: dict[str | None, float] = {None: 0.4}
        if (other := self.other_than(label)) and self.rng.random() < 0.5:
            elsewhere[other] = 0.08
        sounds = [
            *self._place_randomly(0, clip_start_s, elsewhere),
            *self._place_randomly(clip_start_s, clip_end_s, {label: self.rng.uniform(0.5, 0.9)}),
            *self._place_randomly(clip_end_s, duration_s, elsewhere),
        ]
        return self._scene(duration_s, sounds)

    def clean(self, sound: Sound, label: str) -> Scene:
        """One sound in a quiet room, as loud as it would be in a video."""
        duration_s = max(_SHORTEST_CLEAN_S, math.ceil(sound.duration_s))
        start_s = self.rng.uniform(0, duration_s - sound.duration_s)
        placed = PlacedSound(
            sound, label, start_s, start_s + sound.duration_s, self.rng.uniform(*_EVENT_DB)
        )
        room = self.library.rooms.draw(self.rng)
        return Scene(duration_s, (placed,), room, self.rng.uniform(*_QUIET_ROOM_DB), 0)

    def other_than(self, label: str) -> str | None:
        others = [other for other in self.library.events if other != label]
        return self.rng.choice(others) if others else None

    def _scene(self, duration_s: float, sounds: list[PlacedSound]) -> Scene:
        background = self.library.backgrounds.draw(self.rng)
        level_db = self.rng.uniform(*_BACKGROUND_DB)
        return Scene(duration_s, tuple(sounds), background, level_db, self.rng.random())

    def _place_randomly(
        self, start_s: float, end_s: float, shares: Mapping[str | None, float]
    ) -> list[PlacedSound]:
        """Place sounds in a span, in random order and without overlap, to fill their shares."""
        span_s = end_s - start_s
        pieces = [
            (label, sound, length_s)
            for label, share in shares.items()
            for sound, length_s in self._fill(self._pool(label), share * span_s)
        ]
        self.rng.shuffle(pieces)
        spare_s = max(0, span_s - sum(length_s for *_, length_s in pieces))
        delays = sorted(self.rng.uniform(0, spare_s) for _ in pieces)
        sounds = []
        for (label, sound, length_s), delay_s in zip(pieces, delays, strict=True):
            onset_s = start_s + delay_s
            sounds.append(
                PlacedSound(sound, label, onset_s, onset_s + length_s, self.rng.uniform(*_EVENT_DB))
            )
            start_s += length_s
        return sounds

    def _fill(self, pool: SoundPool, seconds: float) -> list[tuple[Sound, float]]:
        """(sound, length) pairs that total `seconds`. A labelled pool gives at least one."""
        pieces: list[tuple[Sound, float]] = []
        while seconds >= _SHORTEST_SOUND_S or (pool.label and not pieces and seconds > 0):
            sound = pool.draw(self.rng)
            pieces.append((sound, min(sound.duration_s, seconds)))
            seconds -= sound.duration_s
        return pieces

    def _pool(self, label: str | None) -> SoundPool:
        return self.library.events[label] if label else self.library.distractors


class Kind(StrEnum):
    """What a video contains, relative to the query or list that offers it."""

    RIGHT = auto()
    OFF_TOPIC = auto()
    OTHER_LABEL = auto()
    LISTED = auto()
    CLEAN = auto()
    MUTED = auto()
    NO_AUDIO = auto()
    PLAYLIST = auto()
    LIVE = auto()
    UNKNOWN_DURATION = auto()
    TOO_LONG = auto()
    TOO_SHORT = auto()
    TWO_QUERIES = auto()
    REUPLOAD = auto()


class State(StrEnum):
    """A video's availability."""

    PUBLIC = auto()
    PRIVATE = auto()
    REMOVED = auto()
    TERMINATED = auto()
    UNAVAILABLE = auto()
    AGE = auto()
    COUNTRY = auto()
    MEMBERS = auto()


class Codec(StrEnum):
    OPUS = auto()
    AAC = auto()
    FLAC = auto()


DEAD = (State.PRIVATE, State.REMOVED, State.TERMINATED, State.UNAVAILABLE)
RESTRICTED = (State.AGE, State.COUNTRY, State.MEMBERS)
WITHOUT_SOUND = (Kind.MUTED, Kind.NO_AUDIO, Kind.PLAYLIST, Kind.LIVE)


@dataclass(frozen=True)
class GroundTruthEvent:
    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True)
class Video:
    id: str
    title: str
    uploader: str
    license: str | None
    kind: Kind
    state: State
    codec: Codec
    scene: Scene = field(repr=False)
    copy_of: str | None = None
    """The id of the video that this is a re-upload of."""
    gain_db: float = 0
    trim_s: float = 0
    """How much is missing from the start of the scene."""

    @property
    def duration_s(self) -> float:
        return round(self.scene.duration_s - self.trim_s, 3)

    @property
    def events(self) -> list[GroundTruthEvent]:
        """The ground truth: every sound from the label set, in time order."""
        return [
            GroundTruthEvent(round(max(0, placed.start_s - self.trim_s), 3), end_s, placed.label)
            for placed in self.scene.sounds
            if placed.label and (end_s := round(placed.end_s - self.trim_s, 3)) > 0
        ]

    @property
    def fetchable(self) -> bool:
        """Whether usable audio can be downloaded without cookies, whatever its duration."""
        return self.state is State.PUBLIC and self.kind not in WITHOUT_SOUND

    @property
    def path(self) -> str:
        return f"/sandbox/{'playlist' if self.kind is Kind.PLAYLIST else 'watch'}/{self.id}"


@dataclass(frozen=True)
class ListedClip:
    """A row of `listed.csv` or `clean.csv`."""

    video: Video
    label: str
    start_s: float
    end_s: float
    split: str
    group: str
