"""AudioSet: the balanced list is train, and the evaluation list test.

Gemmeke et al., "Audio Set: An ontology and human-labeled dataset for audio events", ICASSP 2017.
The lists are CC BY 4.0.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from earmark.datasets.files import require_folder
from earmark.datasets.readers.audioset_files import AudioFolder
from earmark.datasets.readers.audioset_lists import Classes, Segment, segments
from earmark.datasets.readers.audioset_validation import PER_CLASS, Draw
from earmark.datasets.readers.listing import Listing, Options, span_id
from earmark.errors import InputError
from earmark.sources.addresses import youtube_item
from earmark.workspace.rows.datasets import Clip, Split

CLASSES = "class_labels_indices.csv"
BALANCED = "balanced_train_segments.csv"
EVALUATION = "eval_segments.csv"
UNBALANCED = "unbalanced_train_segments.csv"
_HELD_OUT: dict[Split, float] = {"train": 0.9, "val": 0.1}


def read(root: Path, options: Options) -> Listing:
    require_folder(root)
    if not any((root / name).exists() for name in (BALANCED, EVALUATION)):
        raise InputError(f"{root} has neither {BALANCED} nor {EVALUATION}. Put Google's there.")
    classes = Classes(root / CLASSES, options.classes)
    audio = AudioFolder(options.audio) if options.audio else None
    notes: list[str] = []

    def listed(name: str, split: str) -> list[Segment]:
        if (root / name).exists():
            return list(segments(root / name, classes, notes))
        notes.append(f"{root} has no {name}, so there are no {split} clips.")
        return []

    train, test = listed(BALANCED, "training"), listed(EVALUATION, "test")
    val: list[Segment] = []
    if options.validation:
        val = list(segments(options.validation, classes, notes))
        _check_validation(options.validation, val, test)
    elif train:
        taken = _videos(train + test)
        if (root / UNBALANCED).exists():
            offered = segments(root / UNBALANCED, classes, notes)
            val = _drawn((s for s in offered if s.video not in taken), audio, options.seed)
        notes.append(_origin_of(val, classes, root / UNBALANCED, options))

    held_out = _videos(val + test)
    if shared := sum(segment.video in held_out for segment in train):
        notes.append(f"{shared} training clips are of validation or test videos: left out.")
    clips = [
        *(_clip(s, "train" if val else None) for s in train if s.video not in held_out),
        *(_clip(segment, "val") for segment in val),
        *(_clip(segment, "test") for segment in test),
    ]
    if not clips:
        raise InputError(f"No clip in {root} has any of the classes in {options.classes}.")
    return Listing(audio.adopt(clips, notes) if audio else clips, notes=notes, shares=_HELD_OUT)


def _check_validation(path: Path, val: Sequence[Segment], test: Sequence[Segment]) -> None:
    if not val:
        raise InputError(f"No clip in {path} has any of the classes that --classes keeps.")
    if shared := _videos(val) & _videos(test):
        raise InputError(
            f"{path} shares {len(shared)} videos with {EVALUATION}, such as {min(shared)}. "
            "Remove them, or the epoch would be chosen on test audio."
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
        but = f", except for {short} classes that have fewer" if short else ""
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


def _clip(segment: Segment, split: Split | None) -> Clip:
    video, start_s, end_s, labels = segment
    item = youtube_item(video)
    clip_id = span_id(video, start_s, end_s)
    return Clip(clip_id, video, item.source, labels, video, split, start_s, end_s, url=item.url)
