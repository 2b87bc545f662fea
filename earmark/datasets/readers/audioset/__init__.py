"""AudioSet: the balanced list is train, unless another is named, and the evaluation list test.

Gemmeke et al., "Audio Set: An ontology and human-labeled dataset for audio events", ICASSP 2017.
The lists are CC BY 4.0.
"""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from hashlib import blake2b
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from earmark.datasets import clip_table
from earmark.datasets.files import require_folder
from earmark.datasets.manifest import ClipManifest, ImportOptions, span_id
from earmark.datasets.readers.audioset.files import (
    AudioFolder,
    AudioSetSegment,
    ClassIndex,
    read_segments,
)
from earmark.errors import InputError
from earmark.progress import inflect, pluralise
from earmark.sources.sites.youtube import youtube_item
from earmark.workspace.schemas.datasets import Split

OPTIONS = ("seed", "validation", "classes", "audio")
CLASSES = "class_labels_indices.csv"
BALANCED = "balanced_train_segments.csv"
EVALUATION = "eval_segments.csv"
UNBALANCED = "unbalanced_train_segments.csv"
_HOLDOUT_FRACTIONS: dict[Split, float] = {"train": 0.9, "val": 0.1}

VAL_CLIPS_PER_CLASS = 30


def read(path: Path, options: ImportOptions) -> ClipManifest:
    root, training = _folder_and_training_list(path)
    classes = ClassIndex(root / CLASSES, options.classes)
    audio = AudioFolder(options.audio) if options.audio else None
    notes: list[str] = []

    def listed(name: str, split: str) -> list[AudioSetSegment]:
        if (root / name).exists():
            return list(read_segments(root / name, classes, notes))
        notes.append(f"{root} has no {name}, so there are no {split} clips.")
        return []

    train, test = listed(training, "training"), listed(EVALUATION, "test")
    val: list[AudioSetSegment] = []
    if options.validation:
        val = list(read_segments(options.validation, classes, notes))
        _check_validation(options.validation, val, test)
    elif train:
        if (root / UNBALANCED).exists():
            is_train = training == UNBALANCED
            candidates = train if is_train else read_segments(root / UNBALANCED, classes, notes)
            taken = _videos(test if is_train else train + test)
            val = _sample_validation(
                (s for s in candidates if s.video not in taken), audio, options.seed
            )
        notes.append(_validation_note(val, classes, root / UNBALANCED, options))

    held_out = _videos(val + test)
    kept = [segment for segment in train if segment.video not in held_out]
    if shared := len(train) - len(kept):
        note = "training clip[s] [is of a|are of] validation or test video[s]: left out."
        notes.append(pluralise(shared, note))
    if not (chosen := kept + val + test):
        raise InputError(f"No clip in {root} has any of the classes in {options.classes}.")
    splits = ["train" if val else None] * len(kept) + ["val"] * len(val) + ["test"] * len(test)
    files = audio.path_columns(chosen, notes) if audio else {}
    clips = clip_table.with_columns(_clips(chosen), split=splits, **files)
    return ClipManifest(clips, notes=notes, split_fractions=_HOLDOUT_FRACTIONS)


def _folder_and_training_list(path: Path) -> tuple[Path, str]:
    if path.is_file():
        if path.name in (EVALUATION, CLASSES):
            raise InputError(f"{path} is not a training manifest. Give its folder.")
        return path.parent, path.name
    require_folder(path)
    if not any((path / name).exists() for name in (BALANCED, EVALUATION, UNBALANCED)):
        raise InputError(f"{path} has neither {BALANCED} nor {EVALUATION}. Put Google's there.")
    is_alone = (path / UNBALANCED).exists() and not (path / BALANCED).exists()
    return path, UNBALANCED if is_alone else BALANCED


def _check_validation(
    path: Path, val: Sequence[AudioSetSegment], test: Sequence[AudioSetSegment]
) -> None:
    if not val:
        raise InputError(f"No clip in {path} has any of the classes that --classes keeps.")
    if shared := _videos(val) & _videos(test):
        raise InputError(
            f"{path} shares {pluralise(len(shared), 'video[s]')} with {EVALUATION}, "
            f"such as {min(shared)}. {inflect(len(shared), 'Remove [it|them]')}, "
            "or the epoch would be chosen on test audio."
        )


