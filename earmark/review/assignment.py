"""Store annotators' votes, and assign their next questions.

The state is held in memory, so an answer costs one small write and no query.
"""

import itertools
import logging
import random
import threading
import time
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from earmark import sql
from earmark.audio.resample import Recording
from earmark.errors import InputError
from earmark.review.questions import (
    ParentClip,
    Question,
    SigningKey,
    Span,
    are_confirmed,
    question_id,
)
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.label_keys import INVISIBLE, label_key, strip_invisible
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.curation import Vote, VoteQueue

log = logging.getLogger(__name__)

Answer = Literal["correct", "incorrect", "skip", "undo"]
MAX_NAME_LENGTH = 40
_ANSWERS: dict[bool | None, Answer] = {True: "correct", False: "incorrect", None: "skip"}
_QUESTIONS_PER_ASSIGNMENT = 2  # The one that plays, and the one that is preloaded.
_RESERVATION_S = 15 * 60  # How long an assignment counts as active: longer than any crawled clip.


class VoteStore:
    """Each annotator's current votes, written to disk and indexed in memory.

    It must be the only writer of human votes. It is not thread-safe.
    """

    def __init__(self, workspace: WorkspaceDir, secret: SigningKey) -> None:
        self._store = workspace.store
        self._turn = 0
        self._spellings: dict[str, str] = {}
        self.by_question: defaultdict[str, dict[str, bool]] = defaultdict(dict)  # By annotator.
        # Each vote's queue, oldest first. Votes of format 1 have none.
        self.by_rater: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
        self._spans: defaultdict[tuple[str, str], dict[str, Span]] = defaultdict(dict)
        for row in database.rows(workspace, sql.query("human_votes")):
            rater = self._spellings.setdefault(_name_key(row["rater"]), row["rater"])
            question = question_id(secret, row)
            self._add_span(question, row["item_id"], row["start_s"], row["end_s"], row["label_key"])
            self._update_index(rater, row["queue"], question, row["present"])
            self._turn = row["turn"]

    def canonical_name(self, name: str) -> str:
        """The first spelling of a name, so that `Rater 1` and `rater1` never vote twice."""
        tidy = " ".join(strip_invisible(unicodedata.normalize("NFC", name)).split())
        if has_controls(tidy) or not _name_key(tidy) or len(tidy) > MAX_NAME_LENGTH:
            raise InputError(f"Give a name of 1 to {MAX_NAME_LENGTH} printable characters.")
        return self._spellings.setdefault(_name_key(tidy), tidy)

    def record(self, rater: str, queue: str, question: Question, present: bool | None) -> None:
        """Store a vote durably. None retracts it, and a repeated vote writes nothing."""
        if self.by_question[question.id].get(rater) == present:
            return
        self._turn += 1
        subject = (question.item_id, question.start_s, question.end_s, question.label)
        vote = Vote(
            *subject, rater, present, simulated=False, turn=self._turn, voted_at=clock.now()
        )
        # Every part of a log must have the same tables, and the "votes" log has no queues.
        rows: dict[str, Rows] = {"votes": [vote], "vote_queues": [VoteQueue(self._turn, queue)]}
        self._store.append("dealt_votes", rows)
        self._add_span(question.id, *subject)
        self._update_index(rater, queue, question.id, present)

    def spans_voted_on(self, question: Question) -> Mapping[str, Span]:
        """Every question with votes, in any queue, that has this one's item and label."""
        return self._spans.get((question.item_id, label_key(question.label)), {})

    def _add_span(self, question: str, item: str, start_s: float, end_s: float, label: str) -> None:
        self._spans[item, label_key(label)][question] = start_s, end_s

    def _update_index(
        self, rater: str, queue: str | None, question: str, present: bool | None
    ) -> None:
        self.by_question[question].pop(rater, None)
        self.by_rater[rater].pop(question, None)
        if present is not None:
            self.by_question[question][rater] = present
            self.by_rater[rater][question] = queue


def has_controls(text: str) -> bool:
    """`isprintable` would also refuse joiners, and any emoji that is newer than Python."""
    return any(unicodedata.category(each) in ("Cc", "Cs") for each in text)


