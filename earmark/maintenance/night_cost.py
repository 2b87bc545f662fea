"""Estimating a night's downloads, time and disk space from earlier nights. Uses no network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from earmark import sql
from earmark.audio import features, resample
from earmark.curation.fingerprint import SPEC as FINGERPRINT_SPEC
from earmark.datasets import catalog
from earmark.datasets.crawling import Crawl
from earmark.nn.registry import model_spec
from earmark.orchestration import history
from earmark.orchestration.jobs import Job
from earmark.sources.fetcher import Fetcher, estimated_bytes
from earmark.sources.source import Item
from earmark.studies.estimate import likely_spec
from earmark.workspace import database
from earmark.workspace.versions import Version

_MODEL_STAGES = ("audit", "clean", "train", "evaluate", "compare", "report")
_AUDIO_STAGES = ("resample", "features", "fingerprint")


@dataclass(frozen=True)
class Downloads:
    """An upper bound on what one dataset gains tonight, since a search may find fewer."""

    n_new: int  # Yet to be found by a search.
    n_pending: int
    bytes: float
    audio_s: float
    seconds: float

    @property
    def count(self) -> int:
        return self.n_new + self.n_pending


class NightCost:
    def __init__(self, job: Job) -> None:
        self._job, self._workspace, self._fetcher = job, job.workspace, Fetcher(job)
        [past] = database.rows(job.workspace, sql.query("past_downloads"))
        self._bytes_per_s = estimated_bytes(1)
        self._typical_s: float = estimated_bytes(None) / self._bytes_per_s
        if past["duration_s"]:
            self._typical_s = past["duration_s"]
            self._bytes_per_s = past["bytes"] / past["duration_s"]
        self._seconds_each: float = past["seconds"] or 0

    def of_crawl(self, crawl: Crawl) -> Downloads:
        typical_s = min(self._typical_s, self._job.config.crawl.max_s)
        quotas = (query.remaining for query in crawl.open_queries())
        n_new = sum(math.ceil(min(each.videos, each.seconds / typical_s)) for each in quotas)
        if not self._job.config.crawl.nightly:  # Hits kept from before a change count to the total.
            n_new = max(0, n_new - len(crawl.earlier_hits))
        unknown = cycle((Item(each.name, "", each.search), typical_s) for each in crawl.sources)
        return self._downloads(crawl.items(), list(islice(unknown, n_new)))

    def of_fetch(self, datasets: Sequence[Version]) -> Downloads:
        clips = (clip for each in datasets for clip in catalog.load_clips(self._workspace, each))
        items = [
            (Item(clip.source, clip.item_id, clip.url), None)
            for clip in clips
            if clip.url and clip.status == "pending" and not clip.local_path
        ]
        return self._downloads(items, [])

    def _downloads(
        self,
        known: Sequence[tuple[Item, float | None]],
        new: Sequence[tuple[Item, float | None]],
    ) -> Downloads:
        pending = [(each.item, each.duration_s) for each in self._fetcher.pending(known)]
        items, interval_s = [*new, *pending], self._fetcher.limiter.interval_s
        audio_s = sum(duration_s or self._typical_s for _, duration_s in items)
        seconds = sum(max(interval_s(x.source, x.url), self._seconds_each) for x, _ in items)
        return Downloads(len(new), len(pending), audio_s * self._bytes_per_s, audio_s, seconds)

    def training_bytes(self, datasets: Sequence[Version], downloads: Sequence[Downloads]) -> float:
        """The weights, the new audio's cache, and features that the audio in hand still lacks."""
        config = self._job.config
        models = {config.train.model, *["probe"] * config.pipeline.clean}
        trains = (config.train.model_copy(update={"model": model}) for model in models)
        specs = {FINGERPRINT_SPEC, *(likely_spec(self._workspace, train) for train in trains)}
        clips = [clip for each in datasets for clip in catalog.load_clips(self._workspace, each)]
        new_s, n_new = sum(x.audio_s for x in downloads), sum(x.count for x in downloads)
        total = model_spec(config.train.model).weight_bytes + new_s * resample.BYTES_PER_S
        for spec in specs:
            missing = features.missing_blocks(self._workspace, clips, spec)
            n_blocks = new_s * spec.frames_per_s / spec.block_frames + n_new
            total += (n_blocks + sum(len(each.blocks) for each in missing)) * spec.block_bytes
        return total

    def training_seconds(self, has_new_audio: bool) -> float | None:
        """As on the last night that trained this model, scaled by the epochs. None if none has."""
        train = self._job.config.train
        for record in reversed(history.nights(self._workspace)):
            then = record.job.config.train
            has_trained = any((s.name, s.status) == ("train", "done") for s in record.stages)
            if has_trained and then.model == train.model:
                scales = dict.fromkeys(_MODEL_STAGES + _AUDIO_STAGES * has_new_audio, 1.0)
                scales["train"] = train.epochs / then.epochs
                stages = database.rows(self._workspace, sql.query("job_stages"), job=record.job.id)
                return float(sum((s["seconds"] or 0) * scales.get(s["stage"], 0) for s in stages))
        return None
