"""The source sounds, synthesised or from files, that a sandbox's videos are mixed from.

Each is mono at 44.1 kHz, trimmed of silence and normalised in RMS. Some recordings are held out of
the videos, for the clean validation and test sets.
"""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from pathlib import Path
from random import Random

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudioError, mono_blocks, open_audio
from earmark.audio.verify import verify
from earmark.datasets.files import audio_files, group_from_name, label_folders, require_folder
from earmark.errors import InputError
from earmark.sandbox import synth
from earmark.sandbox.design import Design
from earmark.workspace.label_keys import label_key, spellings

log = logging.getLogger(__name__)

# In samples.
_FRAME = SAMPLE_RATE // 50
_MARGIN = 5 * _FRAME
_LONGEST_PAUSE = round(1.1 * SAMPLE_RATE)  # A clock's ticks, a second apart, are one sound.

_ACTIVE_WITHIN_DB = 25  # Of the loudest frame.
_SILENT_PEAK = 1e-4

CLEAN_SPLITS = ("val", "test")
_HELD_OUT_SHARE = 0.2
_INSTANCES_PER_CLASS = 500
_LONGEST_EVENT_S = 10
_LONGEST_BACKGROUND_S = 45


@dataclass(frozen=True)
class Synthesised:
    """A sound from `synth`. Its repr, like that of `Recorded`, is hashed into the video ids."""

    synthesiser: synth.Synthesiser = field(repr=False)
    seed: int
    duration_s: float
    usable = True

    @property
    def recording(self) -> str:
        return f"{self.synthesiser.__name__}-{self.seed}"

    def read(self) -> Samples:
        t = np.arange(round(self.duration_s * SAMPLE_RATE)) / SAMPLE_RATE
        return _normalised(self.synthesiser(np.random.default_rng(self.seed), t).astype(np.float32))


@dataclass(frozen=True)
class Recorded:
    """A sound file. It is decoded lazily, when a video first needs its duration."""

    path: Path = field(repr=False)
    sha256: str
    recording: str
    longest_s: float

    @classmethod
    def from_file(cls, path: Path, longest_s: float) -> "Recorded":
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(
            path.absolute(), sha256, group_from_name(path) or f"file-{sha256[:12]}", longest_s
        )

    @cached_property
    def duration_s(self) -> float:
        try:
            return len(self.read()) / SAMPLE_RATE
        except UnreadableAudioError as reason:
            log.warning("Skipping %s: it %s.", self.path, reason)
            return 0

    @property
    def usable(self) -> bool:
        return self.duration_s > 0

    @cached_property
    def _channel(self) -> int | None:
        return verify(self.path).channel

    def read(self) -> Samples:
        longest = round(self.longest_s * SAMPLE_RATE)
        samples = np.zeros(0, np.float32)
        with open_audio(self.path) as audio:
            for block in mono_blocks(audio, self._channel):
                samples = np.concatenate(
                    [samples, block if len(samples) else np.trim_zeros(block, "f")]
                )
                if len(samples) >= longest:
                    break
        samples = samples[:longest]
        if len(samples) == 0 or np.ptp(samples) < _SILENT_PEAK:
            raise UnreadableAudioError("is silent")
        return _normalised(trim_silence(samples - samples.mean()))


Sound = Synthesised | Recorded


@lru_cache(maxsize=32)
def cached_samples(sound: Sound) -> Samples:
    return sound.read()


def trim_silence(samples: Samples) -> Samples:
    """Remove leading and trailing silence and long pauses, so that the event fills its span."""
    starts = np.flatnonzero(_is_active(_frame_powers(samples))) * _FRAME
    breaks = np.flatnonzero(np.diff(starts) > _LONGEST_PAUSE) + 1
    bursts = [
        samples[max(0, starts[first] - _FRAME) : starts[stop - 1] + _FRAME + _MARGIN]
        for first, stop in pairwise([0, *breaks, len(starts)])
    ]
    return np.concatenate([faded(burst) for burst in bursts])


