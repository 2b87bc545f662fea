"""Reading answers: `detect`'s CSV with a column `correct`, label tracks, or example folders."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from earmark.audio.decode import UnreadableAudioError
from earmark.audio.resample import Recording
from earmark.datasets import files, track_index
from earmark.datasets.annotations import AnnotationFile, AnnotationReader
from earmark.datasets.csv_cells import BadRow, Cells, parse_int
from earmark.errors import InputError, did_you_mean
from earmark.progress import pluralise
from earmark.runs import event_audio, saved_model
from earmark.runs.answers import NewAnswer
from earmark.runs.catalog import TrainedRun
from earmark.runs.detect_files import display_name, open_recording
from earmark.text_files import read_text
from earmark.workspace import WorkspaceDir
from earmark.workspace.label_keys import label_key, strip_invisible
from earmark.workspace.schemas.datasets import Clip

log = logging.getLogger(__name__)

BACKGROUND = "background"  # An example or a label track's span with this name holds no label.
_VERDICTS = dict.fromkeys(("yes", "y", "true", "1", "1.0"), True)
_VERDICTS |= dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
_ROUNDING_S = 0.1  # A span may end this far past its recording.


class AnswerReader:
    """Reads the files of one batch. A mistake in any of them raises `InputError`."""

    def __init__(self, workspace: WorkspaceDir, run: TrainedRun, channel: int | None) -> None:
        self._workspace, self._run, self._channel = workspace, run, channel
        self._labels = {label_key(label): label for label in run.config.labels}
        self._open = cache(open_recording)
        self._answers: dict[tuple[str, str], list[NewAnswer]] = defaultdict(list)
        self._background: list[tuple[Recording, float, float]] = []

    def read(self, paths: Sequence[Path]) -> list[NewAnswer]:
        for path in paths:
            if (path / event_audio.LIST_NAME).is_file():  # As `listen --save` writes it.
                self._read_list(path / event_audio.LIST_NAME)
            elif path.is_dir() and not _holds_only_tracks(path):
                self._read_examples(path)
            elif path.suffix.lower() in files.AUDIO_SUFFIXES:
                raise InputError(
                    f"{path} is a recording. Put it in a folder named after its sound, and give "
                    "the folder above that. Or answer about it with `earmark review`."
                )
            else:
                self._read_list(path)
        for span in self._background:  # Last, so that it counts for the labels that were added.
            for label in self._labels.values():
                with suppress(BadRow):  # A yes for that span stands.
                    self._add(NewAnswer(*span, label, correct=False))
        if not self._answers:
            raise InputError(
                f"{', '.join(map(str, paths))} holds no answer. Write yes or no under correct."
            )
        return [answer for track in self._answers.values() for answer in track]

    def _read_list(self, path: Path) -> None:
        read_row = partial(self._read_row, is_track=path.suffix.lower() not in (".csv", ".tsv"))
        labels = list(self._labels.values())
        _AnswerListReader(path, self._workspace, labels).read(read_row)

    def _read_examples(self, root: Path) -> None:
        for name, paths in files.label_folders(root).items():
            for path in paths:
                try:
                    recording = self._recording(path, self._channel)
                    self._add_example(recording, 0.0, recording.duration_s, name)
                except BadRow as error:
                    raise InputError(f"{root}: {error}.") from None

    def _read_row(self, clip: Clip, cells: Cells, is_track: bool) -> None:
        verdict = strip_invisible(cells["correct"]).strip().casefold()
        if (correct := _VERDICTS.get(verdict or "yes")) is None:
            raise BadRow(f"correct ({cells['correct']}) should be yes, no, or blank for no answer")
        if not clip.labels:
            if verdict:
                raise BadRow("has no label")
            return  # An empty track.
        if not clip.path or clip.item_id != clip.path:
            raise BadRow(f"{clip.item_id} is no file on this machine, which an answer needs")
        if bool(cells["start"]) != bool(cells["end"]):
            raise BadRow("needs both a start and an end, or neither for the whole file")
        # Raven writes channel 1 for a mean of channels too.
        channel = parse_int(cells, "channel") if cells["selection"] and cells["channel"] else 1
        recording = self._recording(Path(clip.path), channel if channel > 1 else self._channel)
        start_s, length_s = clip.start_s or 0.0, recording.duration_s
        end_s = length_s if clip.end_s is None else clip.end_s
        if start_s >= length_s or end_s > length_s + _ROUNDING_S:
            raise BadRow(
                f"{start_s:g} to {end_s:g} s is outside {recording.path.name}, "
                f"which lasts {length_s:.1f} s"
            )
        span = recording, start_s, min(end_s, length_s)
        for name in clip.labels:
            if is_track and not verdict:
                self._add_example(*span, name)
            else:
                may_add = _VERDICTS.get(cells["adds_label"].casefold(), False)
                self._add(NewAnswer(*span, self._label(name, may_add), correct))

    def _add_example(self, recording: Recording, start_s: float, end_s: float, name: str) -> None:
        if label_key(name) == BACKGROUND and BACKGROUND not in self._labels:
            self._background.append((recording, start_s, end_s))
        else:
            self._add(NewAnswer(recording, start_s, end_s, self._label(name, may_add=True), True))

    def _recording(self, path: Path, channel: int | None) -> Recording:
        try:
            return self._open(path, channel)
        except UnreadableAudioError as reason:
            raise BadRow(f"{display_name(str(path))} {reason}") from None

    def _label(self, name: str, may_add: bool) -> str:
        """In the run's spelling. Only examples and tracks add a label, so a typing error cannot."""
        run, known = self._run, self._run.config.labels
        if (key := label_key(name)) not in self._labels:
            unknown = f'{run.version.name} has no label "{name}".'
            if not (may_add and key):
                hint = did_you_mean(name, known) or (
                    f" It has: {', '.join(known)}. To add one, teach a folder of its examples"
                )
                raise BadRow(unknown + hint)
            if not saved_model.can_fine_tune(run.folder):
                raise BadRow(
                    f"{unknown} Only a linear probe from this version of earmark can learn a new "
                    "one"
                )
            self._labels[key] = strip_invisible(name).strip()
        return self._labels[key]

    def _add(self, answer: NewAnswer) -> None:
        """Two answers that share half of the longer span must agree."""
        track = self._answers[answer.recording.sha256, answer.label]
        for other in (each for each in track if each.correct != answer.correct):
            shared_s = min(answer.end_s, other.end_s) - max(answer.start_s, other.start_s)
            if 2 * shared_s >= max(each.end_s - each.start_s for each in (answer, other)):
                raise BadRow(
                    f'"{answer.label}" from {answer.start_s:g} to {answer.end_s:g} s of '
                    f"{answer.recording.path.name} is answered both yes and no"
                )
        if answer not in track:
            track.append(answer)


