"""Reading answers: `detect`'s CSV with a column `correct`, label tracks, or example folders."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from earmark.audio.decode import UnreadableAudioError
from earmark.audio.resample import Recording
from earmark.datasets import files
from earmark.datasets.annotations import read_annotations
from earmark.datasets.csv_cells import BadRow, Cells
from earmark.errors import InputError, did_you_mean
from earmark.runs import saved_model
from earmark.runs.answers import NewAnswer, span_key
from earmark.runs.catalog import TrainedRun
from earmark.runs.detect_files import display_name, open_recording
from earmark.workspace import WorkspaceDir
from earmark.workspace.label_keys import label_key, strip_invisible
from earmark.workspace.schemas.datasets import Clip

BACKGROUND = "background"  # A folder of examples with this name holds none of the labels.
_VERDICTS = dict.fromkeys(("yes", "y", "true", "1", "1.0"), True)
_VERDICTS |= dict.fromkeys(("no", "n", "false", "0", "0.0"), False)
_ROUNDING_S = 0.1  # A span may end this far past its recording.


class AnswerReader:
    """Reads the files of one batch. A mistake in any of them raises `InputError`."""

    def __init__(self, workspace: WorkspaceDir, run: TrainedRun, channel: int | None) -> None:
        self._workspace, self._run, self._channel = workspace, run, channel
        self._labels = {label_key(label): label for label in run.config.labels}
        self._open = cache(open_recording)
        self._answers: dict[str, NewAnswer] = {}

    def read(self, paths: Sequence[Path]) -> list[NewAnswer]:
        for path in paths:
            if path.is_dir() and not _holds_only_tracks(path):
                self._read_examples(path)
            elif path.suffix.lower() in files.AUDIO_SUFFIXES:
                raise InputError(
                    f"{path} is a recording. Put it in a folder named after its sound, and give "
                    "the folder above that. Or answer about it with `earmark review`."
                )
            else:
                labels = list(self._labels.values())
                read_annotations(path, self._workspace, self._read_row, labels, are_answers=True)
        if not self._answers:
            raise InputError(
                f"{', '.join(map(str, paths))} holds no answer. Write yes or no under correct."
            )
        return list(self._answers.values())

    def _read_examples(self, root: Path) -> None:
        by_label = files.label_folders(root)
        is_background = {
            name: label_key(name) == BACKGROUND and BACKGROUND not in self._labels
            for name in by_label
        }
        # Background comes last, so that it is a "no" for the labels that the others add too.
        for name in sorted(by_label, key=is_background.__getitem__):
            for path in by_label[name]:
                try:
                    recording, correct = self._recording(path), not is_background[name]
                    for label in [self._label(name, True)] if correct else self._labels.values():
                        self._add(NewAnswer(recording, 0.0, recording.duration_s, label, correct))
                except BadRow as error:
                    raise InputError(f"{root}: {error}.") from None

    def _read_row(self, clip: Clip, cells: Cells) -> None:
        verdict = strip_invisible(cells["correct"]).strip().casefold()
        if (correct := _VERDICTS.get(verdict or "yes")) is None:
            raise BadRow(f"correct ({cells['correct']}) should be yes, no, or blank for no answer")
        if not clip.labels:
            if verdict:
                raise BadRow("has no label")
            return  # An empty track.
        if not clip.path or clip.item_id != clip.path:
            raise BadRow(f"{clip.item_id} is no file on this machine, which an answer needs")
        if cells["start"] and not cells["end"]:
            raise BadRow("has a start and no end")
        recording = self._recording(Path(clip.path))
        start_s, length_s = clip.start_s or 0.0, recording.duration_s
        end_s = length_s if clip.end_s is None else clip.end_s
        if start_s >= length_s or end_s > length_s + _ROUNDING_S:
            raise BadRow(
                f"{start_s:g} to {end_s:g} s is outside {recording.path.name}, "
                f"which lasts {length_s:.1f} s"
            )
        for name in clip.labels:
            label = self._label(name, may_add=not verdict)
            self._add(NewAnswer(recording, start_s, min(end_s, length_s), label, correct))

    def _recording(self, path: Path) -> Recording:
        try:
            return self._open(path, self._channel)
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
                    f"{unknown} Only a probe that this earmark trained can learn a new one"
                )
            self._labels[key] = strip_invisible(name).strip()
        return self._labels[key]

    def _add(self, answer: NewAnswer) -> None:
        if self._answers.setdefault(span_key(answer), answer).correct != answer.correct:
            raise BadRow(
                f'"{answer.label}" from {answer.start_s:g} to {answer.end_s:g} s of '
                f"{answer.recording.path.name} is answered both yes and no"
            )


def _holds_only_tracks(folder: Path) -> bool:
    """Whether it has label tracks, and no subfolder of recordings."""
    has_examples = any(file.parent != folder for file in files.audio_files(folder))
    return any(folder.glob("[!.]*.txt")) and not has_examples
