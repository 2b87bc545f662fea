"""A crawl: search until each label's quota is met, and build a dataset from the hits.

All its state is in the tables of searches, hits and fetches. So it can be interrupted anywhere and
still ends with the same videos: each label's top-ranked usable hits. Labels with the same query
share its search, hits and quota.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from itertools import chain, zip_longest

from earmark import sql
from earmark.datasets import catalog, splits
from earmark.datasets.catalog import DatasetSpec
from earmark.datasets.crawl_queries import queries_for, query_key, skip_reason
from earmark.datasets.crawl_search import Findings, OpenQuery, Searcher
from earmark.errors import InputError, TransientError
from earmark.orchestration.jobs import Job
from earmark.sources import quota
from earmark.sources.fetcher import Fetcher
from earmark.sources.source import Item, Source
from earmark.sources.urls import source_named
from earmark.workspace import clock, database
from earmark.workspace.crawl_settings import CrawlSettings, FetchSettings
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key, spellings
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import Clip, Hit

_MAX_FAILED_ROUNDS = 2  # A failed search is retried once more, after the downloads.


@dataclass(frozen=True)
class HitStatus:
    """A search hit, joined to the outcome of its download."""

    label: str
    source: str
    item_id: str
    url: str
    skipped: str | None
    licence: str | None
    duration_s: float | None
    found_on: date
    fetched_on: date | None
    lost: bool  # The download failed for good.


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
        self._follows_settings = listed is not None
        self.sources = _sources(self._settings, job.runtime_settings.fetch)
        self.source = self.sources[0]
        rules = _rules(self._settings, self.sources)
        split = self._settings.model_dump(include={"split", "seed"})
        self.spec = DatasetSpec(name, {"made_by": "crawl", **rules, **split})
        self.spec.check_name_available(self._workspace, job.replace)
        self._recipe_key = key_of(*rules.values())
        self._searcher = Searcher(job, name, self._recipe_key, self.source.name)
        self._cached_hits: tuple[set[str], list[HitStatus]] = (set(), [])

        before = catalog.latest_labels(self._workspace, name)
        spelling = spellings(
            [*before, *(hit.label for hit in self._hit_statuses()), *self._settings.labels]
        )
        self.labels = [spelling[key] for key in spellings(self._settings.labels)]
        self._labels_by_query: dict[str, list[str]] = {}
        kept = spellings(listed if listed is not None else () if job.replace else before)
        for label in dict.fromkeys([*self.labels, *(x for x in before if label_key(x) in kept)]):
            self._labels_by_query.setdefault(query_key(label), []).append(label)
        self.exhausted: set[str] = set()
        """The labels that are under quota, and whose queries have no more results tonight."""
        self._failed_rounds: Counter[tuple[str, str]] = Counter()
        self.failures: dict[tuple[str, str], TransientError] = {}
        """By label and source, where the last search failed."""
        self._working_sources: set[str] = set()

    @property
    def source_failures(self) -> list[TransientError]:
        """One failure for each source at which every search has failed."""
        by_source = {source: failure for (_, source), failure in self.failures.items()}
        return [by_source[source] for source in sorted(by_source.keys() - self._working_sources)]

    def open_queries(self, fetcher: Fetcher | None = None) -> list[OpenQuery]:
        """The labels that are under quota, and have a source that may give them more tonight."""
        night, lost = self._job.night, fetcher.probably_lost if fetcher else set()
        found: dict[str, dict[str, HitStatus]] = defaultdict(dict)
        for hit in self._hit_statuses():
            found[query_key(hit.label)].setdefault(hit.item_id, hit)
        first_labels = list(
            dict.fromkeys(self._labels_by_query[query_key(label)][0] for label in self.labels)
        )
        shares = quota.nightly_shares(self._settings.nightly, first_labels, night)
        queries = []
        for label, share in shares.items():
            hits = found[query_key(label)]
            counted = [
                hit
                for hit in hits.values()
                if self._is_in_dataset(hit) and not (hit.lost or hit.item_id in lost)
            ]
            # Downloads left over from earlier nights use tonight's quota, to avoid a backlog.
            tonight = sum(max(hit.found_on, hit.fetched_on or night) >= night for hit in counted)
            durations_s = [hit.duration_s for hit in counted]
            remaining = quota.remaining_quota(self._settings, durations_s, share - tonight)
            if remaining and (sources := self._open_sources(label, frozenset(hits), fetcher)):
                given = Counter(hit.source for hit in counted)
                sources.sort(key=lambda source: given[source.name])
                queries.append(OpenQuery(label, remaining, frozenset(hits), tuple(sources)))
        return queries

    def _open_sources(
        self, label: str, known: frozenset[str], fetcher: Fetcher | None
    ) -> list[Source]:
        sources = [each for each in self.sources if self._searcher.can_search(label, each, known)]
        if not sources:
            self.exhausted.update(self._labels_by_query[query_key(label)])
        return [
            source
            for source in sources
            if self._failed_rounds[label, source.name] < _MAX_FAILED_ROUNDS
            and (fetcher is None or fetcher.limiter.allows(source.name))
        ]

    def search(self, fetcher: Fetcher, wanted: OpenQuery) -> None:
        """Store new hits for one label, taken in turn from the best query at each source."""
        label, found, offers = wanted.label, Findings(), []
        try:
            for source in wanted.sources:
                query = self._searcher.best_query(label, source, wanted.known)
                try:
                    self._searcher.read(fetcher, wanted, source, query, found)
                    self.failures.pop((label, source.name), None)
                    self._working_sources.add(source.name)
                except TransientError as failure:
                    self.failures[label, source.name] = failure
                    self._failed_rounds[label, source.name] += 1
                offers.append(query.untaken(wanted.known))
        finally:
            taken = _take_in_turn(offers, wanted.remaining)
            self._working_sources.update(hit.source for hit in taken)
            self._store(label, found, taken)

    def _store(self, label: str, found: Findings, taken: list[Hit]) -> None:
        labels, ids = self._labels_by_query[query_key(label)], {hit.item_id for hit in taken}
        night, now = self._job.night, clock.now()
        tables: dict[str, Rows] = {
            "searches": [replace(row, label=each) for each in labels for row in found.searches],
            "hits": [
                replace(hit, label=each, night=night, found_at=now)
                for each in labels
                for hit in taken
            ],
            "spare_hits": [hit for hit in found.hits if hit.item_id not in ids],
        }
        self._workspace.store.append(f"hits/{self.spec.name}", tables)

    @cached_property
    def earlier_hits(self) -> list[Hit]:
        """What was fetched under another recipe and still fits, up to the quota in all.

        On the command line, another query starts the dataset anew. In the settings it does not.
        """
        table = database.query(self._workspace, sql.query("earlier_hits"), **self._sql_parameters)
        sources, kept = {source.name: source for source in self.sources}, {}
        durations_s: dict[str, list[float | None]] = defaultdict(list)
        for status in filter(self._is_in_dataset, self._hit_statuses()):
            durations_s[status.label] += [] if status.lost else [status.duration_s]
        for hit in map(self._searcher.judged_anew, from_arrow(Hit, table)):
            if hit.skipped or hit.source not in sources or (hit.label, hit.item_id) in kept:
                continue
            queries = queries_for(self._settings, hit.label, sources[hit.source])
            is_wanted = self._follows_settings or hit.query in queries
            if is_wanted and quota.remaining_quota(self._settings, durations_s[hit.label]):
                kept[hit.label, hit.item_id] = hit
                durations_s[hit.label].append(hit.duration_s)
        return list(kept.values())

    def keep_earlier_hits(self) -> None:
        """Copy them to this recipe, so that a changed setting does not empty the dataset."""
        if hits := [replace(hit, found_at=clock.now()) for hit in self.earlier_hits]:
            self._workspace.store.append(f"hits/{self.spec.name}", {"hits": hits})

    def items(self) -> list[tuple[Item, float | None]]:
        """(item, duration) pairs to fetch, round-robin by label so that a block keeps balance."""
        return [
            (Item(hit.source, hit.item_id, hit.url), hit.duration_s)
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
                source=hit.source,
                labels=tuple(sorted(labels[hit.item_id])),
                group_id=hit.item_id,
                split=self._settings.split,
                url=hit.url,
            )
            for hit in hits
        }
        # Lost videos are split separately, so that the usable ones keep the split's ratios.
        lost = {hit.item_id for hit in hits if hit.lost}
        earlier = catalog.previous_splits(self._workspace, self.spec, (), self._former_names)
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

    @cached_property
    def _former_names(self) -> list[str]:
        """The pipeline's crawl keeps its splits when pipeline.dataset gives it a new name."""
        pipeline = self._job.config.pipeline
        if self.spec.name not in (pipeline.dataset, pipeline.dataset + catalog.BACKGROUND_SUFFIX):
            return []
        return catalog.crawls_behind(self._workspace, pipeline.run)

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
        is_skipped = hit.skipped or skip_reason(self._settings, hit.duration_s, hit.licence)
        return is_kept and not is_skipped


