"""Who hears what next. All of it is in memory, so an answer costs one small write and no query."""

import itertools
import logging
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Literal

from earmark.audio.resample import Recording
from earmark.review.ledger import Ledger
from earmark.review.questions import Question

log = logging.getLogger(__name__)

Answer = Literal["correct", "incorrect", "skip", "undo"]
_IN_HAND = 2  # The one that plays, and the one that is preloaded.
_HELD_S = 15 * 60  # Longer than the longest clip of a crawl.


@dataclass(frozen=True)
class Hand:
    """Where a rater stands in one queue."""

    questions: list[Question]
    answered: int
    left: int
    skipped: int
    last: str | None  # The question that an undo would bring back.
    dealt_at: float


class Dealer:
    def __init__(
        self,
        questions: Mapping[str, Question],
        tiers: Mapping[str, Mapping[str, float]],
        ledger: Ledger,
        votes_needed: int,
        wholes: Mapping[str, Mapping[str, Hashable]],
    ) -> None:
        """`tiers` has each queue's questions, by id, and `wholes` what some are parts of."""
        self._wholes = wholes
        self.questions, self.tiers, self.votes_needed = questions, tiers, votes_needed
        self._ledger, self._lock = ledger, threading.RLock()
        self._hands: dict[tuple[str, str], Hand] = {}
        self._lost: set[str] = set()
        # What each rater has answered or skipped, oldest first. Only the answers are on disk.
        self._seen: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._seen.update({rater: dict(ids) for rater, ids in ledger.by_rater.items()})

    def rater(self, name: str) -> str:
        return self._ledger.rater(name)

    def deal(self, rater: str, queue: str, first: Question | None = None) -> Hand:
        """Keep what the rater holds while it is still open, and top it up."""
        with self._lock:
            tiers, seen = self.tiers[queue], self._seen[rater]
            still_open = {each for each in tiers if each not in seen and self._is_open(each)}
            still_open -= self._needless(queue, rater)
            before = self._hands.pop((rater, queue), None)
            held = [q for q in before.questions if q.id in still_open] if before else []
            held = [first, *(q for q in held if q != first)] if first else held
            waiting = (self.questions[each] for each in self._in_order(still_open, tiers))
            hand: list[Question] = []
            for question in itertools.chain(held, waiting):
                if len(hand) == _IN_HAND:
                    break
                if question not in hand and self._is_there(question.recording):
                    hand.append(question)
            behind = [each for each in seen if each in tiers]
            answered = sum(rater in self._ledger.on_question[each] for each in behind)
            self._hands[rater, queue] = Hand(
                hand,
                answered,
                left=len({*filter(self._can_play, still_open), *(q.id for q in hand)}),
                skipped=len(behind) - answered,
                last=behind[-1] if behind else None,
                dealt_at=time.monotonic(),
            )
            return self._hands[rater, queue]

    def answer(self, rater: str, queue: str, question: Question, answer: Answer) -> Hand:
        """Any question may be answered, since the tab may be older than this process."""
        with self._lock:
            if answer == "undo":
                self._ledger.record(rater, queue, question, None)
                self._seen[rater].pop(question.id, None)
                return self.deal(rater, queue, first=question)
            if answer != "skip":
                self._ledger.record(rater, queue, question, answer == "correct")
            self._seen[rater][question.id] = None
            return self.deal(rater, queue)

    def give_up(self, recording: Recording, reason: str) -> None:
        with self._lock:
            if recording.sha256 not in self._lost:
                self._lost.add(recording.sha256)
                log.warning("%s %s, so it is not dealt until a restart.", recording.path, reason)

    def tally(self, question: str) -> tuple[int, int]:
        """The votes for, and the votes in all."""
        with self._lock:
            votes = self._ledger.on_question[question]
            return sum(votes.values()), len(votes)

    def verdict(self, question: str) -> bool | None:
        """As in the `verdicts` view: None while the votes are too few, or tied."""
        yes, votes = self.tally(question)
        return 2 * yes > votes if votes >= self.votes_needed and 2 * yes != votes else None

    def settled(self, queue: str) -> int:
        needless = self._needless(queue)
        return sum(each in needless or self.verdict(each) is not None for each in self.tiers[queue])

    def _needless(self, queue: str, rater: str = "") -> set[str]:
        """The parts of clips in which the sound has been heard, by a majority or by this rater."""

        def is_heard(question: str) -> bool:
            verdict, own = self.verdict(question), self._ledger.on_question[question].get(rater)
            return bool(own if verdict is None else verdict)

        wholes = self._wholes.get(queue, {})
        heard = {whole for question, whole in wholes.items() if is_heard(question)}
        return {question for question, whole in wholes.items() if whole in heard}

    def _in_order(self, questions: set[str], tiers: Mapping[str, float]) -> list[str]:
        """What others are hearing comes last. What has votes comes first, to settle it sooner.

        How those votes went plays no part, or a half-finished sample would lean their way.
        """
        since = time.monotonic() - _HELD_S
        hands = [hand for hand in self._hands.values() if hand.dealt_at > since]
        holders = Counter(question.id for hand in hands for question in hand.questions)

        def place(question: str) -> tuple[float, ...]:
            votes, held = len(self._ledger.on_question[question]), holders.get(question, 0)
            is_covered = held >= max(1, self.votes_needed - votes)
            return is_covered, held, tiers[question], -votes, random.random()

        return sorted(questions, key=place)

    def _is_open(self, question: str) -> bool:
        return self._can_play(question) and self.verdict(question) is None

    def _can_play(self, question: str) -> bool:
        return self.questions[question].recording.sha256 not in self._lost

    def _is_there(self, recording: Recording) -> bool:
        if not recording.path.is_file():
            self.give_up(recording, "is missing")
        return recording.sha256 not in self._lost
