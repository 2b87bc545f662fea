"""Which query a crawl searches next, and how deep.

A search has no cursor, so reaching a result means reading all before it. A crawl therefore reads
twice as deep as it must, and keeps the spare results for later nights, which then read only the
first page, for new uploads. Among a label's queries it is greedy, with an optimistic prior.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

from earmark import sql
from earmark.datasets.crawl_queries import exclusion_reason, queries_for, query_key, skip_reason
from earmark.orchestration.jobs import Job
from earmark.sources.fetcher import Fetcher, yt_dlp_version
from earmark.sources.quota import RemainingQuota
from earmark.sources.source import SearchResult, Source
from earmark.workspace import clock, database
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.datasets import Hit, Search

_PAGE = 20  # Results in one of YouTube's pages.
_REST_DAYS = (1, 7, 30)  # Before a query is read again, after its first, second and later ends.
_PRIOR_PRECISION, _PRIOR_HITS = 0.8, 10  # A beta prior. It is high, so that each query gets a try.
_SPARE_BONUS = 0.1  # Spare results cost no request, so a rival must be this much more precise.


@dataclass(frozen=True)
class OpenQuery:
    """A label that is under its quota, the ids of its hits so far, and where it can get more."""

    label: str
    remaining: RemainingQuota
    known: frozenset[str]
    sources: tuple[Source, ...]  # The one that has given it the fewest first.


@dataclass
class Query:
    """One wording of a label, at one source."""

    text: str
    searched_tonight: bool = False
    times_exhausted: int = 0
    last_exhausted: date | None = None
    was_empty: bool = False  # In this run.
    spare: dict[str, Hit] = field(default_factory=dict)  # By item.

    def untaken(self, known: frozenset[str]) -> list[Hit]:
        return sorted(
            (h for h in self.spare.values() if h.item_id not in known), key=lambda h: h.rank
        )


@dataclass
class Findings:
    """The rows that searches have made, to be committed together."""

    searches: list[Search] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)


class Searcher:
    def __init__(self, job: Job, dataset: str, recipe_key: str, first_source: str) -> None:
        self._job, self._settings = job, job.config.crawl
        self._dataset, self._recipe_key = dataset, recipe_key
        self._first_source = first_source

    def best_query(self, label: str, source: Source, known: frozenset[str]) -> Query:
        """Of the queries that have more to give, the one whose hits have most often been right."""

        def merit(query: Query) -> float:
            judged, correct = self._judged.get((source.name, label_key(query.text)), (0, 0))
            bonus = _SPARE_BONUS * bool(query.untaken(known))
            return bonus + (correct + _PRIOR_PRECISION * _PRIOR_HITS) / (judged + _PRIOR_HITS)

        queries = self._queries(label, source)
        return max(self._productive(queries, known) or queries, key=merit)

    def can_search(self, label: str, source: Source, known: frozenset[str]) -> bool:
        """False once every query has run out, and tonight's look for new uploads is done."""
        queries = self._queries(label, source)
        return bool(self._productive(queries, known)) or not _any_searched(queries)

    def read(
        self, fetcher: Fetcher, wanted: OpenQuery, source: Source, query: Query, found: Findings
    ) -> None:
        """Add results to the query's spare ones until those cover the quota, if they do not."""
        queries, remaining = self._queries(wanted.label, source), wanted.remaining
        for hit in query.untaken(wanted.known):
            remaining = remaining if hit.skipped else remaining.after(hit.duration_s)
        goes_deep = bool(remaining) and self._may_go_deep(query, queries)
        if _any_searched(queries) and not goes_deep:
            return
        depth = math.inf if goes_deep else _PAGE
        rank, before, is_exhausted = 0, len(found.hits), False
        try:
            for rank, result in fetcher.search(source, query.text):
                if result.item.id not in wanted.known and result.item.id not in query.spare:
                    hit = self._hit_row(wanted.label, query.text, rank, result)
                    query.spare[hit.item_id] = hit
                    found.hits.append(hit)
                    remaining = remaining if hit.skipped else remaining.after(hit.duration_s)
                if not remaining:
                    depth = min(depth, _read_ahead(rank))
                if rank >= depth:
                    break
            else:
                # An overloaded site may answer with nothing, so that must happen twice.
                is_exhausted, query.was_empty = bool(rank) or query.was_empty, not rank
            query.searched_tonight = True
        finally:  # Keep the results so far, even if the search failed.
            night, results = self._job.night, len(found.hits) - before
            if is_exhausted:
                query.times_exhausted += query.last_exhausted != night
                query.last_exhausted = night
            outcome = (night, clock.now(), results, is_exhausted, source.name)
            found.searches.append(
                Search(self._dataset, self._recipe_key, wanted.label, query.text, *outcome)
            )

    def judged_anew(self, hit: Hit) -> Hit:
        """A hit of another recipe, as a row of this one."""
        skipped = skip_reason(self._settings, hit.duration_s, hit.licence)
        skipped = skipped or exclusion_reason(self._settings, hit.label, hit.title)
        return replace(hit, recipe_key=self._recipe_key, skipped=hit.skipped or skipped)

    def _productive(self, queries: list[Query], known: frozenset[str]) -> list[Query]:
        return [q for q in queries if self._may_go_deep(q, queries) or q.untaken(known)]

    def _may_go_deep(self, query: Query, siblings: list[Query]) -> bool:
        """A query that ran out rests, and is then read again only as a night's first search."""
        if query.last_exhausted is None:
            return True
        rest_days = _REST_DAYS[min(query.times_exhausted, len(_REST_DAYS)) - 1]
        has_rested = (self._job.night - query.last_exhausted).days >= rest_days
        return has_rested and not _any_searched(siblings)

    def _queries(self, label: str, source: Source) -> list[Query]:
        stored = self._stored[query_key(label), source.name]
        texts = queries_for(self._settings, label, source)
        return [stored.setdefault(label_key(text), Query(text)) for text in texts]

    @cached_property
    def _stored(self) -> dict[tuple[str, str], dict[str, Query]]:
        """By the label's key and the source, and then by the query's key."""
        workspace, stored = (
            self._job.workspace,
            defaultdict[tuple[str, str], dict[str, Query]](dict),
        )
        crawl = {"dataset": self._dataset, "recipe_key": self._recipe_key}
        when = {"night": self._job.night, "first_source": self._first_source}
        for row in database.rows(workspace, sql.query("search_histories"), **crawl, **when):
            queries, text = stored[query_key(row.pop("label")), row.pop("source")], row.pop("query")
            queries.setdefault(label_key(text), Query(text, **row))
        for hit in from_arrow(Hit, database.query(workspace, sql.query("spare_hits"), **crawl)):
            queries = stored[query_key(hit.label), hit.source]
            queries.setdefault(label_key(hit.query), Query(hit.query)).spare[hit.item_id] = hit
        return stored

    @cached_property
    def _judged(self) -> dict[tuple[str, str], tuple[int, float]]:
        """(judged, correct) hits, by source and query."""
        rows = database.rows(
            self._job.workspace, sql.query("query_precision"), dataset=self._dataset
        )
        return {(r["source"], label_key(r["query"])): (r["judged"], r["correct"]) for r in rows}

    def _hit_row(self, label: str, query: str, rank: int, result: SearchResult) -> Hit:
        hit = Hit(
            dataset=self._dataset,
            recipe_key=self._recipe_key,
            label=label,
            query=query,
            night=self._job.night,
            found_at=clock.now(),
            rank=rank,
            item_id=result.item.id,
            source=result.item.source,
            url=result.item.url,
            title=result.title,
            uploader=result.uploader,
            licence=result.licence,
            duration_s=result.duration_s,
            skipped=result.reject_reason,
            yt_dlp_version=yt_dlp_version(),
        )
        return self.judged_anew(hit)


def _read_ahead(rank: int) -> int:
    """How deep to read, in whole pages, when the quota is met at this rank."""
    return _PAGE if rank <= _PAGE else math.ceil(2 * rank / _PAGE) * _PAGE


def _any_searched(queries: list[Query]) -> bool:
    return any(query.searched_tonight for query in queries)
