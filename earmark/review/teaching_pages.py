"""The routes of the page on which a user corrects the detections in their own recordings."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from pydantic import BaseModel, FiniteFloat

from earmark.audio.decode import UnreadableAudioError
from earmark.errors import EarmarkError, InputError, as_user_error
from earmark.review.active_learning import Candidate, LabelledSpan, unanswered
from earmark.review.assignment import has_controls
from earmark.review.pages import render_page
from earmark.review.recordings import TILE_S, OwnRecording, height_of
from earmark.review.teaching import TeachingSession, span_of
from earmark.workspace.label_keys import label_key, spellings, strip_invisible
from earmark.workspace.schemas.teaching import Answer

log = logging.getLogger(__name__)

_LONGEST_PLAYED_S = 90  # In one request.
_LONGEST_LABEL = 100
_ROUNDING_S = 0.001  # Of an event's times.
_TICKS_KHZ = (1, 4, 10)


class PostedSpan(BaseModel):
    recording: str
    start_s: FiniteFloat
    end_s: FiniteFloat
    label: str


class PostedAnswer(PostedSpan):
    correct: bool
    instead: str | None = None  # With a no: the label that is there.


class PostedSkip(PostedSpan):
    is_skipped: bool


class PostedIds(BaseModel):
    answer_ids: list[int]


def teaching_routes(session: TeachingSession) -> APIRouter:
    """Every post returns `_progress`, except that of a recording's marks."""
    router = _audio_routes(session)

    @router.get("/")
    def teach(request: Request) -> Response:
        ticks = {khz: height_of(1000 * khz) for khz in _TICKS_KHZ}
        return render_page(request, "teach", ticks=ticks, tile_s=TILE_S, longest=_LONGEST_LABEL)

    @router.post("/progress")
    def progress() -> dict[str, Any]:
        return _progress(session)

    @router.post("/recordings/{recording}/marks")
    def marks(recording: str) -> list[dict[str, Any]]:
        return _marks(session, _recording(session, recording))

    @router.post("/answers")
    def answer(post: PostedAnswer) -> dict[str, Any]:
        span = _span(session, post)
        instead = {} if post.instead is None else {_label(session, post.instead): True}
        with _explaining_errors(session.recordings[span.recording].name):
            session.answer(span, {span.label: post.correct} | instead)
        return _progress(session)

    @router.post("/take-back")
    def take_back(post: PostedIds) -> dict[str, Any]:
        with _explaining_errors():
            session.take_back(post.answer_ids)
        return _progress(session)

    @router.post("/skip")
    def skip(post: PostedSkip) -> dict[str, Any]:
        session.set_skipped(_span(session, post), post.is_skipped)
        return _progress(session)

    @router.post("/train")
    def train() -> dict[str, Any]:
        session.request_training()
        return _progress(session)

    @router.get("/changes")
    def changes(request: Request) -> Response:
        """A part of the page, which `teach.js` puts in a dialog."""
        if not (training := session.training):
            raise HTTPException(404, "Nothing has been trained yet.")
        return render_page(
            request,
            "changes",
            training=training,
            run=session.run,
            detections=None if session.activity else session.changed_detections(training),
        )

    return router


def _audio_routes(session: TeachingSession) -> APIRouter:
    router = APIRouter()

    @router.get("/recordings/{recording}/audio")
    def audio(recording: str, start_s: FiniteFloat, end_s: FiniteFloat) -> Response:
        own = _recording(session, recording)
        end_s = min(end_s, start_s + _LONGEST_PLAYED_S)
        _require_inside(own, start_s, end_s)
        with _explaining_errors(own.name):
            return Response(own.wav(start_s, end_s), media_type="audio/wav")

    @router.get("/recordings/{recording}/spectrogram")
    def spectrogram(recording: str, tile: Annotated[int, Query(ge=0, le=10**6)]) -> Response:
        own = _recording(session, recording)
        with _explaining_errors(own.name):
            return Response(own.spectrogram(tile), media_type="image/jpeg")

    return router


@contextmanager
def _explaining_errors(file: str = "") -> Iterator[None]:
    try:
        yield
    except UnreadableAudioError as reason:
        raise HTTPException(410, f"{file} {reason}.") from None
    except (OSError, EarmarkError) as error:
        log.warning("%s", message := as_user_error(error) or error)
        raise HTTPException(503, str(message)) from error


def _recording(session: TeachingSession, recording: str) -> OwnRecording:
    if recording not in session.scans:
        raise HTTPException(410, "That recording is not open now. Reload the page.")
    return session.recordings[recording]


def _require_inside(recording: OwnRecording, start_s: float, end_s: float) -> None:
    if not 0 <= start_s < end_s <= recording.duration_s + _ROUNDING_S:
        raise InputError(
            f"{start_s:g} to {end_s:g} s is no span of {recording.name}, "
            f"which lasts {recording.duration_s:.1f} s."
        )


def _span(session: TeachingSession, post: PostedSpan) -> LabelledSpan:
    _require_inside(_recording(session, post.recording), post.start_s, post.end_s)
    return LabelledSpan(post.recording, post.start_s, post.end_s, _label(session, post.label))


def _label(session: TeachingSession, typed: str) -> str:
    """As the run or an earlier answer spells it, or else a new label."""
    [label] = spellings([strip_invisible(typed)]).values()
    if known := session.labels.get(label_key(label)):
        return known
    if has_controls(label) or not label_key(label) or len(label) > _LONGEST_LABEL:
        raise InputError(f"Give a label of 1 to {_LONGEST_LABEL} printable characters.")
    return label


def _progress(session: TeachingSession) -> dict[str, Any]:
    activity = session.activity  # Read first, so that what follows is at least as new.
    candidates, last = session.open_candidates(), session.last_step()
    question, left = (
        session.next_question(candidates),
        Counter(c.span.recording for c in candidates),
    )
    return {
        "activity": activity,
        "run": str(session.run.version),
        "labels": list(session.labels.values()),
        "recordings": [
            {"id": each.id, "name": each.name, "duration_s": each.duration_s, "left": left[each.id]}
            for each in map(session.recordings.__getitem__, session.scans)
        ],
        "faults": list(session.faults.values()),
        "question": question and _mark(question.span, question),
        "answered": len(session.answers_here()),
        "skipped": len(session.skipped),
        "left": len(candidates),
        "last": last and {"span": asdict(last[0]), "answers": list(map(_said, last[1]))},
    }


def _marks(session: TeachingSession, recording: OwnRecording) -> list[dict[str, Any]]:
    """What the timeline shows: each answer, and each candidate that has none."""
    candidates = session.scans[recording.id].candidates
    given = {span_of(each): each for each in session.answers if each.recording == recording.id}
    marks = [_mark(each.span, each) for each in unanswered(candidates, given)]
    for span, answer in given.items():
        matching = (each for each in candidates if span.matches(each.span))
        best = max(matching, key=lambda each: each.score, default=None)
        marks.append(_mark(span, best) | _said(answer))
    return sorted(marks, key=lambda mark: (mark["start_s"], mark["label"]))


def _mark(span: LabelledSpan, found: Candidate | None) -> dict[str, Any]:
    return asdict(span) | {
        "score": found and found.score,
        "is_detected": found and found.is_detected,
    }


def _said(answer: Answer) -> dict[str, Any]:
    return {"answer_id": answer.answer_id, "label": answer.label, "correct": answer.correct}
