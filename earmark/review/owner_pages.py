"""The results, and each label's top detections. Both show what a rater must not see."""

from itertools import groupby
from operator import itemgetter
from typing import Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from earmark import sql
from earmark.redaction import redacted
from earmark.report import charts
from earmark.report.reports import Context, Reports, Row
from earmark.report.sections import listeners
from earmark.report.truth_figures import precision_curves
from earmark.report.truth_tables import by_run, labels_left_out
from earmark.review.hearing import Hearing
from earmark.review.pages import page
from earmark.review.source_links import source_link
from earmark.workspace import database

_REPORTS = ("query_truth", "labels_left_out", "crawl_precision", "agreement")


def routes(hearing: Hearing) -> APIRouter:
    router = APIRouter(dependencies=[Depends(_owner_only)])

    @router.get("/results")
    def results(request: Request, ranking: Literal["segment", "stretch"] | None = None) -> Response:
        return page(request, "results", **_results(hearing, ranking or hearing.scope.ranking))

    @router.get("/browse")
    def browse(request: Request, run: str = "", dataset: str = "", label: str = "") -> Response:
        return page(request, "browse", **_browsed(hearing, (run, dataset, label)))

    return router


def _owner_only(request: Request) -> None:
    if not request.state.is_owner:
        raise HTTPException(403, "This page is the owner's, and has a link of its own.")


def _results(hearing: Hearing, ranking: str) -> Context:
    with database.connect(hearing.workspace, "\n;".join(map(sql.report, _REPORTS))) as connection:
        reports = Reports(hearing.workspace, connection)
        curves = [row for row in reports.rows("query_truth") if row["level"] == ranking]
        left_out = labels_left_out(reports.rows("labels_left_out"))
        heard = listeners.gather(reports)
    with charts.style():
        crawls = groupby(curves, itemgetter("crawl", "study"))
        runs = [rows for _, of_crawl in crawls for rows in by_run(of_crawl).values()]
        drawn = [(rows, charts.finish(precision_curves(rows))) for rows in runs]
    dealer = hearing.dealer
    progress = {
        queue.title: (dealer.settled(name), len(dealer.tiers[name]))
        for name, queue in hearing.queues.items()
    }
    return {
        "ranking": ranking,
        "drawn": drawn,
        "left_out": left_out,
        "heard": heard,
        "progress": progress,
        "votes_needed": dealer.votes_needed,
    }


def _browsed(hearing: Hearing, picked: tuple[str, str, str]) -> Context:
    lists: dict[tuple[str, str, str], list[Row]] = {}
    for row in sorted(
        hearing.rows.get("top", []), key=itemgetter("run", "dataset", "label", "rank")
    ):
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
            "name": redacted(row["title"] or row["clip_id"]),
            "link": source_link(row["source"], row["url"], row["start_s"]),
            "tally": hearing.dealer.tally(row["question"]),
            "verdict": hearing.dealer.verdict(row["question"]),
        }
        for row in lists.get(picked, [])
    ]
    return {"labels": labels, "picked": picked, "segments": segments}
