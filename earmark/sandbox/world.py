"""The catalogue of a sandbox: its search results and clip lists. No audio is made here."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from random import Random

from earmark.sandbox.design import LISTED_CLIP_S, Design
from earmark.sandbox.library import Library, Sound
from earmark.sandbox.video import (
    DEAD,
    RESTRICTED,
    WITHOUT_SOUND,
    Codec,
    Kind,
    ListedClip,
    Scene,
    SceneGenerator,
    State,
    Video,
)
from earmark.workspace.background_searches import SEARCHES
from earmark.workspace.label_keys import label_key

__all__ = ["Design", "Slot", "VideoGenerator", "World"]

# Raise this when the same design would sound different, so that old downloads are not reused.
_VERSION = 1
_ODD_LENGTHS_S = {Kind.TOO_LONG: (620, 660), Kind.TOO_SHORT: (1, 2)}
_CREATIVE_COMMONS = "Creative Commons Attribution license (reuse allowed)"
_TITLES = ("{} sound effect", "{} (field recording)", "Listen to this {}", "{}, close up", "{} HD")
_AWKWARD_TITLES = (
    "<b>{}</b> & <script>more</script>",
    'The "best" {}, isn\'t it',
    "[bold red]{}[/bold] [/]",
    "=1+1 {}",
    "{} 音 🔊 100%",
)

VideoType = tuple[Kind, State]

_ODDITIES: list[VideoType] = [
    *((kind, State.PUBLIC) for kind in (Kind.MUTED, Kind.TWO_QUERIES, Kind.PLAYLIST)),
    *((kind, State.PUBLIC) for kind in (Kind.REUPLOAD, Kind.LIVE, Kind.UNKNOWN_DURATION)),
    *((kind, State.PUBLIC) for kind in (Kind.NO_AUDIO, Kind.TOO_LONG, Kind.TOO_SHORT)),
    *((Kind.RIGHT, state) for state in RESTRICTED),
]
_BACKGROUND_WORDS = ("talking", "music", "room", "street")
_BACKGROUNDS = (
    *_BACKGROUND_WORDS,
    *(search for search in SEARCHES if not any(word in search for word in _BACKGROUND_WORDS)),
)
_WRONG_HITS = (Kind.OFF_TOPIC, Kind.OTHER_LABEL, Kind.OFF_TOPIC, Kind.OFF_TOPIC)


@dataclass(frozen=True)
class Slot:
    """A position in a label's search results, or in one of its lists."""

    listing: str  # "search", "background", "listed", or a clean split.
    label: str
    rank: int

    def __str__(self) -> str:
        """Seeds the video and is hashed into its id, so this text must never change."""
        return f"Slot(shelf={self.listing!r}, label={self.label!r}, rank={self.rank!r})"


