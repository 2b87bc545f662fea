"""The annotation UI's routes. Its templates reuse the report's styles, macros and sections."""

import logging
from itertools import groupby
from operator import itemgetter
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse, HTMLResponse, PlainTextResponse, RedirectResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from earmark.audio.decode import UnreadableAudioError
from earmark.errors import EarmarkError
from earmark.progress import pluralise
from earmark.redaction import redact, shareable_url
from earmark.report import charts
from earmark.report.page import format_cell
from earmark.report.queries import Context, Row, read_reports
from earmark.report.query_truth_study import (
    excluded_labels_table,
    group_by_run,
    plot_precision_curves,
    precision_table,
)
from earmark.report.sections import data
from earmark.review.assignment import MAX_NAME_LENGTH, Answer, Assignment
from earmark.review.questions import Question
from earmark.review.queues import ReviewQueue
from earmark.review.state import ReviewState

log = logging.getLogger(__name__)

# The file's own date would reveal when another annotator was given it.
_UNDATED = {"Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT"}
_NAME_COOKIE = "earmark-name"
_NAME_MAX_AGE_S = 365 * 24 * 3600


def clock_time(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


_TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("earmark.review"), PackageLoader("earmark.report")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    cell=format_cell,
    clock_time=clock_time,
    pluralise=pluralise,
    as_headings=lambda names: {name: name for name in names},
)


def render_page(request: Request, name: str, status: int = 200, /, **context: object) -> Response:
    is_owner = getattr(request.state, "is_owner", False)
    html = _TEMPLATES.get_template(f"{name}.html").render(context, here=name, is_owner=is_owner)
    return HTMLResponse(html, status)


def error_response(request: Request, status: int, reason: str) -> Response:
    """An HTML page for a GET, and plain text for the posts that the scripts make."""
    if request.method == "GET":
        return render_page(request, "refusal", status, reason=reason)
    return PlainTextResponse(reason, status)


class RaterSession(BaseModel):
    rater: str
    queue: str


class PostedAnswer(RaterSession):
    question: str
    answer: Answer


def voting_routes(state: ReviewState) -> APIRouter:
    router = _rater_routes(state)
    router.include_router(_owner_routes(state))
    return router


def _rater_routes(state: ReviewState) -> APIRouter:
    """The annotators' pages. They are blind: only an opaque id, a label, a duration and audio."""
    router, assigner = APIRouter(), state.assigner

    @router.get("/")
    def welcome(request: Request, rater: str = "") -> Response:
        queues = [(queue, *counts) for queue, counts in state.progress().items()]
        rater = rater or _remembered_name(request)
        return render_page(
            request, "welcome", queues=queues, rater=rater, longest_name=MAX_NAME_LENGTH
        )

    @router.get("/listen/{queue}")
    def listen(request: Request, queue: str, rater: str = "") -> Response:
        asked = _queue(state, queue)
        if not (rater := rater or _remembered_name(request)):
            return RedirectResponse("/", 303)
        rater = assigner.canonical_name(rater)
        page = render_page(request, "listen", queue=asked, rater=rater)
        page.set_cookie(_NAME_COOKIE, quote(rater, safe=""), _NAME_MAX_AGE_S, httponly=True)
        return page

    @router.post("/assign")
    def assign(session: RaterSession) -> dict[str, Any]:
        return _blinded(
            assigner.assign(
                assigner.canonical_name(session.rater), _queue(state, session.queue).name
            )
        )

    @router.post("/answer")
    def answer(post: PostedAnswer) -> dict[str, Any]:
        rater, queue = assigner.canonical_name(post.rater), _queue(state, post.queue)
        question = _question(state, post.question)
        try:
            return _blinded(assigner.answer(rater, queue.name, question, post.answer))
        except (OSError, EarmarkError) as error:
            log.warning("A vote could not be saved: %s", error)
            raise HTTPException(503, "The server could not write to its disk.") from error

    @router.get("/audio/{question}")
    def audio(question: str) -> Response:
        asked = _question(state, question)
        try:
            path = state.excerpts.get(asked)
        except UnreadableAudioError as reason:
            assigner.mark_unplayable(asked.recording, str(reason))
            raise HTTPException(410, "This recording cannot be played.") from reason
        except (OSError, EarmarkError) as error:
            log.warning("Audio could not be cut: %s", error)
            raise HTTPException(503, "The server could not prepare this audio.") from error
        tag = state.secret.sign("audio", path.name)
        return FileResponse(path, media_type="audio/wav", headers={**_UNDATED, "ETag": f'"{tag}"'})

    return router


