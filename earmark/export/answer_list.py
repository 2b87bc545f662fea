"""Writing a run's answers and their audio, in the form that `teach` reads."""

import csv
import shutil
from collections.abc import Sequence
from pathlib import Path

from earmark.datasets.csv_cells import LabelCodec, escape_formula
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.teaching import Answer


def write(workspace: WorkspaceDir, answers: Sequence[Answer], folder: Path) -> None:
    """Times count from the start of each copy. The names of the user's own files are left out."""
    (folder / "answers").mkdir()
    for copy in {answer.audio for answer in answers}:
        shutil.copyfile(workspace.root / copy, folder / copy)
    codec = LabelCodec(lambda: (answer.label for answer in answers))
    with (folder / "answers.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "start_s", "end_s", "label", "correct", "adds_label"])
        for each in answers:
            span = each.start_s, min(each.end_s, each.audio_end_s)
            times = (round(seconds - each.audio_start_s, 3) for seconds in span)
            label = escape_formula(codec.write((each.label,)))
            flags = ("yes" if flag else "no" for flag in (each.correct, each.adds_label))
            writer.writerow([each.audio, *times, label, *flags])
