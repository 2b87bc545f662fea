"""AudioSet: the balanced list is train, unless another is named, and the evaluation list test.

Gemmeke et al., "Audio Set: An ontology and human-labeled dataset for audio events", ICASSP 2017.
The lists are CC BY 4.0.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from earmark.datasets import clip_table
from earmark.datasets.files import require_folder
from earmark.datasets.readers.audioset.files import AudioFolder
from earmark.datasets.readers.audioset.lists import Classes, Segment, segments
from earmark.datasets.readers.audioset.validation import PER_CLASS, Draw
from earmark.datasets.readers.listing import Listing, Options, span_id
from earmark.errors import InputError
from earmark.progress import counted, inflected
from earmark.sources.sites.youtube import youtube_item
from earmark.workspace.rows.datasets import Split

OPTIONS = ("seed", "validation", "classes", "audio")
CLASSES = "class_labels_indices.csv"
BALANCED = "balanced_train_segments.csv"
EVALUATION = "eval_segments.csv"
UNBALANCED = "unbalanced_train_segments.csv"
_HELD_OUT: dict[Split, float] = {"train": 0.9, "val": 0.1}


def read(path: Path, options: Options) -> Listing:
    root, training = _folder_and_training_list(path)
    classes = Classes(root / CLASSES, options.classes)
    audio = AudioFolder(options.audio) if options.audio else None
    notes: list[str] = []

    def listed(name: str, split: str) -> list[Segment]:
        if (root / name).exists():
            return list(segments(root / name, classes, notes))
        notes.append(f"{root} has no {name}, so there are no {split} clips.")
        return []

    train, test = listed(training, "training"), listed(EVALUATION, "test")
    val: list[Segment] = []
    if options.validation:
        val = list(segments(options.validation, classes, notes))
        _check_validation(options.validation, val, test)
    elif train:
        if (root / UNBALANCED).exists():
            is_train = training == UNBALANCED
            offered = train if is_train else segments(root / UNBALANCED, classes, notes)
            taken = _videos(test if is_train else train + test)
            val = _drawn((s for s in offered if s.video not in taken), audio, options.seed)
        notes.append(_origin_of(val, classes, root / UNBALANCED, options))

    held_out = _videos(val + test)
    kept = [segment for segment in train if segment.video not in held_out]
    if shared := len(train) - len(kept):
        note = "training clip[s] [is of a|are of] validation or test video[s]: left out."
        notes.append(counted(shared, note))
    if not (chosen := kept + val + test):
        raise InputError(f"No clip in {root} has any of the classes in {options.classes}.")
    splits = ["train" if val else None] * len(kept) + ["val"] * len(val) + ["test"] * len(test)
    files = audio.adopt(chosen, notes) if audio else {}
    clips = clip_table.replaced(_clips(chosen), split=splits, **files)
    return Listing(clips, notes=notes, shares=_HELD_OUT)


def _folder_and_training_list(path: Path) -> tuple[Path, str]:
    if path.is_file():
        if path.name in (EVALUATION, CLASSES):
            raise InputError(f"{path} is no list to train on. Give its folder.")
        return path.parent, path.name
    require_folder(path)
    if not any((path / name).exists() for name in (BALANCED, EVALUATION, UNBALANCED)):
        raise InputError(f"{path} has neither {BALANCED} nor {EVALUATION}. Put Google's there.")
    is_alone = (path / UNBALANCED).exists() and not (path / BALANCED).exists()
    return path, UNBALANCED if is_alone else BALANCED


def _check_validation(path: Path, val: Sequence[Segment], test: Sequence[Segment]) -> None:
    if not val:
        raise InputError(f"No clip in {path} has any of the classes that --classes keeps.")
    if shared := _videos(val) & _videos(test):
        raise InputError(
            f"{path} shares {counted(len(shared), 'video[s]')} with {EVALUATION}, "
            f"such as {min(shared)}. {inflected(len(shared), 'Remove [it|them]')}, "
            "or the epoch would be chosen on test audio."
        )


def _drawn(offered: Iterable[Segment], audio: AudioFolder | None, seed: int) -> list[Segment]:
    """Nothing, where the user's audio cannot fill half of the places that the list can."""
    from_list, from_audio = Draw(seed), Draw(seed)
    for segment in offered:
        from_list.offer(segment)
        if audio and audio.has(segment.video, segment.start_s, segment.end_s):
            from_audio.offer(segment)
    if audio is None:
        return from_list.drawn()
    return from_audio.drawn() if 2 * from_audio.places_filled() >= from_list.places_filled() else []


def _origin_of(val: Sequence[Segment], classes: Classes, unbalanced: Path, options: Options) -> str:
    if val:
        sizes = Counter(label for segment in val for label in segment.labels)
        short = sum(sizes[label] < PER_CLASS for label in classes.kept)
        but = f", except for {counted(short, 'class[es] that [has|have]')} fewer" if short else ""
        return f"Validation was drawn from {UNBALANCED}: at least {PER_CLASS} clips per class{but}."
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


def _videos(listed: Iterable[Segment]) -> set[str]:
    return {segment.video for segment in listed}


def _clips(listed: Sequence[Segment]) -> pa.Table:
    videos = pa.array([segment.video for segment in listed])
    span_of, blank = cache(span_id), youtube_item("")
    spans = pa.array([span_of("", segment.start_s, segment.end_s) for segment in listed])
    return clip_table.of_columns(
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