def _remembered_name(request: Request) -> str:
    return unquote(request.cookies.get(_NAME_COOKIE, ""))


def _queue(state: ReviewState, name: str) -> ReviewQueue:
    if name not in state.queues:
        raise HTTPException(404, "This queue is not being reviewed now.")
    return state.queues[name]


def _question(state: ReviewState, question: str) -> Question:
    if question not in state.assigner.questions:
        raise HTTPException(410, "That question is no longer being asked.")
    return state.assigner.questions[question]


def _blinded(assignment: Assignment) -> dict[str, Any]:
    last, answer = assignment.last or (None, None)
    return {
        "questions": [
            {"id": each.id, "label": each.label, "seconds": round(each.end_s - each.start_s, 1)}
            for each in assignment.questions
        ],
        "answered": assignment.answered,
        "left": assignment.left,
        "skipped": assignment.skipped,
        "unplayable": assignment.unplayable,
        "last": last and last.id,
        "undoes": last and {"label": last.label, "answer": answer},
    }


def _owner_routes(state: ReviewState) -> APIRouter:
    """The results and each label's top detections, which would bias an annotator who saw them."""
    router = APIRouter(dependencies=[Depends(_owner_only)])

    @router.get("/results")
    def results(request: Request, ranking: Literal["segment", "stretch"] | None = None) -> Response:
        return render_page(
            request, "results", **_results_context(state, ranking or state.scope.ranking)
        )

    @router.get("/browse")
    def browse(request: Request, run: str = "", dataset: str = "", label: str = "") -> Response:
        return render_page(request, "browse", **_browse_context(state, (run, dataset, label)))

    return router


def _owner_only(request: Request) -> None:
    if not request.state.is_owner:
        raise HTTPException(403, "Only the owner can open this page, with the owner's link.")


def _results_context(state: ReviewState, ranking: str) -> Context:
    with read_reports(state.workspace) as reports:
        curves = [row for row in reports.rows("query_truth") if row["level"] == ranking]
        left_out = excluded_labels_table(reports.rows("labels_left_out"))
        ratings = data.gather_listeners(reports)
    with charts.style():
        crawls = groupby(curves, itemgetter("crawl", "study"))
        runs = [rows for _, of_crawl in crawls for rows in group_by_run(of_crawl).values()]
        figures = [
            (rows, charts.to_chart(plot_precision_curves(rows)), precision_table(rows))
            for rows in runs
        ]
    return {
        "ranking": ranking,
        "figures": figures,
        "left_out": left_out,
        "ratings": ratings,
        "progress": {queue.title: counts for queue, counts in state.progress().items()},
        "votes_needed": state.rule.votes,
    }


def _browse_context(state: ReviewState, picked: tuple[str, str, str]) -> Context:
    lists: dict[tuple[str, str, str], list[Row]] = {}
    for row in sorted(state.rows.get("top", []), key=itemgetter("run", "dataset", "label", "rank")):
        lists.setdefault((row["run"], row["dataset"], row["label"]), []).append(row)
    if not any(picked):
        picked = next(iter(lists), picked)
    elif picked not in lists:
        raise HTTPException(404, "That label has no top detections here.")
    labels: dict[tuple[str, str], list[str]] = {}
    for run, dataset, label in lists:
        labels.setdefault((run, dataset), []).append(label)
    segments = [
        row
        | {
            "name": redact(row["title"] or row["clip_id"]),
            "link": source_link(row["source"], row["url"], row["start_s"]),
            "is_missing": not state.assigner.questions[row["question"]].recording.path.is_file(),
            "tally": state.assigner.tally(row["question"]),
            "verdict": state.assigner.consensus(row["question"]),
        }
        for row in lists.get(picked, [])
    ]
    return {"labels": labels, "picked": picked, "segments": segments}


def source_link(source: str, url: str | None, start_s: float) -> str | None:
    """A link to the segment at its source, or None unless the URL is a public web page's.

    The URL is untrusted: it comes from an imported list or a search result.
    """
    if not (url and url.isprintable() and url.lower().startswith(("http://", "https://"))):
        return None
    if not (url := shareable_url(url)):
        return None
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    second = int(start_s)
    if source == "youtube":
        parts = parts._replace(query=f"{parts.query}&t={second}s".lstrip("&"))
    elif source == "soundcloud":
        parts = parts._replace(fragment=f"t={second // 60}:{second % 60:02}")
    return parts.geturl()
