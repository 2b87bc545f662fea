"""Copying the audio around each answer into the workspace, so that it outlasts the user's file."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile

from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudioError
from earmark.audio.resample import (
    Excerpt,
    ExcerptReader,
    Recording,
    needs_resampling,
    samples_between,
)
from earmark.audio.specs import ENCODER_WINDOW_HOP_S
from earmark.errors import InputError
from earmark.runs.detect_files import display_name
from earmark.workspace import WorkspaceDir, filesystem

_CONTEXT_S = 3  # Copied on each side of an answer.
_LONGEST_S = 600  # Of a longer answer, only the start is copied and learnt from.
_QUIET_PEAK = 0.03  # Below this, 16 bits would be too coarse.


def excerpt_for(recording: Recording, start_s: float, end_s: float) -> Excerpt:
    """A span with its context. It starts with an encoder's window, so it embeds as in `detect`."""
    hop_s, end_s = ENCODER_WINDOW_HOP_S, min(end_s, start_s + _LONGEST_S)
    first = math.floor((start_s - _CONTEXT_S) / hop_s) * hop_s
    last = math.ceil((end_s + _CONTEXT_S) / hop_s) * hop_s
    return Excerpt(recording, max(0, first), min(last, math.ceil(recording.duration_s)))


def copy_name(excerpt: Excerpt) -> str:
    """Relative to the workspace."""
    return f"answers/{excerpt.recording.sha256[:20]}-{excerpt.start_s}-{excerpt.end_s}.flac"


def stored_copies(workspace: WorkspaceDir) -> list[Path]:
    return list(workspace.answers.glob(f"{'[0-9a-f]' * 20}-*-*.flac"))


def write_copies(workspace: WorkspaceDir, excerpts: Collection[Excerpt]) -> None:
    """Write those that are not there yet."""
    by_recording = defaultdict(list)
    for excerpt in excerpts:
        if not (workspace.root / copy_name(excerpt)).exists():
            by_recording[excerpt.recording].append(excerpt)
    for recording, its_excerpts in by_recording.items():
        try:
            _copy_excerpts(workspace, recording, its_excerpts)
        except UnreadableAudioError as reason:
            raise InputError(f"{display_name(str(recording.path))} {reason}.") from None


def _copy_excerpts(
    workspace: WorkspaceDir, recording: Recording, excerpts: Sequence[Excerpt]
) -> None:
    """Decode the recording once, and hold only the excerpts that have begun and not yet ended."""
    whole = Excerpt.around(recording, 0, recording.duration_s)
    if not needs_resampling(whole, workspace.cache):  # Then it can be read by seeking.
        reader = ExcerptReader(whole, workspace.cache)
        with reader.file:
            for each in excerpts:
                stop = round(min(each.end_s, recording.duration_s) * SAMPLE_RATE)
                samples = reader.read(each.start_s * SAMPLE_RATE, stop)
                _write_flac(workspace.root / copy_name(each), [samples])
        return
    pieces: dict[Excerpt, list[Samples]] = {excerpt: [] for excerpt in excerpts}
    position = 0
    for block in samples_between(recording, 0, max(e.end_s for e in excerpts) * SAMPLE_RATE):
        for excerpt in list(pieces):
            first, stop = (s * SAMPLE_RATE - position for s in (excerpt.start_s, excerpt.end_s))
            if first < len(block):
                pieces[excerpt].append(block[max(0, first) : stop])
            if stop <= len(block):
                _write_flac(workspace.root / copy_name(excerpt), pieces.pop(excerpt))
        position += len(block)
    for excerpt, its_pieces in pieces.items():  # These end with the recording.
        _write_flac(workspace.root / copy_name(excerpt), its_pieces)


def _write_flac(path: Path, pieces: Sequence[Samples]) -> None:
    samples = np.concatenate(pieces)
    peak = float(np.abs(samples).max(initial=0))
    subtype = "PCM_24" if peak < _QUIET_PEAK else "PCM_16"
    # In memory first, because libsndfile says nothing when its last write to a full disk fails.
    soundfile.write(flac := BytesIO(), samples / max(peak, 1), SAMPLE_RATE, subtype, format="FLAC")
    with filesystem.atomic_write(path) as tmp:
        tmp.write_bytes(flac.getvalue())
