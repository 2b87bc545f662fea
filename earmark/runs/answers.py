"""The ledger of a user's answers, and the copies of the audio that they are about."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile

from earmark import sql
from earmark.audio.decode import SAMPLE_RATE, Samples, UnreadableAudioError
from earmark.audio.resample import (
    Excerpt,
    ExcerptReader,
    Recording,
    needs_resampling,
    samples_between,
)
from earmark.errors import InputError
from earmark.runs import catalog
from earmark.runs.detect_files import display_name, open_recording
from earmark.workspace import WorkspaceDir, clock, database, filesystem
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.teaching import Answer, Retraction

__all__ = ["Answer", "NewAnswer", "open_recording"]

LOCK = "answers"
_CONTEXT_S = 3  # Copied on each side of an answer.
_WINDOW_STEP_S = 2  # A copy starts where a window of the encoder does, so it scores as in `detect`.
_LONGEST_S = 600  # Of a longer answer, only the start is copied and learnt from.
_QUIET_PEAK = 0.03  # Below this, 16 bits would be too coarse.


@dataclass(frozen=True)
class NewAnswer:
    recording: Recording
    start_s: float
    end_s: float
    label: str
    correct: bool

    @property
    def excerpt(self) -> Excerpt:
        end_s = min(self.end_s, self.start_s + _LONGEST_S)
        first = math.floor((self.start_s - _CONTEXT_S) / _WINDOW_STEP_S) * _WINDOW_STEP_S
        last = math.ceil((end_s + _CONTEXT_S) / _WINDOW_STEP_S) * _WINDOW_STEP_S
        return Excerpt(
            self.recording, max(0, first), min(last, math.ceil(self.recording.duration_s))
        )


def span_key(answer: Answer | NewAnswer) -> str:
    """The same for two answers to one question."""
    recording = answer.recording if isinstance(answer, Answer) else answer.recording.sha256
    return key_of(recording, float(answer.start_s), float(answer.end_s), label_key(answer.label))


def add(
    workspace: WorkspaceDir,
    run: str,
    new: Sequence[NewAnswer],
    origin: str = "review",
    batch: int | None = None,
) -> list[Answer]:
    """Store answers in one commit, as a new batch or as more of an earlier one."""
    found = catalog.find(workspace, run)
    from_dataset = set(map(label_key, found.config.untaught_labels))
    with workspace.lock(LOCK):
        _copy_audio(workspace, {each.excerpt for each in new})
        ledger = database.rows(workspace, sql.query("answer_ledger"))
        first_id, next_batch = (
            1 + max((row[column] for row in ledger), default=0) for column in ("answer_id", "batch")
        )
        now = clock.now()
        rows = [
            Answer(
                answer_id=answer_id,
                batch=batch or next_batch,
                run=found.version.name,
                recording=each.recording.sha256,
                file=display_name(str(each.recording.path.absolute())),
                start_s=each.start_s,
                end_s=each.end_s,
                label=each.label,
                correct=each.correct,
                adds_label=label_key(each.label) not in from_dataset,
                audio=_copy_name(each.excerpt),
                audio_start_s=each.excerpt.start_s,
                audio_end_s=min(each.excerpt.end_s, each.recording.duration_s),
                origin=origin,
                answered_at=now,
            )
            for answer_id, each in enumerate(new, start=first_id)
        ]
        workspace.store.append("answers", {"answers": rows})
    return rows


def current(workspace: WorkspaceDir, run: str) -> list[Answer]:
    """Those that were neither replaced nor taken back, oldest first."""
    if not workspace.store.parts("answers#"):
        return []
    return from_arrow(Answer, database.query(workspace, sql.query("answers_of"), run=run))


def with_audio(workspace: WorkspaceDir, run: str) -> list[Answer]:
    """The current answers, without those whose copy of the audio has been deleted."""
    return [each for each in current(workspace, run) if (workspace.root / each.audio).exists()]


def take_back(workspace: WorkspaceDir, answer_ids: Iterable[int]) -> None:
    """The answers that these had replaced count again."""
    rows = [Retraction(answer_id, clock.now()) for answer_id in answer_ids]
    workspace.store.append("retractions", {"retractions": rows})


def in_batch(workspace: WorkspaceDir, batch: int) -> tuple[str, list[int]]:
    """A batch's run, and the ids of its answers that can be taken back."""
    ledger = database.rows(workspace, sql.query("answer_ledger"))
    if not (rows := [row for row in ledger if row["batch"] == batch]):
        raise InputError(f"No batch {batch}. `earmark sql answer_batches` lists them.")
    return rows[0]["run"], [row["answer_id"] for row in rows if not row["is_taken_back"]]


def unused_audio(workspace: WorkspaceDir) -> list[Path]:
    """The copies that only answers which were taken back refer to. Call it under `LOCK`."""
    ledger = database.rows(workspace, sql.query("answer_ledger"))
    used = {workspace.root / row["audio"] for row in ledger if not row["is_taken_back"]}
    copies = workspace.answers.glob(f"{'[0-9a-f]' * 20}-*-*.flac")
    return [copy for copy in copies if copy not in used]


def _copy_name(excerpt: Excerpt) -> str:
    return f"answers/{excerpt.recording.sha256[:20]}-{excerpt.start_s}-{excerpt.end_s}.flac"


def _copy_audio(workspace: WorkspaceDir, excerpts: Collection[Excerpt]) -> None:
    by_recording = defaultdict(list)
    for excerpt in excerpts:
        if not (workspace.root / _copy_name(excerpt)).exists():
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
                _write_flac(workspace.root / _copy_name(each), [samples])
        return
    pieces: dict[Excerpt, list[Samples]] = {excerpt: [] for excerpt in excerpts}
    position = 0
    for block in samples_between(recording, 0, max(e.end_s for e in excerpts) * SAMPLE_RATE):
        for excerpt in list(pieces):
            first, stop = (s * SAMPLE_RATE - position for s in (excerpt.start_s, excerpt.end_s))
            if first < len(block):
                pieces[excerpt].append(block[max(0, first) : stop])
            if stop <= len(block):
                _write_flac(workspace.root / _copy_name(excerpt), pieces.pop(excerpt))
        position += len(block)
    for excerpt, its_pieces in pieces.items():  # These end with the recording.
        _write_flac(workspace.root / _copy_name(excerpt), its_pieces)


def _write_flac(path: Path, pieces: Sequence[Samples]) -> None:
    samples = np.concatenate(pieces)
    peak = float(np.abs(samples).max(initial=0))
    subtype = "PCM_24" if peak < _QUIET_PEAK else "PCM_16"
    # In memory first, because libsndfile says nothing when its last write to a full disk fails.
    soundfile.write(flac := BytesIO(), samples / max(peak, 1), SAMPLE_RATE, subtype, format="FLAC")
    with filesystem.atomic_write(path) as tmp:
        tmp.write_bytes(flac.getvalue())
