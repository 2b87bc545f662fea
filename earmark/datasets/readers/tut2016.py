"""TUT Sound Events 2016. Each event is a clip: a span of a recording of several minutes.

Mesaros, Heittola and Virtanen, "TUT Database for Acoustic Scene Classification and Sound Event
Detection", EUSIPCO 2016. Its licence is the EULA.pdf in the download.
"""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from earmark.datasets.csv_cells import BadRow, Cells, parse_seconds, parse_span, required_cell
from earmark.datasets.csv_io import Columns, read_table
from earmark.datasets.files import AudioByStem, dataset_root, find_metadata_file, require_single
from earmark.datasets.manifest import ClipManifest, ImportOptions, local_clip, span_id
from earmark.errors import InputError
from earmark.progress import pluralise
from earmark.text_files import read_text
from earmark.workspace.schemas.datasets import Clip
from earmark.workspace.web_video_labels import scene_label

_ROW = ["file", "scene", "onset", "offset", "event", "event type", "recording"]
_META = Columns(_ROW[:5], _ROW[5:], positional=True)
_ANNOTATION = Columns(_ROW[2:5], positional=True)
_FOLD = Columns(_ROW[:1], _ROW[1:], positional=True)
_FOLD_NAME = re.compile(r"[^.].*_fold(\d+)_(test|evaluate)\.txt")


class _TutEvent(NamedTuple):
    recording: str
    scene: str
    name: str
    start_s: float
    end_s: float | None


def read(path: Path, options: ImportOptions) -> ClipManifest:
    listed = find_metadata_file(path, "meta.txt")
    if listed and listed.suffix != ".ann":
        root, rows = dataset_root(listed), read_table(listed, _META, _parse)
    else:
        root, rows = _read_ann_folder(path)
    with_length = [row for row in rows if row.end_s != row.start_s]
    if not with_length:
        raise InputError(f"Every event in {path} ends as it starts.")
    audio, events = AudioByStem(root), list(dict.fromkeys(with_length))
    clips = [_clip(event, audio) for event in events]

    fold_of, recordings = _folds(root), {event.recording for event in events}
    if options.folds and (unplaced := sorted(recordings - fold_of.keys())):
        raise InputError(
            f"{root / 'evaluation_setup'} gives no fold for "
            f"{pluralise(len(unplaced), 'recording[s]')}, such as {unplaced[0]}. "
            "Unpack it there, or leave --folds out."
        )
    folds = {
        clip.clip_id: fold_of[event.recording]
        for clip, event in zip(clips, events, strict=True)
        if event.recording in fold_of
    }

    notes = []
    if instants := len(rows) - len(with_length):
        note = "event[s] [ends as it starts|end as they start], and [was|were] left out."
        notes.append(pluralise(instants, note))
    if repeats := len(with_length) - len(events):
        notes.append(
            pluralise(repeats, "row[s] [repeats|repeat] an event, and [was|were] left out.")
        )
    if unlisted := sorted((audio.stems | fold_of.keys()) - recordings):
        recordings_have = pluralise(len(unlisted), "recording[s] [has|have]")
        notes.append(f"{recordings_have} no listed event, such as {unlisted[0]}.")
    return ClipManifest(clips, folds, notes)


def _read_ann_folder(path: Path) -> tuple[Path, list[_TutEvent]]:
    """The dataset's root and its events, from `meta/<scene>/<recording>.ann`."""
    patterns = ("meta/*/*.ann", "*/meta/*/*.ann", "*/*.ann" if path.name == "meta" else None)
    files = [path] if path.is_file() else [f for p in patterns if p for f in sorted(path.glob(p))]
    files = [file.absolute() for file in files if not file.name.startswith(".")]
    events = [event for file in files for event in _read_ann_file(file)]
    if not events:
        raise InputError(f"{path} has no meta.txt, and no events in meta/<scene>/*.ann.")
    return require_single(path, {file.parent.parent.parent for file in files}), events


def _read_ann_file(file: Path) -> list[_TutEvent]:
    if not read_text(file).strip():
        return []
    location = {"file": file.name, "scene": file.parent.name}
    return read_table(file, _ANNOTATION, lambda cells: _parse({**cells, **location}))


def _parse(cells: Cells) -> _TutEvent:
    file, scene, _, _, name = (required_cell(cells, column) for column in _META.required)
    onset_s = parse_seconds(cells, "onset") or 0.0
    # TUT's own lists have events of no length, which must not stop an import.
    is_instant = onset_s == parse_seconds(cells, "offset")
    times = (onset_s, onset_s) if is_instant else parse_span(cells, "onset", "offset")
    return _TutEvent(PureWindowsPath(file).stem, scene, " ".join(name.split()), *times)


def _clip(event: _TutEvent, audio: AudioByStem) -> Clip:
    recording, scene, name, start_s, end_s = event
    # Two sounds may have the same span.
    clip_id = f"{span_id(f'{scene}/{recording}', start_s, end_s)}/{name}"
    file = audio.file(Path("audio", scene, f"{recording}.wav"))
    whole = local_clip(clip_id, file, (scene_label(scene, name),), f"tut-{recording}")
    return replace(whole, start_s=start_s, end_s=end_s)


def _folds(root: Path) -> dict[str, int]:
    """A recording's fold is the one that tests on it."""
    folds: dict[str, int] = {}
    for file in sorted(root.glob("evaluation_setup/*.txt")):
        if named := _FOLD_NAME.fullmatch(file.name):

            def add(cells: Cells, fold: int = int(named[1])) -> None:
                recording = PureWindowsPath(required_cell(cells, "file")).stem
                if folds.setdefault(recording, fold) != fold:
                    raise BadRow(f"{recording} is tested in fold {folds[recording]} too")

            read_table(file, _FOLD, add)
    return folds
