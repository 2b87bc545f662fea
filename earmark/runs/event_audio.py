"""Saving the audio of live events, with a CSV file in which each can be marked right or wrong."""

import csv
import io
import logging
import os
from collections import deque
from pathlib import Path

import numpy as np
import soundfile

from earmark.audio.live import Block
from earmark.datasets.csv_cells import escape_formula
from earmark.errors import InputError
from earmark.runs.listening import LiveEvent, Output
from earmark.workspace import filesystem
from earmark.workspace.keys import safe_file_name

log = logging.getLogger(__name__)

LIST_NAME = "events.csv"
CONTEXT_S = 3  # On each side.
LONGEST_S = 60  # Of a longer event, only this much is saved.
_HEADER = b"file,start_s,end_s,label,correct"
_HISTORY_S = 30  # More than any model takes to report an event.


class EventAudio(Output):
    def __init__(self, folder: Path) -> None:
        self._folder, self._list = folder, folder / LIST_NAME
        self._history: deque[Block] = deque()
        self._unsaved: dict[tuple[str, float], LiveEvent] = {}
        self._is_failing = False
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with self._list.open("a+b") as file:
                file.seek(0)
                header = file.readline(1000).decode("utf-8-sig", errors="replace")
        except OSError as error:
            raise InputError(f"Events cannot be saved in {folder}: {error.strerror}.") from None
        columns = header.strip().replace('"', "").split(",")
        if header and ",".join(columns[:5]).encode() != _HEADER:
            raise InputError(
                f"{self._list} does not start with {_HEADER.decode()}, so rows cannot be added. "
                "Rename it, or save to another folder."
            )
        self._append(b"")

    def add_audio(self, block: Block) -> None:
        # Before the new block counts as heard, since its events are still to come.
        self._save_until(block.start_s - CONTEXT_S)
        starts = [block.start_s - _HISTORY_S, *(start_s for _, start_s in self._unsaved)]
        self._history.append(block)
        while (oldest := self._history[0]).start_s + oldest.duration_s < min(starts) - CONTEXT_S:
            self._history.popleft()

    def add_event(self, event: LiveEvent) -> None:
        if event.end_s is None or (event.label, event.start_s) in self._unsaved:
            self._unsaved[event.label, event.start_s] = event

    def end_stretch(self) -> None:
        self._save_until(np.inf)
        self._history.clear()

    def _save_until(self, seconds: float) -> None:
        for key, event in list(self._unsaved.items()):
            if (end_s := min(event.end_s or np.inf, event.start_s + LONGEST_S)) <= seconds:
                del self._unsaved[key]
                try:
                    self._save(event, end_s)
                    self._is_failing = False
                except OSError as error:
                    if not self._is_failing:
                        log.warning("Events' audio cannot be saved for now: %s.", error.strerror)
                    self._is_failing = True

    def _save(self, event: LiveEvent, end_s: float) -> None:
        from_s, to_s = event.start_s - CONTEXT_S, end_s + CONTEXT_S
        blocks = [b for b in self._history if from_s < b.start_s + b.duration_s]
        rate, first_s = blocks[0].rate, blocks[0].start_s
        start, stop = (max(0, round((each - first_s) * rate)) for each in (from_s, to_s))
        samples = np.concatenate([block.samples for block in blocks])[start:stop]
        samples /= max(1, np.abs(samples).max())
        # Encoded in memory, so that a full disk raises an OSError.
        soundfile.write(encoded := io.BytesIO(), samples, rate, "PCM_24", format="FLAC")
        at = event.clock_time
        name = f"{at:%Y-%m-%d/%H-%M-%S}-{safe_file_name(event.label, at)}.flac"
        with filesystem.atomic_write(self._folder / name) as tmp:
            tmp.write_bytes(encoded.getvalue())
        span = np.clip(np.array([event.start_s, end_s]) - first_s - start / rate, 0, None)
        row = [name, *(f"{each:.3f}" for each in span), escape_formula(event.label), ""]
        csv.writer(line := io.StringIO(), lineterminator="\n").writerow(row)
        self._append(line.getvalue().encode())

    def _append(self, row: bytes) -> None:
        """The file is opened each time, since it may have been edited or moved away."""
        with self._list.open("a+b") as file:
            size = file.tell()
            last = os.pread(file.fileno(), 1, size - 1) if size else b""
            file.write((b"" if size else _HEADER) + (b"" if last == b"\n" else b"\n") + row)
