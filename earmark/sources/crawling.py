"""A crawl: searching until each label has its quota, and making a dataset of the hits.

Its whole state is in the tables of searches, hits and fetches. So it can stop anywhere, and
ends with the same videos: for each label, the first by rank that are usable. Labels that share a
query share its search, its hits and its quota.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date

from earmark import sql
from earmark.datasets import catalog, splits
from earmark.datasets.catalog import Draft
from earmark.datasets.labels import label_key, spellings
from earmark.errors import InputError, PassingError
from earmark.sources import quota
from earmark.sources.addresses import Item, source_named
from earmark.sources.client import YT_DLP_VERSION, Result
from earmark.sources.fetcher import Fetcher
from earmark.sources.queries import query_key, search_words
from earmark.sources.quota import Allowance
from earmark.workspace import clock, database
from earmark.workspace.jobs import Job
from earmark.workspace.keys import key_of
from earmark.workspace.rows.datasets import Clip
from earmark.workspace.rows.sources import Hit, Search
from earmark.workspace.tables import Rows, from_arrow

_FAILED_ROUNDS = 2  # A failed search gets a second round of tries, after the downloads.


@dataclass(frozen=True)
class Found:
    """A hit, and what has become of it."""

    label: str
    item_id: str
    url: str
    skipped: str | None
    duration_s: float | None
    found_on: date
    fetched_on: date | None
    lost: bool


@dataclass(frozen=True)
class Want:
    """A query, by its first label, that has room for more, and the items that it has found."""

    label: str
    left: Allowance
    known: frozenset[str]


class Crawl:
    def __init__(self, job: Job, name: str, listed: Collection[str] | None = None) -> None:
        """The dataset has the job's labels, and those that it had before.

        If the job took its labels from a list in earmark.toml, `listed` is that list as it is
        now, and an earlier label stays only if it is there.
        """
        self._job, self._workspace, self._rules = job, job.workspace, job.plan.crawl
        if not self._rules.labels:
            raise InputError("There is nothing to crawl. Name some labels, or set crawl.labels.")
        self.source = source_named(self._rules.source)
        # Labels and quotas are input, not recipe: a crawl may grow in both under one name.
        shaping = self._rules.model_dump(include={"query", "min_s", "max_s", "split", "seed"})
        self.draft = Draft(name, {"made_by": "crawl", "source": self.source.name, **shaping})
        self.draft.claim(self._workspace, job.replace)
        self._key = key_of(self.source.name, *map(shaping.get, ("query", "min_s", "max_s")))
        self._read: tuple[set[str], list[Found]] = (set(), [])

        before = catalog.latest_labels(self._workspace, name)
        spelling = spellings([*before, *(hit.label for hit in self._found()), *self._rules.labels])
        self.labels = [spelling[key] for key in spellings(self._rules.labels)]
        self._sharing: dict[str, list[str]] = {}  # The dataset's labels, by query.
        staying = () if job.replace else spellings(before if listed is None else listed)
        for label in dict.fromkeys([*self.labels, *(x for x in before if label_key(x) in staying)]):
            self._sharing.setdefault(query_key(label), []).append(label)
        dry = database.rows(
            self._workspace, sql.lookup("dry_labels"), **self._identity, night=job.night
        )
        self.dry: set[str] = {row["label"] for row in dry}
        """The labels whose search has nothing more to offer tonight."""
        self._ended: set[str] = set()
        self._failed_rounds: Counter[str] = Counter()
        self.failures: dict[str, PassingError] = {}
        """The labels whose last search failed."""
        self.has_answers = False
        """Whether any search of this run has worked."""

    def wants(self) -> list[Want]:
        """The queries that are short of their quota, and still worth a search tonight."""
        night = self._job.night
        found: dict[str, dict[str, Found]] = defaultdict(dict)
        for hit in self._found():
            found[query_key(hit.label)].setdefault(hit.item_id, hit)
        firsts = list(dict.fromkeys(self._sharing[query_key(label)][0] for label in self.labels))
        wants = []
        for label, share in quota.nightly_shares(self._rules.nightly, firsts, night).items():
            known = found[query_key(label)]
            counted = [hit for hit in known.values() if self._belongs(hit) and not hit.lost]
            # What earlier nights left pending is tonight's work, so that no backlog builds up.
            tonight = sum(max(hit.found_on, hit.fetched_on or night) >= night for hit in counted)
            left = quota.allowance(self._rules, [h.duration_s for h in counted], share - tonight)
            if left and label not in self.dry and self._failed_rounds[label] < _FAILED_ROUNDS:
                wants.append(Want(label, left, frozenset(known)))
        return wants

    def search(self, fetcher: Fetcher, want: Want) -> None:
        """Add hits for one query. A search has no cursor, so read past those that are known."""
        label, left = want.label, want.left
        query = self._rules.query.replace("{label}", search_words(label))
        labels = self._sharing[query_key(label)]
        hits: dict[str, Hit] = {}
        self.failures.pop(label, None)
        try:
            for rank, result in fetcher.search(self.source, query):
                if result.item.id not in want.known and result.item.id not in hits:
                    hit = hits[result.item.id] = self._hit(label, query, rank, result)
                    if not hit.skipped and not (left := left.less(hit.duration_s)):
                        break
            else:
                # A site under strain ends a search early, so only a second end is believed.
                if label in self._ended and not hits:
                    self.dry.update(labels)
                self._ended.add(label)
        except PassingError as failure:
            self.failures[label] = failure
            self._failed_rounds[label] += 1
        finally:  # The pages that did arrive count, however the search ended.
            self.has_answers |= bool(hits) or label not in self.failures
            name, night, exhausted = self.draft.name, self._job.night, label in self.dry
            search = Search(name, self._key, label, query, night, clock.now(), len(hits), exhausted)
            tables: dict[str, Rows] = {
                "searches": [replace(search, label=each) for each in labels],
                "hits": [replace(hit, label=each) for each in labels for hit in hits.values()],
            }
            self._workspace.store.append(f"hits/{name}", tables)

    def items(self) -> list[tuple[Item, float | None]]:
        """What to fetch, one label after another in turn, so that a block leaves them even."""
        return [
            (Item(self.source.name, hit.item_id, hit.url), hit.duration_s)
            for hit in self._found()
            if self._belongs(hit)
        ]

    def clips(self) -> list[Clip]:
        """One clip per video, with the label of every query that found it."""
        hits = [hit for hit in self._found() if self._belongs(hit)]
        labels: dict[str, set[str]] = defaultdict(set)
        for hit in hits:
            labels[hit.item_id].update(self._sharing[query_key(hit.label)])
        videos = {
            hit.item_id: Clip(
                clip_id=hit.item_id,
                item_id=hit.item_id,
                source=self.source.name,
                labels=tuple(sorted(labels[hit.item_id])),
                group_id=hit.item_id,
                split=self._rules.split,
                url=hit.url,
            )
            for hit in hits
        }
        # The lost are dealt apart, so that they take no usable video's place in a split.
        lost = {hit.item_id for hit in hits if hit.lost}
        earlier = catalog.dealt_before(self._workspace, self.draft)
        piles = [
            [c for c in videos.values() if (c.item_id in lost) == kind] for kind in (False, True)
        ]
        dealt = [clip for pile in piles for clip in splits.deal(pile, earlier, self._rules.seed)]
        return sorted(dealt, key=lambda clip: clip.clip_id)

    @property
    def _identity(self) -> dict[str, str]:
        return {"dataset": self.draft.name, "recipe_key": self._key}

    def _found(self) -> list[Found]:
        """Queried again only after the hits or the ledger have changed."""
        ledgers = (f"hits/{self.draft.name}#", "fetches#")
        parts = {part for part in self._workspace.store.listed() if part.startswith(ledgers)}
        if parts != self._read[0]:
            table = database.query(self._workspace, sql.lookup("crawl_hits"), **self._identity)
            self._read = (parts, from_arrow(Found, table))
        return self._read[1]

    def _belongs(self, hit: Found) -> bool:
        is_kept = query_key(hit.label) in self._sharing
        return is_kept and not (hit.skipped or self._misfit(hit.duration_s))

    def _misfit(self, duration_s: float | None) -> str | None:
        if duration_s is not None and duration_s < self._rules.min_s:
            return f"shorter than {self._rules.min_s:g} s"
        if duration_s is not None and duration_s > self._rules.max_s:
            return f"longer than {self._rules.max_s:g} s"
        return None

    def _hit(self, label: str, query: str, rank: int, result: Result) -> Hit:
        return Hit(
            dataset=self.draft.name,
            recipe_key=self._key,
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
            skipped=result.unfit or self._misfit(result.duration_s),
            yt_dlp_version=YT_DLP_VERSION,
        )