class VideoGenerator:
    """Generates each video from its slot's own seed, so that adding videos changes no others."""

    def __init__(self, design: Design, library: Library) -> None:
        self._design = design
        self._library = library
        # Paths and counts do not change what any one video sounds like.
        invariant = replace(design, sounds=None, backgrounds=None, distractors=None, labels=None)
        invariant = replace(invariant, videos_per_label=0, listed_per_label=0, clean_per_label=0)
        self._salt = f"{_VERSION}/{invariant}/{library.sha256}"

    def hit(self, slot: Slot, kind: Kind, state: State, also: str | None = None) -> Video:
        """A search result. `also` is a second label, for a video that two queries return."""
        scenes = self._scene_generator(slot)
        density = self._design.density
        densities: dict[str | None, float] = {slot.label: density}
        if kind is Kind.OFF_TOPIC or kind in WITHOUT_SOUND:
            densities = {None: density}
        elif kind is Kind.OTHER_LABEL:
            densities = {scenes.other_than(slot.label): density}
        elif also:
            densities = dict.fromkeys([slot.label, also], min(density, 0.5))
        duration_s = scenes.rng.uniform(*_ODD_LENGTHS_S.get(kind, self._design.video_s))
        return self._video(slot, kind, state, scenes.video(round(duration_s, 1), densities))

    def reupload(self, slot: Slot, originals: Sequence[Video]) -> Video:
        """A near-duplicate of one of the originals: trimmed, re-encoded and at another gain."""
        rng = self._scene_generator(slot).rng
        original = rng.choice(originals)
        return replace(
            self._video(slot, Kind.REUPLOAD, State.PUBLIC, original.scene),
            copy_of=original.id,
            codec=Codec.AAC if original.codec is Codec.OPUS else Codec.OPUS,
            gain_db=rng.uniform(-6, 3),
            trim_s=round(original.duration_s * rng.uniform(0.02, 0.15), 2),
        )

    def listed(self, slot: Slot, state: State) -> ListedClip:
        scenes = self._scene_generator(slot)
        duration_s = round(scenes.rng.uniform(*self._design.listed_video_s))
        latest_s = duration_s - LISTED_CLIP_S
        # Clamping a wider draw puts about one clip in eight at each end of its video.
        start_s = min(latest_s, max(0, round(latest_s * scenes.rng.uniform(-0.15, 1.15))))
        scene = scenes.around_clip(duration_s, slot.label, start_s)
        video = self._video(slot, Kind.LISTED, state, scene)
        return ListedClip(video, slot.label, start_s, start_s + LISTED_CLIP_S, "train", video.id)

    def clean(self, slot: Slot, sound: Sound) -> ListedClip:
        scene = self._scene_generator(slot).clean(sound, slot.label)
        video = replace(self._video(slot, Kind.CLEAN, State.PUBLIC, scene), codec=Codec.FLAC)
        return ListedClip(video, slot.label, 0, video.duration_s, slot.listing, sound.recording)

    def _scene_generator(self, slot: Slot) -> SceneGenerator:
        return SceneGenerator(self._library, Random(f"{self._design.seed}/scene/{slot}"))

    def _video(self, slot: Slot, kind: Kind, state: State, scene: Scene) -> Video:
        rng = Random(f"{self._design.seed}/page/{slot}")
        title = rng.choice(_AWKWARD_TITLES if slot.rank % 5 == 2 else _TITLES)
        return Video(
            id=f"PL{self._id(slot) * 2}" if kind is Kind.PLAYLIST else self._id(slot),
            title=title.format(slot.label),
            uploader=f"channel-{rng.randrange(1, 100)}",
            license=_CREATIVE_COMMONS if rng.random() < 0.3 else None,
            kind=kind,
            state=state,
            codec=Codec.OPUS if rng.random() < 0.75 else Codec.AAC,
            scene=scene,
        )

    def _id(self, slot: Slot) -> str:
        """A YouTube-style id. Many start with `-`, hold `_`, or differ only in case."""
        digest = hashlib.sha256(f"{self._salt}/{slot}".encode()).digest()
        plain = base64.urlsafe_b64encode(digest).decode()[:11]
        match slot.rank % 10:
            case 1:
                return f"-{plain[1:]}"
            case 2:
                return f"{plain[:4]}_x{plain[6:]}"
            case 3:
                return self._id(replace(slot, rank=slot.rank - 1)).swapcase()
        return plain


