"""A crawl: search until each label's quota is met, and build a dataset from the hits.

All its state is in the tables of searches, hits and fetches. So it can be interrupted anywhere and
still ends with the same videos: each label's top-ranked usable hits. Labels with the same query
share its search, hits and quota.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from functools import cache

from earmark import sql
from earmark.datasets import catalog, splits
from earmark.datasets.catalog import DatasetSpec
from earmark.errors import InputError, TransientError
from earmark.orchestration.jobs import Job
from earmark.sources import quota
from earmark.sources.fetcher import Fetcher, yt_dlp_version
from earmark.sources.quota import RemainingQuota
from earmark.sources.source import Item, SearchResult
from earmark.sources.urls import source_named
from earmark.workspace import clock, database
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key, spellings
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import Clip, Hit, Search
from earmark.workspace.web_video_labels import TUT_EVENTS

_TUT_EVENT_BY_KEY = {label_key(label): event for label, event in TUT_EVENTS.items()}
_MAX_FAILED_ROUNDS = 2  # A failed search is retried once more, after the downloads.


def search_words(label: str) -> str:
    """The text for `{label}` in a query. A TUT label is searched for without its scene."""
    return _TUT_EVENT_BY_KEY.get(label_key(label), label.replace("_", " "))


@cache
def query_key(label: str) -> str:
    """A key that is equal for labels that share a search query."""
    return label_key(search_words(label))


@dataclass(frozen=True)
class HitStatus:
    """A search hit, joined to the outcome of its download."""

    label: str
    item_id: str
    url: str
    skipped: str | None
    duration_s: float | None
    found_on: date
    fetched_on: date | None
    lost: bool  # The download failed for good.


@dataclass(frozen=True)
class OpenQuery:
    """A query that is under its quota: its first label, and the ids of its hits so far."""

    label: str
    remaining: RemainingQuota
    known: frozenset[str]


class Crawl:
    def __init__(
        self, job: Job, name: str, listed: Collection[str] | None = None, stratify: bool = True
    ) -> None:
        """The dataset has the job's labels, and those that it had before.

        If the job took its labels from a list in earmark.toml, `listed` is that list as it is
        now, and an earlier label stays only if it is there. With `stratify`, each label is split in
        the same ratios. Without it, only the whole dataset is.
        """
        self._stratify = stratify
        self._job, self._workspace, self._settings = job, job.workspace, job.config.crawl
        if not self._settings.labels:
            raise InputError("There is nothing to crawl. Name some labels, or set crawl.labels.")
        self.source = source_named(self._settings.source)
        # Labels and quotas are left out of the recipe, so a crawl can grow under one name.
        recipe = self._settings.model_dump(include={"query", "min_s", "max_s", "split", "seed"})
        self.spec = DatasetSpec(name, {"made_by": "crawl", "source": self.source.name, **recipe})
        self.spec.check_name_available(self._workspace, job.replace)
        self._recipe_key = key_of(self.source.name, *map(recipe.get, ("query", "min_s", "max_s")))
        self._cached_hits: tuple[set[str], list[HitStatus]] = (set(), [])

        before = catalog.latest_labels(self._workspace, name)
        spelling = spellings(
            [*before, *(hit.label for hit in self._hit_statuses()), *self._settings.labels]
        )
        self.labels = [spelling[key] for key in spellings(self._settings.labels)]
        self._labels_by_query: dict[str, list[str]] = {}
        kept = () if job.replace else spellings(before if listed is None else listed)
        for label in dict.fromkeys([*self.labels, *(x for x in before if label_key(x) in kept)]):
            self._labels_by_query.setdefault(query_key(label), []).append(label)
        searches = database.rows(
            self._workspace, sql.query("exhausted_labels"), **self._sql_parameters, night=job.night
        )
        self._exhausted: set[str] = {row["label"] for row in searches}
        self._ran_out_once: set[str] = set()
        self._failed_rounds: Counter[str] = Counter()
        self.failures: dict[str, TransientError] = {}
        """The labels whose last search failed."""
        self._any_search_succeeded = False

    @property
    def exhausted(self) -> set[str]:
        """The labels whose search has no more results tonight."""
        return self._exhausted

    @property
    def any_search_succeeded(self) -> bool:
        return self._any_search_succeeded

    def open_queries(self) -> list[OpenQuery]:
        """The queries that are under quota, and neither exhausted nor failing tonight."""
        night = self._job.night
        found: dict[str, dict[str, HitStatus]] = defaultdict(dict)
        for hit in self._hit_statuses():
            found[query_key(hit.label)].setdefault(hit.item_id, hit)
        first_labels = list(
            dict.fromkeys(self._labels_by_query[query_key(label)][0] for label in self.labels)
        )
        shares = quota.nightly_shares(self._settings.nightly, first_labels, night)
        queries = []
        for label, share in shares.items():
            known = found[query_key(label)]
            counted = [hit for hit in known.values() if self._is_in_dataset(hit) and not hit.lost]
            # Downloads left over from earlier nights use tonight's quota, to avoid a backlog.
            tonight = sum(max(hit.found_on, hit.fetched_on or night) >= night for hit in counted)
            durations_s = [hit.duration_s for hit in counted]
            remaining = quota.remaining_quota(self._settings, durations_s, share - tonight)
            keeps_failing = self._failed_rounds[label] >= _MAX_FAILED_ROUNDS
            if remaining and label not in self._exhausted and not keeps_failing:
                queries.append(OpenQuery(label, remaining, frozenset(known)))
        return queries

    def search(self, fetcher: Fetcher, open_query: OpenQuery) -> None:
        """Store new hits for one query. Searches have no cursor, so known hits are skipped."""
        label, remaining = open_query.label, open_query.remaining
        query = self._settings.query.replace("{label}", search_words(label))
        labels = self._labels_by_query[query_key(label)]
        hits: dict[str, Hit] = {}
        self.failures.pop(label, None)
        try:
            for rank, result in fetcher.search(self.source, query):
                if result.item.id not in open_query.known and result.item.id not in hits:
                    hit = hits[result.item.id] = self._hit_row(label, query, rank, result)
                    if not hit.skipped and not (remaining := remaining.after(hit.duration_s)):
                        break
            else:
                # An overloaded site may cut the results short, so they must run out twice.
                if label in self._ran_out_once and not hits:
                    self._exhausted.update(labels)
                self._ran_out_once.add(label)
        except TransientError as failure:
            self.failures[label] = failure
            self._failed_rounds[label] += 1
        finally:  # Keep the hits so far, even if the search failed.
            self._any_search_succeeded |= bool(hits) or label not in self.failures
            name, night, exhausted = self.spec.name, self._job.night, label in self._exhausted
            search = Search(
                name, self._recipe_key, label, query, night, clock.now(), len(hits), exhausted
            )
            tables: dict[str, Rows] = {
                "searches": [replace(search, label=each) for each in labels],
                "hits": [replace(hit, label=each) for each in labels for hit in hits.values()],
            }
            self._workspace.store.append(f"hits/{name}", tables)

    def items(self) -> list[tuple[Item, float | None]]:
        """(item, duration) pairs to fetch, round-robin by label so that a block keeps balance."""
        return [
            (Item(self.source.name, hit.item_id, hit.url), hit.duration_s)
            for hit in self._hit_statuses()
            if self._is_in_dataset(hit)
        ]

    def clips(self) -> list[Clip]:
        """One clip per video, with the label of every query that found it."""
        hits = [hit for hit in self._hit_statuses() if self._is_in_dataset(hit)]
        labels: dict[str, set[str]] = defaultdict(set)
        for hit in hits:
            labels[hit.item_id].update(self._labels_by_query[query_key(hit.label)])
        videos = {
            hit.item_id: Clip(
                clip_id=hit.item_id,
                item_id=hit.item_id,
                source=self.source.name,
                labels=tuple(sorted(labels[hit.item_id])),
                group_id=hit.item_id,
                split=self._settings.split,
                url=hit.url,
            )
            for hit in hits
        }
        # Lost videos are split separately, so that the usable ones keep the split's ratios.
        lost = {hit.item_id for hit in hits if hit.lost}
        earlier = catalog.previous_splits(self._workspace, self.spec)
        to_split = [c if self._stratify else replace(c, labels=()) for c in videos.values()]
        subsets = [
            [c for c in to_split if (c.item_id in lost) == is_lost] for is_lost in (False, True)
        ]
        assigned = [
            replace(videos[clip.item_id], split=clip.split)
            for subset in subsets
            for clip in splits.assign_splits(subset, earlier, self._settings.seed)
        ]
        return sorted(assigned, key=lambda clip: clip.clip_id)

    @property
    def _sql_parameters(self) -> dict[str, str]:
        return {"dataset": self.spec.name, "recipe_key": self._recipe_key}

    def _hit_statuses(self) -> list[HitStatus]:
        """Cached until the hits or the download log change."""
        ledgers = (f"hits/{self.spec.name}#", "fetches#")
        parts = {
            part for part in self._workspace.store.manifest_parts() if part.startswith(ledgers)
        }
        if parts != self._cached_hits[0]:
            table = database.query(self._workspace, sql.query("crawl_hits"), **self._sql_parameters)
            self._cached_hits = (parts, from_arrow(HitStatus, table))
        return self._cached_hits[1]

    def _is_in_dataset(self, hit: HitStatus) -> bool:
        is_kept = query_key(hit.label) in self._labels_by_query
        return is_kept and not (hit.skipped or self._duration_reject_reason(hit.duration_s))

    def _duration_reject_reason(self, duration_s: float | None) -> str | None:
        if duration_s is not None and duration_s < self._settings.min_s:
            return f"shorter than {self._settings.min_s:g} s"
        if duration_s is not None and duration_s > self._settings.max_s:
            return f"longer than {self._settings.max_s:g} s"
        return None

    def _hit_row(self, label: str, query: str, rank: int, result: SearchResult) -> Hit:
        return Hit(
            dataset=self.spec.name,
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
            skipped=result.reject_reason or self._duration_reject_reason(result.duration_s),
            yt_dlp_version=yt_dlp_version(),
        )