def _name_key(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", INVISIBLE.sub("", name)).casefold().split())


@dataclass(frozen=True)
class QueuedQuestions:
    """One queue's questions, by id, and what can make one unnecessary."""

    priorities: dict[str, float] = field(default_factory=dict)
    clips: list[ParentClip] = field(default_factory=list)
    alarms: dict[str, list[Span]] = field(default_factory=dict)


@dataclass(frozen=True)
class Assignment:
    """An annotator's next questions in one queue, and their progress through it."""

    questions: list[Question]
    answered: int
    left: int
    skipped: int
    unplayable: int  # Open questions whose audio is missing or broken. They are not in `left`.
    last: tuple[Question, Answer] | None  # What an undo would take back.
    assigned_at: float


class TaskAssigner:
    """Assigns questions to annotators until each question has a majority vote. Thread-safe."""

    def __init__(
        self,
        questions: Mapping[str, Question],
        queues: Mapping[str, QueuedQuestions],
        votes: VoteStore,
        votes_needed: int,
    ) -> None:
        self.questions, self.queues, self.votes_needed = questions, queues, votes_needed
        self._votes, self._lock = votes, threading.RLock()
        self._assignments: dict[tuple[str, str], Assignment] = {}
        self._unplayable: dict[Path, object] = {}  # Each file's stamp at the time that it failed.
        # What each annotator has answered or skipped, and in which queue, oldest first.
        # Only the answers are on disk.
        self._seen: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
        self._seen.update({rater: dict(ids) for rater, ids in votes.by_rater.items()})

    def canonical_name(self, name: str) -> str:
        return self._votes.canonical_name(name)

    def assign(self, rater: str, queue: str, first: Question | None = None) -> Assignment:
        """Keep the annotator's open questions, and add more. `first` goes in front."""
        with self._lock:
            self._unplayable = {p: was for p, was in self._unplayable.items() if _stamp(p) == was}
            priorities, seen = self.queues[queue].priorities, self._seen[rater]
            still_open = {q for q in priorities if q not in seen and self.consensus(q) is None}
            still_open -= self._redundant(queue, rater)
            before = self._assignments.pop((rater, queue), None)
            kept = [q for q in before.questions if q.id in still_open] if before else []
            kept = [first, *(q for q in kept if q != first)] if first else kept
            waiting = (self.questions[each] for each in self._by_priority(still_open, priorities))
            chosen: list[Question] = []
            for question in itertools.chain(kept, waiting):
                if len(chosen) == _QUESTIONS_PER_ASSIGNMENT:
                    break
                if question not in chosen and self._check_playable(question.recording):
                    chosen.append(question)
            playable = set(filter(self._can_play, still_open))
            given = self._given(rater, queue)
            skipped = sum(answer == "skip" for _, answer in given)
            self._assignments[rater, queue] = Assignment(
                chosen,
                answered=len(given) - skipped,
                left=len(playable | {q.id for q in chosen}),
                skipped=skipped,
                unplayable=len(still_open - playable),
                last=given[-1] if given else None,
                assigned_at=time.monotonic(),
            )
            return self._assignments[rater, queue]

    def answer(self, rater: str, queue: str, question: Question, answer: Answer) -> Assignment:
        """Accepts unassigned questions too, since a browser tab may outlive a server restart."""
        with self._lock:
            seen = self._seen[rater]
            if answer == "undo":
                if seen.get(question.id) not in (queue, None):  # The tab is out of date.
                    return self.assign(rater, queue)
                self._votes.record(rater, queue, question, None)
                seen.pop(question.id, None)
                return self.assign(rater, queue, first=question)
            if answer != "skip":
                self._votes.record(rater, queue, question, answer == "correct")
            seen[question.id] = self._votes.by_rater[rater].get(question.id, queue)
            return self.assign(rater, queue)

    def mark_unplayable(self, recording: Recording, reason: str) -> None:
        """Pass over a recording until its file changes."""
        with self._lock:
            if recording.path not in self._unplayable:
                log.warning("%s %s, so it is skipped until it is back.", recording.path, reason)
            self._unplayable[recording.path] = _stamp(recording.path)

    def tally(self, question: str) -> tuple[int, int]:
        """The numbers of positive votes and of all votes."""
        with self._lock:
            votes = self._votes.by_question[question]
            return sum(votes.values()), len(votes)

    def consensus(self, question: str) -> bool | None:
        """The majority vote, as in the `verdicts` view: None if the votes are too few, or tied."""
        yes, votes = self.tally(question)
        return 2 * yes > votes if votes >= self.votes_needed and 2 * yes != votes else None

    def n_settled(self, queue: str) -> int:
        with self._lock:
            redundant, questions = self._redundant(queue), self.queues[queue].priorities
            return sum(each in redundant or self.consensus(each) is not None for each in questions)

    def _given(self, rater: str, queue: str) -> list[tuple[Question, Answer]]:
        """What the annotator has answered or skipped in this queue, oldest first."""
        return [
            (self.questions[each], _ANSWERS[self._votes.by_question[each].get(rater)])
            for each, asked_in in self._seen[rater].items()
            if asked_in in (queue, None) and each in self.queues[queue].priorities
        ]

    def _redundant(self, queue: str, rater: str = "") -> set[str]:
        """Questions that verdicts on other spans have settled, or `rater`'s yes on another part."""

        def has_raters_yes(part: str) -> bool:
            own = self._votes.by_question[part].get(rater)
            return bool(own) and self.consensus(part) is None

        queued = self.queues[queue]
        redundant = {
            question
            for question, alarms in queued.alarms.items()
            if are_confirmed(alarms, self._verdicts(question))
        }
        for clip in queued.clips:
            if clip.is_settled_by(self._verdicts(clip.parts[0])) or any(
                map(has_raters_yes, clip.parts)
            ):
                redundant.update(clip.parts)
        return redundant

    def _verdicts(self, question: str) -> dict[Span, bool]:
        """The settled spans of the question's item and label."""
        spans = self._votes.spans_voted_on(self.questions[question]).items()
        return {span: said for each, span in spans if (said := self.consensus(each)) is not None}

    def _by_priority(self, questions: set[str], priorities: Mapping[str, float]) -> list[str]:
        """Questions assigned to others come last. In a tier, those with more votes come first.

        The order ignores the votes' values, which would bias a half-finished sample.
        """
        since = time.monotonic() - _RESERVATION_S
        recent = [each for each in self._assignments.values() if each.assigned_at > since]
        n_assigned = Counter(question.id for each in recent for question in each.questions)

        def sort_key(question: str) -> tuple[float, ...]:
            votes, assigned = len(self._votes.by_question[question]), n_assigned.get(question, 0)
            is_covered = assigned >= max(1, self.votes_needed - votes)
            return is_covered, assigned, priorities[question], -votes, random.random()

        return sorted(questions, key=sort_key)

    def _can_play(self, question: str) -> bool:
        return self.questions[question].recording.path not in self._unplayable

    def _check_playable(self, recording: Recording) -> bool:
        if not recording.path.is_file():
            self.mark_unplayable(recording, "is missing")
        return recording.path not in self._unplayable


def _stamp(path: Path) -> tuple[int, int] | None:
    """Changes when the file is written, replaced or deleted."""
    with suppress(OSError):
        stat = path.stat()
        return stat.st_size, stat.st_ctime_ns
    return None
