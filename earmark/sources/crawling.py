"""A crawl: searching until each label has its quota, and making a dataset of the hits.

Its whole state is in the tables of searches, hits and fetches. So it can stop anywhere, and
ends with the same videos: for each label, the first by rank that are usable.
"""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from earmark import sql
from earmark.datasets import catalog, splits
from earmark.datasets.catalog import Draft
from earmark.datasets.labels import spellings
from earmark.errors import InputError
from earmark.sources import quota
from earmark.sources.addresses import Item, source_named
from earmark.sources.client import YT_DLP_VERSION, Result
from earmark.sources.fetcher import Fetcher
from earmark.sources.quota import Allowance
from earmark.workspace import clock, database
from earmark.workspace.jobs import Job
from earmark.workspace.keys import key_of
from earmark.workspace.tables import Clip, Hit, Search, from_arrow

_DEEPEST = 20_000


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


class Crawl:
    def __init__(self, job: Job, name: str) -> None:
        self._job, self._workspace, self._rules = job, job.workspace, job.plan.crawl
        if not self._rules.labels:
            raise InputError("There is nothing to crawl. Name some labels, or set crawl.labels.")
        self.source = source_named(self._rules.source)
        # Labels and quotas are input, not recipe: a crawl may grow in both under one name.
        shaping = self._rules.model_dump(include={"query", "min_s", "max_s", "split", "seed"})
        self.draft = Draft(name, {"made_by": "crawl", "source": self.source.name, **shaping})
        self.draft.claim(self._workspace, job.replace)
        self._key = key_of(self.source.name, *map(shaping.get, ("query", "min_s", "max_s")))

        before = catalog.latest_labels(self._workspace, name)
        spelling = spellings([*before, *(hit.label for hit in self._found()), *self._rules.labels])
        self.labels = [spelling[key] for key in spellings(self._rules.labels)]
        self._kept_labels = {*self.labels, *(() if job.replace else before)}

    def short(self) -> dict[str, Allowance]:
        """The labels that have room for more, unless tonight's search ran dry."""
        night, dry = self._job.night, self.dry()
        counted: dict[str, list[Found]] = defaultdict(list)
        for hit in self._found():
            if self._belongs(hit) and not hit.lost:
                counted[hit.label].append(hit)
        allowances = {}
        for label, share in quota.nightly_shares(self._rules.nightly, self.labels, night).items():
            # What earlier nights left pending is tonight's work, so that no backlog builds up.
            tonight = sum(max(h.found_on, h.fetched_on or night) >= night for h in counted[label])
            durations_s = [hit.duration_s for hit in counted[label]]
            left = quota.allowance(self._rules, durations_s, share - tonight)
            if left and label not in dry:
                allowances[label] = left
        return allowances

    def dry(self) -> list[str]:
        """The labels whose search has nothing more to offer tonight."""
        dry_labels, night = sql.lookup("dry_labels"), self._job.night
        found = database.rows(self._workspace, dry_labels, **self._identity, night=night)
        return sorted(row["label"] for row in found)

    def search(self, fetcher: Fetcher, label: str, left: Allowance) -> None:
        """Add hits for one label. A search has no cursor, so go deeper and skip the known."""
        query = self._rules.query.replace("{label}", label.replace("_", " "))
        known = {hit.item_id for hit in self._found() if hit.label == label}
        hits: list[Hit] = []
        depth, exhausted = len(known) + 2 * left.likely_videos + 10, False
        while left and not exhausted:
            results = fetcher.search(self.source, query, depth)
            for rank, result in enumerate(results, start=1):
                if left and result.item.id not in known:
                    known.add(result.item.id)
                    hits.append(self._hit(label, query, rank, result))
                    left = left if hits[-1].skipped else left.less(result.duration_s)
            exhausted = bool(left) and (len(results) < depth or depth >= _DEEPEST)
            depth *= 2
        name, night = self.draft.name, self._job.night
        search = Search(name, self._key, label, query, night, clock.now(), len(hits), exhausted)
        self._workspace.store.append(f"hits/{name}", {"searches": [search], "hits": hits})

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
            labels[hit.item_id].add(hit.label)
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
        table = database.query(self._workspace, sql.lookup("crawl_hits"), **self._identity)
        return from_arrow(Found, table)

    def _belongs(self, hit: Found) -> bool:
        return hit.label in self._kept_labels and not (hit.skipped or self._misfit(hit.duration_s))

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
