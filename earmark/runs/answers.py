"""Storing a user's answers, reading them, and taking them back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark import sql
from earmark.audio.resample import Excerpt, Recording
from earmark.errors import InputError
from earmark.runs import answer_copies, catalog
from earmark.runs.detect_files import display_name
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.teaching import Answer, Retraction

LOCK = "answers"


@dataclass(frozen=True)
class NewAnswer:
    recording: Recording
    start_s: float
    end_s: float
    label: str
    correct: bool

    @property
    def excerpt(self) -> Excerpt:
        return answer_copies.excerpt_for(self.recording, self.start_s, self.end_s)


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
        answer_copies.write_copies(workspace, {each.excerpt for each in new})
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
                audio=answer_copies.copy_name(each.excerpt),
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


def with_audio(workspace: WorkspaceDir, given: Iterable[Answer]) -> list[Answer]:
    """These answers, without those whose copy of the audio has been deleted."""
    return [each for each in given if (workspace.root / each.audio).exists()]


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
    return [copy for copy in answer_copies.stored_copies(workspace) if copy not in used]