class _AnswerListReader(AnnotationReader):
    """A CSV of answers needs the column `correct`, and its rows with a blank there are skipped."""

    needed_columns = ("file", "label")

    def select_files(self, files: list[Path]) -> list[Path]:
        """A track that is as `detect` wrote it has not been checked, so it holds no answers."""
        index = track_index.read(files[0].parent)
        edited = [
            track
            for track in files
            if track.name not in index
            or index[track.name].written != track_index.digest(read_text(track))
        ]
        if count := len(files) - len(edited):
            unedited = "track[s] [is|are] as `detect` wrote [it|them], and [is|are] skipped"
            log.warning("%s.", pluralise(count, unedited))
        return edited

    def check_columns(self, table: AnnotationFile) -> None:
        super().check_columns(table)
        if "correct" in (names := table.header.names):
            return
        where, rows = f"{table.path}, line {table.header.line}", list(table.rows())
        for at, title in enumerate(table.titles):
            cells = {row[at].casefold() for row in rows if at < len(row)}
            if not names[at] and cells & {"no", "n", "false"}:
                raise InputError(f'{where}: "{title}" seems to hold answers. Title it correct.')
        if not table.needs_labels:  # In a label track, each label is a yes.
            raise InputError(
                f"{where}: there is no column titled correct. Add it, and write yes or no in the "
                "rows that you have listened to."
            )

    def audio_finder(self, table: AnnotationFile) -> Callable[[str], Clip]:
        if table.source_title in ("", "beginpath", "beginfile"):
            return super().audio_finder(table)
        return self.resolver.file_only

    def is_skipped(self, table: AnnotationFile, cells: Cells) -> bool:
        return "correct" in table.header.names and not strip_invisible(cells["correct"]).strip()


def _holds_only_tracks(folder: Path) -> bool:
    """Whether it has label tracks, and no subfolder of recordings."""
    has_examples = any(file.parent != folder for file in files.audio_files(folder))
    return any(folder.glob("[!.]*.txt")) and not has_examples