def _sample_validation(
    candidates: Iterable[AudioSetSegment], audio: AudioFolder | None, seed: int
) -> list[AudioSetSegment]:
    """Sample a validation set, from the user's audio if there is any.

    Empty if that audio supplies under half of the candidates that the list does.
    """
    from_list, from_audio = ValidationSampler(seed), ValidationSampler(seed)
    for segment in candidates:
        from_list.add(segment)
        if audio and audio.has(segment.video, segment.start_s, segment.end_s):
            from_audio.add(segment)
    if audio is None:
        return from_list.sample()
    return from_audio.sample() if 2 * from_audio.n_candidates() >= from_list.n_candidates() else []


def _validation_note(
    val: Sequence[AudioSetSegment], classes: ClassIndex, unbalanced: Path, options: ImportOptions
) -> str:
    if val:
        sizes = Counter(label for segment in val for label in segment.labels)
        short = sum(sizes[label] < VAL_CLIPS_PER_CLASS for label in classes.kept)
        but = f", except for {pluralise(short, 'class[es] that [has|have]')} fewer" if short else ""
        return (
            f"Validation was drawn from {UNBALANCED}: "
            f"at least {VAL_CLIPS_PER_CLASS} clips per class{but}."
        )
    if not unbalanced.exists():
        cause = f"{unbalanced.parent} has no {UNBALANCED}"
    elif options.audio:
        cause = f"{options.audio} has too few clips of {UNBALANCED}"
    else:
        cause = f"{unbalanced} has no other videos with these classes"
    return (
        f"{cause}, so a tenth of the training clips is held out for validation. "
        "To train on them all, give --validation FILE."
    )


def _videos(listed: Iterable[AudioSetSegment]) -> set[str]:
    return {segment.video for segment in listed}


def _clips(listed: Sequence[AudioSetSegment]) -> pa.Table:
    videos = pa.array([segment.video for segment in listed])
    span_of, blank = cache(span_id), youtube_item("")
    spans = pa.array([span_of("", segment.start_s, segment.end_s) for segment in listed])
    return clip_table.from_columns(
        len(listed),
        clip_id=pc.binary_join_element_wise(videos, spans, ""),
        item_id=videos,
        source=blank.source,
        labels=[segment.labels for segment in listed],
        group_id=videos,
        start_s=[segment.start_s for segment in listed],
        end_s=[segment.end_s for segment in listed],
        url=pc.binary_join_element_wise(blank.url, videos, ""),
    )


class ValidationSampler:
    """Bottom-k sampling per class, in one pass over the unbalanced list's two million rows.

    Each video gets a seeded hash, and each class keeps only its lowest. So memory does not grow
    with the list, and the order of its rows does not matter.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._lowest: dict[str, list[tuple[bytes, AudioSetSegment]]] = defaultdict(list)

    def add(self, segment: AudioSetSegment) -> None:
        entry = blake2b(f"{self._seed} {segment.video}".encode(), digest_size=8).digest(), segment
        for label in segment.labels:
            lowest = self._lowest[label]
            if (len(lowest) < VAL_CLIPS_PER_CLASS or entry < lowest[-1]) and entry not in lowest:
                insort(lowest, entry)
                del lowest[VAL_CLIPS_PER_CLASS:]

    def sample(self) -> list[AudioSetSegment]:
        """Fill rare classes first. Their clips count for common ones too, which saves downloads."""
        chosen: set[AudioSetSegment] = set()
        counts: Counter[str] = Counter()
        # The more clips a class has, the lower its largest kept hash.
        for label in sorted(self._lowest, key=lambda x: (self._lowest[x][-1], x), reverse=True):
            for _, segment in self._lowest[label]:
                if counts[label] < VAL_CLIPS_PER_CLASS and segment not in chosen:
                    chosen.add(segment)
                    counts.update(segment.labels)
        return sorted(chosen)

    def n_candidates(self) -> int:
        return sum(map(len, self._lowest.values()))