def _sources(settings: CrawlSettings, fetch: FetchSettings) -> list[Source]:
    sources = list(map(source_named, settings.sources))
    names = [source.name for source in sources]
    for source in sources:
        if names.count(source.name) > 1:
            raise InputError(f"A crawl can use {source.name} only once.")
        if settings.licences and not source.states_licences:
            raise InputError(
                f"A search on {source.name} states no licences, so it would find nothing under "
                f"{' or '.join(settings.licences)}. Try freesound or commons."
            )
        if source.api:
            source.api.headers_from(fetch)  # Fail now if its secret is not set.
    return sources


def _rules(settings: CrawlSettings, sources: list[Source]) -> dict[str, object]:
    """What decides which hits belong. A crawl can gain labels, quota, aliases and later queries."""
    optional = settings.model_dump(mode="json", include={"exclude", "licences"})
    return {
        "source": ", ".join(sorted(source.name for source in sources)),
        "query": settings.queries[0],
        "min_s": settings.min_s,
        "max_s": settings.max_s,
        **{name: rule for name, rule in optional.items() if rule},
    }


def _take_in_turn(offers: Iterable[list[Hit]], remaining: quota.RemainingQuota) -> list[Hit]:
    """One usable hit from each list in turn, with the skipped ones that come before it."""

    def turns(hits: list[Hit]) -> list[list[Hit]]:
        ends = [index for index, hit in enumerate(hits, start=1) if not hit.skipped]
        return [hits[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]

    taken = []
    for turn in chain.from_iterable(zip_longest(*map(turns, offers), fillvalue=[])):
        for hit in turn if remaining else ():
            taken.append(hit)
            remaining = remaining if hit.skipped else remaining.after(hit.duration_s)
    return taken