class World:
    """Every video of a sandbox, generated deterministically from a `Design`."""

    def __init__(self, design: Design) -> None:
        library = Library(design)
        self.design = design
        self.labels = list(library.events)
        self._generator = VideoGenerator(design, library)
        self._results: dict[str, list[Video]] = {label: [] for label in self.labels}
        for rank, types in enumerate(islice(self._video_types(), design.videos_per_label)):
            self._add_rank(rank, types)
        self._backgrounds = {word: list(self._background(word)) for word in _BACKGROUNDS}
        self.listed = list(self._listed())
        self.clean = list(self._clean(library))
        by_query = [*self._results.values(), *self._backgrounds.values()]
        searched = [video for results in by_query for video in results]
        in_lists = [clip.video for clip in self.listed + self.clean]
        self.videos = {video.id: video for video in searched + in_lists}

    def results(self, query: str) -> list[Video]:
        """The ranked hits for the longest label, or else kind of background, in the query."""
        # One of `init`'s searches is never taken for a label, as "train passing" would be for rain.
        for by_query in ({} if query in SEARCHES else self._results, self._backgrounds):
            if named := [name for name in by_query if label_key(name) in label_key(query)]:
                return list(by_query[max(named, key=lambda name: len(label_key(name)))])
        return []

    @property
    def fetchable(self) -> set[str]:
        """The ids of all videos, searched or listed, with usable audio and no restriction."""
        return {video.id for video in self.videos.values() if video.fetchable}

    def _video_types(self) -> Iterator[dict[str, VideoType]]:
        """For each rank in turn, the kind and state of each label's search result."""
        design = self.design
        dead_states, oddities = cycle(DEAD), cycle(_ODDITIES)
        wrong_kinds = cycle(_WRONG_HITS if len(self.labels) > 1 else [Kind.OFF_TOPIC])

        def choose(availability: float, relevance: float) -> VideoType:
            if availability < design.dead:
                return Kind.RIGHT, next(dead_states)
            if availability < design.dead + design.oddities:
                return next(oddities)
            return next(wrong_kinds) if relevance < design.wrong_hits else Kind.RIGHT, State.PUBLIC

        draws = {label: self._quasi_random(f"search/{label}") for label in self.labels}
        while True:
            yield {label: choose(*next(draws[label])) for label in self.labels}

    def _add_rank(self, rank: int, types: dict[str, VideoType]) -> None:
        row: dict[str, Video] = {}
        ordinary = [
            label for label, video_type in types.items() if video_type == (Kind.RIGHT, State.PUBLIC)
        ]
        for label, (kind, state) in types.items():
            slot = Slot("search", label, rank)
            if kind is Kind.REUPLOAD and (originals := self._reupload_candidates(label)):
                row[label] = self._generator.reupload(slot, originals)
            elif kind is Kind.TWO_QUERIES and ordinary:
                partner = ordinary.pop()
                row[label] = row[partner] = self._generator.hit(slot, kind, state, also=partner)
            elif label not in row:
                # A re-upload or shared hit that has no other video to pair with is an ordinary hit.
                possible = Kind.RIGHT if kind in (Kind.REUPLOAD, Kind.TWO_QUERIES) else kind
                row[label] = self._generator.hit(slot, possible, state)
        for label, video in row.items():
            self._results[label].append(video)

    def _reupload_candidates(self, label: str) -> list[Video]:
        return [v for v in self._results[label] if v.fetchable and v.kind is Kind.RIGHT]

    def _background(self, word: str) -> Iterator[Video]:
        """Videos of distractors. A few hold a target sound, as real background audio does."""
        draws = islice(self._quasi_random(f"background/{word}"), self.design.videos_per_background)
        for rank, (_, relevance) in enumerate(draws):
            has_event = relevance < self.design.wrong_hits / len(_WRONG_HITS)
            kind = Kind.OTHER_LABEL if has_event else Kind.OFF_TOPIC
            yield self._generator.hit(Slot("background", word, rank), kind, State.PUBLIC)

    def _listed(self) -> Iterator[ListedClip]:
        for label in self.labels:
            draws = islice(self._quasi_random(f"listed/{label}"), self.design.listed_per_label)
            for rank, (availability, _) in enumerate(draws):
                state = DEAD[rank % len(DEAD)] if availability < self.design.dead else State.PUBLIC
                yield self._generator.listed(Slot("listed", label, rank), state)

    def _clean(self, library: Library) -> Iterator[ListedClip]:
        for (label, split), sounds in library.clean.items():
            usable = (sound for sound in sounds if sound.usable)
            for rank, sound in enumerate(islice(usable, self.design.clean_per_label)):
                yield self._generator.clean(Slot(split, label, rank), sound)

    def _quasi_random(self, name: str) -> Iterator[tuple[float, float]]:
        """A low-discrepancy sequence in the unit square, so that small samples keep the shares."""
        rng = Random(f"{self.design.seed}/{name}")
        x, y = rng.random(), rng.random()
        return (((x + n * (5**0.5 - 1) / 2) % 1, (y + n * 2**0.5) % 1) for n in count())
