"""An item of the site, and the truth about it."""

from dataclasses import dataclass, field
from enum import StrEnum, auto

from earmark.sandbox.scenes import Scene


class Kind(StrEnum):
    """What an item holds, from the point of view of the query or list that offers it."""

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
    """Who may watch it."""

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
class Event:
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
    def events(self) -> list[Event]:
        """Every audible sound from the label set, in order."""
        return [
            Event(round(max(0, cue.start_s - self.trim_s), 3), end_s, cue.label)
            for cue in self.scene.cues
            if cue.label and (end_s := round(cue.end_s - self.trim_s, 3)) > 0
        ]

    @property
    def fetchable(self) -> bool:
        """Whether a guest can download usable audio. Limits on length are the crawler's choice."""
        return self.state is State.PUBLIC and self.kind not in WITHOUT_SOUND

    @property
    def path(self) -> str:
        return f"/sandbox/{'playlist' if self.kind is Kind.PLAYLIST else 'watch'}/{self.id}"


@dataclass(frozen=True)
class Clip:
    """A row of one of the site's lists."""

    video: Video
    label: str
    start_s: float
    end_s: float
    split: str
    group: str