def faded(samples: Samples) -> Samples:
    """Apply 5 ms fades at both ends, so that a cut does not click."""
    ramp = np.linspace(0, 1, min(SAMPLE_RATE // 200, len(samples) // 2), dtype=np.float32)
    result = samples.copy()
    result[: len(ramp)] *= ramp
    result[len(result) - len(ramp) :] *= ramp[::-1]
    return result


def _normalised(samples: Samples) -> Samples:
    """Scale to an RMS of 1 over the active frames."""
    powers = _frame_powers(samples)
    return samples / np.float32(np.sqrt(powers[_is_active(powers)].mean()))


def _frame_powers(samples: Samples) -> Samples:
    frames = np.pad(samples, (0, -len(samples) % _FRAME)).reshape(-1, _FRAME)
    powers: Samples = np.square(frames).mean(axis=1)
    return powers


def _is_active(powers: Samples) -> NDArray[np.bool_]:
    return powers >= float(powers.max()) * 10 ** (-_ACTIVE_WITHIN_DB / 10)


@dataclass(frozen=True)
class SoundPool:
    """The sounds of one class, or of one role such as backgrounds."""

    name: str
    sounds: Sequence[Sound]
    label: str | None = None

    def draw(self, rng: Random) -> Sound:
        """A random sound, skipping files that cannot be decoded."""
        first = rng.randrange(len(self.sounds) or 1)
        for offset in range(len(self.sounds)):
            if (sound := self.sounds[first - offset]).usable:
                return sound
        raise InputError(f"{self.name} has no readable sound left for videos. Add some files.")


class Library:
    """All the sounds of a design: events by label, distractors and backgrounds."""

    def __init__(self, design: Design) -> None:
        self._seed = design.seed
        by_label = self._labelled(design)
        distractors = self._unlabelled(design.distractors, synth.DISTRACTORS, _LONGEST_EVENT_S)
        backgrounds = self._unlabelled(design.backgrounds, synth.BACKGROUNDS, _LONGEST_BACKGROUND_S)

        self._held_out: set[str] = set()
        self.clean: dict[tuple[str, str], list[Sound]] = {}
        """Sounds that no video uses, by label and split."""
        if design.clean_per_label:
            for label, sounds in by_label.items():
                self._hold_out(label, sounds)

        self.events = {
            label: SoundPool(f'"{label}"', self._not_held_out(sounds), label)
            for label, sounds in by_label.items()
        }
        self.distractors = SoundPool(str(design.distractors), self._not_held_out(distractors))
        self.backgrounds = SoundPool(str(design.backgrounds), self._not_held_out(backgrounds))
        self.rooms = SoundPool("rooms", self._synthesised([synth.room]))
        contents = repr((by_label, distractors, backgrounds, sorted(self._held_out)))
        self.sha256 = hashlib.sha256(contents.encode()).hexdigest()

    def _labelled(self, design: Design) -> dict[str, list[Sound]]:
        if design.sounds is None:
            synthesisers = _first_labels(design.labels, synth.SOUNDS)
            return {label: self._synthesised([synth.SOUNDS[label]]) for label in synthesisers}
        folders = label_folders(design.sounds)
        names = spellings(folders)
        paths: dict[str, list[Path]] = {name: [] for name in names.values()}
        for folder, files in folders.items():
            paths[names[label_key(folder)]] += files
        return {
            label: _load_files(paths[label], _LONGEST_EVENT_S)
            for label in _first_labels(design.labels, paths)
        }

    def _unlabelled(
        self, folder: Path | None, synthesisers: Sequence[synth.Synthesiser], longest_s: float
    ) -> list[Sound]:
        if folder is None:
            return self._synthesised(synthesisers)
        require_folder(folder)
        if not (paths := audio_files(folder)):
            raise InputError(f"No audio files in {folder}.")
        return _load_files(paths, longest_s)

    def _synthesised(self, synthesisers: Sequence[synth.Synthesiser]) -> list[Sound]:
        rng = Random(f"{self._seed}/{synthesisers[0].__name__}")
        shortest_s, longest_s = (5, 8) if synthesisers[0] in synth.BACKGROUNDS else (1.2, 3.5)
        return [
            Synthesised(
                synthesiser, rng.getrandbits(48), round(rng.uniform(shortest_s, longest_s), 2)
            )
            for _ in range(_INSTANCES_PER_CLASS)
            for synthesiser in synthesisers
        ]

    def _hold_out(self, label: str, sounds: list[Sound]) -> None:
        """Reserve whole recordings for validation and test, to prevent data leakage."""
        by_recording: dict[str, list[Sound]] = {}
        for sound in self._not_held_out(sounds):
            by_recording.setdefault(sound.recording, []).append(sound)
        shuffled = Random(f"{self._seed}/{label}").sample(list(by_recording), len(by_recording))
        readable = (name for name in shuffled if any(each.usable for each in by_recording[name]))
        for split in CLEAN_SPLITS:
            chosen = list(islice(readable, max(1, round(_HELD_OUT_SHARE * len(by_recording)))))
            self._held_out.update(chosen)
            self.clean[label, split] = [each for name in chosen for each in by_recording[name]]
        if next(readable, None) is None:
            raise InputError(
                f'"{label}" has too few readable recordings. It needs at least 3 different ones, '
                "to keep videos, validation and test apart."
            )

    def _not_held_out(self, sounds: list[Sound]) -> list[Sound]:
        return [sound for sound in sounds if sound.recording not in self._held_out]


def _first_labels(count: int | None, labels: Iterable[str]) -> list[str]:
    available = list(labels)
    if count is not None and count > len(available):
        raise InputError(f"{count} labels were asked for, but the sounds have {len(available)}.")
    return available[:count]


def _load_files(paths: list[Path], longest_s: float) -> list[Sound]:
    sounds: list[Sound] = []
    for path in paths:
        try:
            sounds.append(Recorded.from_file(path, longest_s))
        except OSError as error:
            log.warning("Skipping %s: %s.", path, error.strerror)
    return sounds
