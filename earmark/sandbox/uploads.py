"""Plan one item at a time, each from its own seed, so that none depends on how many follow."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from earmark.sandbox.design import LISTED_CLIP_S, Design
from earmark.sandbox.library import Library
from earmark.sandbox.scenes import Composer, Scene
from earmark.sandbox.sounds import Sound
from earmark.sandbox.video import WITHOUT_SOUND, Clip, Codec, Kind, State, Video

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


@dataclass(frozen=True)
class Slot:
    """A place in a label's search results, or in one of its lists."""

    shelf: str
    label: str
    rank: int


class Planner:
    def __init__(self, design: Design, library: Library) -> None:
        self._design = design
        self._library = library
        # Paths and counts do not change what any one video sounds like.
        shape = replace(design, sounds=None, backgrounds=None, distractors=None, labels=None)
        shape = replace(shape, videos_per_label=0, listed_per_label=0, clean_per_label=0)
        self._salt = f"{_VERSION}/{shape}/{library.sha256}"

    def hit(self, slot: Slot, kind: Kind, state: State, also: str | None = None) -> Video:
        """A search result. `also` is the second label of one that answers two queries."""
        composer = self._composer(slot)
        density = self._design.density
        densities: dict[str | None, float] = {slot.label: density}
        if kind is Kind.OFF_TOPIC or kind in WITHOUT_SOUND:
            densities = {None: density}
        elif kind is Kind.OTHER_LABEL:
            densities = {composer.other_than(slot.label): density}
        elif also:
            densities = dict.fromkeys([slot.label, also], min(density, 0.5))
        duration_s = composer.rng.uniform(*_ODD_LENGTHS_S.get(kind, self._design.video_s))
        return self._video(slot, kind, state, composer.video(round(duration_s, 1), densities))

    def reupload(self, slot: Slot, originals: Sequence[Video]) -> Video:
        rng = self._composer(slot).rng
        original = rng.choice(originals)
        return replace(
            self._video(slot, Kind.REUPLOAD, State.PUBLIC, original.scene),
            copy_of=original.id,
            codec=Codec.AAC if original.codec is Codec.OPUS else Codec.OPUS,
            gain_db=rng.uniform(-6, 3),
            trim_s=round(original.duration_s * rng.uniform(0.02, 0.15), 2),
        )

    def listed(self, slot: Slot, state: State) -> Clip:
        composer = self._composer(slot)
        duration_s = round(composer.rng.uniform(*self._design.listed_video_s))
        latest_s = duration_s - LISTED_CLIP_S
        # Drawing past both ends puts about one clip in eight at each of them.
        start_s = min(latest_s, max(0, round(latest_s * composer.rng.uniform(-0.15, 1.15))))
        scene = composer.around_clip(duration_s, slot.label, start_s)
        video = self._video(slot, Kind.LISTED, state, scene)
        return Clip(video, slot.label, start_s, start_s + LISTED_CLIP_S, "train", video.id)

    def clean(self, slot: Slot, sound: Sound) -> Clip:
        scene = self._composer(slot).clean(sound, slot.label)
        video = replace(self._video(slot, Kind.CLEAN, State.PUBLIC, scene), codec=Codec.FLAC)
        return Clip(video, slot.label, 0, video.duration_s, slot.shelf, sound.recording)

    def _composer(self, slot: Slot) -> Composer:
        return Composer(self._library, Random(f"{self._design.seed}/scene/{slot}"))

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
        """Like YouTube's, with the awkward ones made common enough for a tiny world to have."""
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
