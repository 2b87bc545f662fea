"""What a rater's browser gets. It is blind: an opaque id, a label, a length and the audio."""

import logging
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel

from earmark.audio.decode import UnreadableAudio
from earmark.errors import EarmarkError
from earmark.review.dealer import Answer, Hand
from earmark.review.hearing import Hearing
from earmark.review.ledger import LONGEST_NAME
from earmark.review.pages import page
from earmark.review.questions import Question
from earmark.review.queues import Queue

log = logging.getLogger(__name__)

# In place of the file's own date, which would tell when another rater heard it.
_UNDATED = {"Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT"}


class Seat(BaseModel):
    rater: str
    queue: str


class Answered(Seat):
    question: str
    answer: Answer


def routes(hearing: Hearing) -> APIRouter:
    router, dealer = APIRouter(), hearing.dealer

    @router.get("/")
    def welcome(request: Request, rater: str = "") -> Response:
        queues = [
            (queue, dealer.settled(name), len(dealer.tiers[name]))
            for name, queue in hearing.queues.items()
        ]
        return page(request, "welcome", queues=queues, rater=rater, longest_name=LONGEST_NAME)

    @router.get("/listen/{queue}")
    def listen(request: Request, queue: str, rater: str = "") -> Response:
        return page(request, "listen", queue=_queue(hearing, queue), rater=dealer.rater(rater))

    @router.post("/deal")
    def deal(seat: Seat) -> dict[str, Any]:
        return _blind(dealer.deal(dealer.rater(seat.rater), _queue(hearing, seat.queue).name))

    @router.post("/answer")
    def answer(post: Answered) -> dict[str, Any]:
        rater, queue = dealer.rater(post.rater), _queue(hearing, post.queue)
        question = _question(hearing, post.question)
        try:
            return _blind(dealer.answer(rater, queue.name, question, post.answer))
        except (OSError, EarmarkError) as error:
            log.warning("A vote could not be saved: %s", error)
            raise HTTPException(503, "The server could not write to its disk.") from error

    @router.get("/audio/{question}")
    def audio(question: str) -> Response:
        asked = _question(hearing, question)
        try:
            path = hearing.cuts.of(asked)
        except UnreadableAudio as reason:
            dealer.give_up(asked.recording, str(reason))
            raise HTTPException(410, "This recording cannot be played.") from reason
        except (OSError, EarmarkError) as error:
            log.warning("Audio could not be cut: %s", error)
            raise HTTPException(503, "The server could not prepare this audio.") from error
        tag = hearing.secret.sign("audio", path.name)
        return FileResponse(path, media_type="audio/wav", headers={**_UNDATED, "ETag": f'"{tag}"'})

    return router


def _queue(hearing: Hearing, name: str) -> Queue:
    if name not in hearing.queues:
        raise HTTPException(404, "This queue is not being reviewed now.")
    return hearing.queues[name]


def _question(hearing: Hearing, question: str) -> Question:
    if question not in hearing.dealer.questions:
        raise HTTPException(410, "That question is no longer being asked.")
    return hearing.dealer.questions[question]


def _blind(hand: Hand) -> dict[str, Any]:
    return {
        "questions": [
            {"id": each.id, "label": each.label, "seconds": round(each.end_s - each.start_s, 1)}
            for each in hand.questions
        ],
        "answered": hand.answered,
        "left": hand.left,
        "skipped": hand.skipped,
        "last": hand.last,
    }
