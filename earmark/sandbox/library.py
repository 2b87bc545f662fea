"""The sounds that a world draws on, with some recordings held back for the clean sets."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from random import Random

from earmark.datasets.files import audio_files, label_folders, require_folder
from earmark.datasets.labels import label_key, spellings
from earmark.errors import InputError
from earmark.sandbox import synth
from earmark.sandbox.design import Design
from earmark.sandbox.sounds import Recorded, Sound, Synthesised

log = logging.getLogger(__name__)

CLEAN_SPLITS = ("val", "test")
_HELD_OUT_SHARE = 0.2
_INSTANCES_PER_VOICE = 500
_LONGEST_EVENT_S = 10
_LONGEST_BACKGROUND_S = 45


@dataclass(frozen=True)
class Pool:
    name: str
    sounds: Sequence[Sound]
    label: str | None = None

    def draw(self, rng: Random) -> Sound:
        first = rng.randrange(len(self.sounds) or 1)
        for offset in range(len(self.sounds)):
            if (sound := self.sounds[first - offset]).usable:
                return sound
        raise InputError(f"{self.name} has no readable sound left for videos. Add some files.")


class Library:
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
            label: Pool(f'"{label}"', self._free(sounds), label)
            for label, sounds in by_label.items()
        }
        self.distractors = Pool(str(design.distractors), self._free(distractors))
        self.backgrounds = Pool(str(design.backgrounds), self._free(backgrounds))
        self.rooms = Pool("rooms", self._instances([synth.room]))
        contents = repr((by_label, distractors, backgrounds, sorted(self._held_out)))
        self.sha256 = hashlib.sha256(contents.encode()).hexdigest()

    def _labelled(self, design: Design) -> dict[str, list[Sound]]:
        if design.sounds is None:
            voices = _first(design.labels, synth.SOUNDS)
            return {label: self._instances([synth.SOUNDS[label]]) for label in voices}
        folders = label_folders(design.sounds)
        names = spellings(folders)
        paths: dict[str, list[Path]] = {name: [] for name in names.values()}
        for folder, files in folders.items():
            paths[names[label_key(folder)]] += files
        return {
            label: _recordings(paths[label], _LONGEST_EVENT_S)
            for label in _first(design.labels, paths)
        }

    def _unlabelled(
        self, folder: Path | None, voices: Sequence[synth.Voice], longest_s: float
    ) -> list[Sound]:
        if folder is None:
            return self._instances(voices)
        require_folder(folder)
        if not (paths := audio_files(folder)):
            raise InputError(f"No audio files in {folder}.")
        return _recordings(paths, longest_s)

    def _instances(self, voices: Sequence[synth.Voice]) -> list[Sound]:
        rng = Random(f"{self._seed}/{voices[0].__name__}")
        shortest_s, longest_s = (5, 8) if voices[0] in synth.BACKGROUNDS else (1.2, 3.5)
        return [
            Synthesised(voice, rng.getrandbits(48), round(rng.uniform(shortest_s, longest_s), 2))
            for _ in range(_INSTANCES_PER_VOICE)
            for voice in voices
        ]

    def _hold_out(self, label: str, sounds: list[Sound]) -> None:
        takes: dict[str, list[Sound]] = {}
        for sound in self._free(sounds):
            takes.setdefault(sound.recording, []).append(sound)
        shuffled = Random(f"{self._seed}/{label}").sample(list(takes), len(takes))
        readable = (name for name in shuffled if any(take.usable for take in takes[name]))
        for split in CLEAN_SPLITS:
            chosen = list(islice(readable, max(1, round(_HELD_OUT_SHARE * len(takes)))))
            self._held_out.update(chosen)
            self.clean[label, split] = [take for name in chosen for take in takes[name]]
        if next(readable, None) is None:
            raise InputError(
                f'"{label}" has too few readable recordings. It needs at least 3 different ones, '
                "to keep videos, validation and test apart."
            )

    def _free(self, sounds: list[Sound]) -> list[Sound]:
        return [sound for sound in sounds if sound.recording not in self._held_out]


def _first(count: int | None, labels: Iterable[str]) -> list[str]:
    available = list(labels)
    if count is not None and count > len(available):
        raise InputError(f"{count} labels were asked for, but the sounds have {len(available)}.")
    return available[:count]


def _recordings(paths: list[Path], longest_s: float) -> list[Sound]:
    sounds: list[Sound] = []
    for path in paths:
        try:
            sounds.append(Recorded.from_file(path, longest_s))
        except OSError as error:
            log.warning("Skipping %s: %s.", path, error.strerror)
    return sounds
