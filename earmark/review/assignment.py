"""Store raters' votes, and assign their next questions.

The state is held in memory, so an answer costs one small write and no query.
"""

import itertools
import logging
import random
import threading
import time
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

from earmark import sql
from earmark.audio.resample import Recording
from earmark.errors import InputError
from earmark.review.questions import Question, SigningKey, question_id
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.schemas import Rows
from earmark.workspace.schemas.curation import Vote, VoteQueue

log = logging.getLogger(__name__)

Answer = Literal["correct", "incorrect", "skip", "undo"]
MAX_NAME_LENGTH = 40
_QUESTIONS_PER_ASSIGNMENT = 2  # The one that plays, and the one that is preloaded.
_RESERVATION_S = 15 * 60  # How long an assignment counts as active: longer than any crawled clip.


class VoteStore:
    """Each rater's current votes, written to disk and indexed in memory.

    It must be the only writer of human votes. It is not thread-safe.
    """

    def __init__(self, workspace: WorkspaceDir, secret: SigningKey) -> None:
        self._store = workspace.store
        self._turn = 0
        self._spellings: dict[str, str] = {}
        self.by_question: defaultdict[str, dict[str, bool]] = defaultdict(dict)  # By rater.
        self.by_rater: defaultdict[str, dict[str, None]] = defaultdict(dict)  # Oldest first.
        for row in database.rows(workspace, sql.query("human_votes")):
            rater = self.canonical_name(row["rater"])
            self._update_index(rater, question_id(secret, row), row["present"])
            self._turn = row["turn"]

    def canonical_name(self, name: str) -> str:
        """The first spelling of a name, so that `Rater 1` and `rater1` never vote twice."""
        normalised = " ".join(unicodedata.normalize("NFC", name).split())
        if not (0 < len(normalised) <= MAX_NAME_LENGTH and normalised.isprintable()):
            raise InputError(f"Give a name of 1 to {MAX_NAME_LENGTH} printable characters.")
        key = "".join(unicodedata.normalize("NFKC", normalised).casefold().split())
        return self._spellings.setdefault(key, normalised)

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
        self._update_index(rater, question.id, present)

    def _update_index(self, rater: str, question: str, present: bool | None) -> None:
        self.by_question[question].pop(rater, None)
        self.by_rater[rater].pop(question, None)
        if present is not None:
            self.by_question[question][rater] = present
            self.by_rater[rater][question] = None


@dataclass(frozen=True)
class Assignment:
    """A rater's next questions in one queue, and their progress through it."""

    questions: list[Question]
    answered: int
    left: int
    skipped: int
    last: str | None  # The question that an undo would bring back.
    assigned_at: float


class TaskAssigner:
    """Assigns questions to raters until each question has a majority vote. Thread-safe."""

    def __init__(
        self,
        questions: Mapping[str, Question],
        priorities: Mapping[str, Mapping[str, float]],
        votes: VoteStore,
        votes_needed: int,
        parent_clips: Mapping[str, Mapping[str, Hashable]],
    ) -> None:
        """`priorities` and `parent_clips` are keyed by queue, then by question id."""
        self._parent_clips = parent_clips
        self.questions, self.priorities, self.votes_needed = questions, priorities, votes_needed
        self._votes, self._lock = votes, threading.RLock()
        self._assignments: dict[tuple[str, str], Assignment] = {}
        self._unplayable: set[str] = set()
        # What each rater has answered or skipped, oldest first. Only the answers are on disk.
        self._seen: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._seen.update({rater: dict(ids) for rater, ids in votes.by_rater.items()})

    def canonical_name(self, name: str) -> str:
        return self._votes.canonical_name(name)

    def assign(self, rater: str, queue: str, first: Question | None = None) -> Assignment:
        """Keep the rater's questions that are still open, and add more. `first` goes in front."""
        with self._lock:
            priorities, seen = self.priorities[queue], self._seen[rater]
            still_open = {each for each in priorities if each not in seen and self._is_open(each)}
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
            seen_in_queue = [each for each in seen if each in priorities]
            answered = sum(rater in self._votes.by_question[each] for each in seen_in_queue)
            self._assignments[rater, queue] = Assignment(
                chosen,
                answered,
                left=len({*filter(self._can_play, still_open), *(q.id for q in chosen)}),
                skipped=len(seen_in_queue) - answered,
                last=seen_in_queue[-1] if seen_in_queue else None,
                assigned_at=time.monotonic(),
            )
            return self._assignments[rater, queue]

    def answer(self, rater: str, queue: str, question: Question, answer: Answer) -> Assignment:
        """Accepts unassigned questions too, since a browser tab may outlive a server restart."""
        with self._lock:
            if answer == "undo":
                self._votes.record(rater, queue, question, None)
                self._seen[rater].pop(question.id, None)
                return self.assign(rater, queue, first=question)
            if answer != "skip":
                self._votes.record(rater, queue, question, answer == "correct")
            self._seen[rater][question.id] = None
            return self.assign(rater, queue)

    def mark_unplayable(self, recording: Recording, reason: str) -> None:
        with self._lock:
            if recording.sha256 not in self._unplayable:
                self._unplayable.add(recording.sha256)
                log.warning("%s %s, so it is skipped until a restart.", recording.path, reason)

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
        redundant = self._redundant(queue)
        return sum(
            each in redundant or self.consensus(each) is not None for each in self.priorities[queue]
        )

    def _redundant(self, queue: str, rater: str = "") -> set[str]:
        """Questions made redundant by a positive on the same clip, from a majority or `rater`."""

        def is_positive(question: str) -> bool:
            consensus, own = self.consensus(question), self._votes.by_question[question].get(rater)
            return bool(own if consensus is None else consensus)

        parent_clips = self._parent_clips.get(queue, {})
        positive_clips = {clip for question, clip in parent_clips.items() if is_positive(question)}
        return {question for question, clip in parent_clips.items() if clip in positive_clips}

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

    def _is_open(self, question: str) -> bool:
        return self._can_play(question) and self.consensus(question) is None

    def _can_play(self, question: str) -> bool:
        return self.questions[question].recording.sha256 not in self._unplayable

    def _check_playable(self, recording: Recording) -> bool:
        if not recording.path.is_file():
            self.mark_unplayable(recording, "is missing")
        return recording.sha256 not in self._unplayable
