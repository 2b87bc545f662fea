"""The tables that `earmark init` with five names has after nights of its pipeline, with no audio.

Each night commits what the pipeline would: a version of four datasets, an audit, a run, an
evaluation, a comparison and fingerprints. Downloads, resampled audio and weights are empty files.
To save time, the ledgers of all nights but the last are written as their merging leaves them.
"""

import hashlib
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import commands
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from earmark.runs.saved_model import ModelConfig
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import canonical_json, key_of, safe_file_name
from earmark.workspace.schemas import to_arrow
from earmark.workspace.schemas.curation import (
    Audit,
    CleaningDecision,
    Duplicate,
    FingerprintRow,
    LabelIssue,
    LocalisedEvent,
    Vote,
    VoteQueue,
)
from earmark.workspace.schemas.datasets import (
    Clip,
    DecodeInfo,
    FetchAttempt,
    Hit,
    MixBackground,
    Provenance,
    Search,
)
from earmark.workspace.schemas.jobs import JobEvent, JobFileConfig, StageEvent
from earmark.workspace.schemas.runs import (
    BackgroundClip,
    ClipScore,
    ComparisonInfo,
    ComparisonRow,
    EpochRow,
    EvaluationInfo,
    FalseAlarm,
    MetricRow,
    RunClip,
    RunInfo,
    RunSpan,
)
from earmark.workspace.settings import TrainSettings
from earmark.workspace.settings_file import read_settings

LABELS = ["smoke alarm", "dog bark", "glass breaking", "baby crying", "doorbell"]
WEB, BACKGROUND, MIXED, CLEAN = "web", "web-background", "web-mixed", "web-mixed-clean"
ID_LETTERS = list("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")
OWNERS = {"dataset": "", "version": 0, "run": "", "run_version": 0}
MERGED_ROWS = 2_000
RUN_JSON = ModelConfig(
    settings=TrainSettings(model="walnet"), labels=LABELS, thresholds=[0.5] * len(LABELS)
).model_dump_json()
STAGES = [
    *((stage, name) for name in (WEB, BACKGROUND) for stage in ("crawl", "fetch", "fetch")),
    *((stage, MIXED) for stage in ("mix", "resample", "features", "fingerprint", "audit")),
    *((stage, CLEAN) for stage in ("clean", "features", "fingerprint", "train")),
    *((stage, MIXED) for stage in ("evaluate", "compare", "report")),
]


def write(folder, nights):
    commands.earmark("init", *LABELS, "-w", folder / "workspace")
    Year(WorkspaceDir.at(folder / "workspace")).write(nights)


class Year:
    def __init__(self, workspace, per_search=20):
        self.workspace, self.store, self.per_search = workspace, workspace.store, per_search
        self.config, self.rng = read_settings(workspace).job_config, np.random.default_rng(0)
        self.grown, self.new = {}, defaultdict(list)  # By table and name: so far, and tonight.
        self.waiting = defaultdict(list)
        self.span_ids, self.turn = [], 0

    def write(self, nights):
        (self.workspace.cache / "audio").mkdir(parents=True)
        for self.night in range(1, nights + 1):
            self.now = datetime(2026, 1, 1, 2, tzinfo=UTC) + timedelta(self.night)
            self.is_last = self.night == nights
            self.crawl(WEB, LABELS)
            self.crawl(BACKGROUND, self.config.pipeline.background_searches)
            self.fingerprint()
            for (table, name), rows in self.new.items():
                before = [self.grown[table, name]] if (table, name) in self.grown else []
                grown = pa.concat_tables([*before, to_arrow(table, rows, OWNERS)])
                self.grown[table, name] = grown.combine_chunks()
            self.new.clear()
            self.datasets()
            self.run()
            self.evaluation()
            self.comparison()
            self.job()
        self.vote_on_alarms(self.grown["alarms", ""], self.grown["background", ""])
        # Most questions come from the Test clips queue, and some from one that is not blind.
        queues = [VoteQueue(n + 1, "held_out" if n // 3 % 4 else "top") for n in range(self.turn)]
        self.store.append("dealt_votes", {"vote_queues": queues})

    def crawl(self, name, labels):
        for label in labels:
            columns = (name, "recipe", label, f"{label} sound", self.now.date(), self.now)
            hits, arrived = [], 0
            while arrived < self.per_search:
                video = "".join(self.rng.choice(ID_LETTERS, 11))
                item, url = f"youtube:{video}", f"https://www.youtube.com/timer?v={video}"
                skipped = "longer than 600 s" if self.rng.random() < 0.15 else None
                seconds, title = float(self.rng.integers(10, 240)), f"{label} effect {video}"
                found = (len(hits) + 1, item, "youtube", url, title, video[:5], None, seconds)
                hits.append(Hit(*columns, *found, skipped, "2026.01.01"))
                if not skipped:
                    recording = self.fetch(item, seconds)
                    self.add(name, label, item, url, recording, seconds)
                    arrived += recording is not None
            self.append(f"hits/{name}", searches=[Search(*columns, len(hits), False)], hits=hits)

    def fetch(self, item, seconds):
        when, luck, attempt = (self.now.date(), self.now), self.rng.random(), 1
        if luck < 0.03:
            gone = FetchAttempt(
                item, "youtube", 1, *when, "gone", f"{item}: Video unavailable", True
            )
            self.append("fetches", fetches=[gone])
            return None
        if luck < 0.06:
            failed = FetchAttempt(item, "youtube", 1, *when, "transient", "HTTP Error 503", False)
            self.append("fetches", fetches=[failed])
            attempt = 2
        name, recording = safe_file_name(item), hashlib.sha256(item.encode()).hexdigest()
        path = f"recordings/{name[-2:]}/{name}.webm"
        self.touch(path)
        self.touch(f"cache/audio/{recording[:32]}-0-{seconds:.0f}.parquet")
        file = ("", path, int(17_000 * seconds), recording, seconds)
        arrived = FetchAttempt(item, "youtube", attempt, *when, "ok", None, False, *file)
        decoded = DecodeInfo(path, recording, False, seconds, None, 1)
        self.append("fetches", fetches=[arrived], decodings=[decoded])
        return recording

    def add(self, name, label, item, url, recording, seconds):
        """Tonight's rows about one video, which every later night repeats."""
        split = ("train", "train", "train", "val", "test")[self.rng.integers(5)]
        labels = (label,) if name == WEB else ()
        self.new["clips", name].append(Clip(item, item, "youtube", (label,), item, split, url=url))
        mixed = Clip(item, item, "youtube", labels, item, split, url=url)
        self.new["clips", MIXED].append(mixed)
        is_judged = recording and labels and split == "train"
        cleaned = self.judge(mixed, seconds) if is_judged else [mixed]
        self.new["clips", CLEAN] += cleaned
        if not recording:
            return
        self.new["fingerprints", ""].append(
            FingerprintRow(key_of(item), recording, 0, seconds, b"")
        )
        if split != "test":
            used = [RunClip(clip.clip_id, split, item, item, recording) for clip in cleaned]
            self.new["run_clips", ""] += used
            self.new["run_passages", ""] += [RunSpan(key_of(c.clip_id)) for c in used]
        else:
            self.test(item, labels, seconds)
        if split != "train" and labels and self.rng.random() < 0.03:
            self.vote(item, seconds, label)

    def judge(self, clip, seconds):
        item, [label], suspicion = clip.clip_id, clip.labels, self.rng.random() ** 4
        self.new["findings", ""].append(LabelIssue(item, label, suspicion, None, True))
        reason = ("as the model heard it", "model", suspicion)
        if suspicion > 0.4:
            self.new["decisions", ""].append(CleaningDecision(item, label, "drop", *reason))
            return []
        if self.rng.random() < 0.4:
            self.new["decisions", ""].append(CleaningDecision(item, label, "keep", *reason))
            return [clip]
        pieces = []
        for start in (0.0, seconds / 2)[: self.rng.integers(1, 3)]:
            span, piece = (start, start + seconds / 4), f"{item}_{start:g}"
            self.new["sightings", ""].append(LocalisedEvent(item, label, *span))
            self.new["decisions", ""].append(
                CleaningDecision(item, label, "narrow", *reason, piece, *span)
            )
            listed = (piece, item, "youtube", clip.labels, item, "train", *span)
            pieces.append(Clip(*listed, url=clip.url, parent_clip_id=item))
        return pieces

    def test(self, item, labels, seconds):
        self.new["scores", ""] += [ClipScore(item, label, 0, label in labels) for label in LABELS]
        if not labels:
            self.new["background", ""].append(BackgroundClip(item, seconds))
            if self.rng.random() < 0.3:
                self.new["alarms", ""].append(FalseAlarm(item, 1, 3, self.rng.choice(LABELS), 0.9))

    def vote(self, item, seconds, label):
        for rater in "abc":
            self.turn += 1
            answer = (rater, bool(self.rng.random() < 0.8), False, self.turn, self.now)
            self.append("dealt_votes", votes=[Vote(item, 0, seconds, label, *answer)])

    def vote_on_alarms(self, alarms, background):
        seconds = {clip["clip_id"]: clip["seconds"] for clip in background.to_pylist()}
        for alarm in alarms.to_pylist()[::50]:
            self.vote(alarm["clip_id"], seconds[alarm["clip_id"]], alarm["label"])

    def fingerprint(self):
        fingerprints = self.new.pop(("fingerprints", ""))
        self.span_ids += [each.passage for each in fingerprints]
        # The audit and the training each add a part. Keys are the fewest that a passage has.
        for half in (fingerprints[::2], fingerprints[1::2]):
            count, ids = 256 * len(half), pa.array([each.passage for each in half])
            keys = {
                "passage": ids.take(np.arange(count) // 256),
                "frame": np.arange(count) % 256,
                "key": self.rng.integers(1 << 36, size=count),
            }
            other = self.span_ids[self.rng.integers(len(self.span_ids))]
            tables = {"fingerprints": half, "fingerprint_keys": pa.table(keys)}
            self.store.append(
                "fingerprints", tables | {"copies": [Duplicate(half[0].passage, other, 0, 1)]}
            )

    def datasets(self):
        for name, made_by, parent in [
            (WEB, "crawl", None),
            (BACKGROUND, "crawl", None),
            (MIXED, "mix", WEB),
            (CLEAN, "clean", MIXED),
        ]:
            recipe = {"made_by": made_by, "parent": parent, "encoder": "tiny", "curated": None}
            provenance = Provenance(
                made_by,
                canonical_json(recipe),
                parent,
                parent and self.night,
                None,
                False,
                self.now,
            )
            tables = {"datasets": [provenance], "clips": self.grown["clips", name]}
            tables |= self.so_far("decisions") if name == CLEAN else {}
            tables |= {"mixed_in": [MixBackground(BACKGROUND, self.night)]} if name == MIXED else {}
            self.commit(f"dataset/{name}@{self.night}", tables, name, provenance.recipe)
        tables = {"audits": [Audit(0.2, 0, self.now)], **self.so_far("findings", "sightings")}
        self.commit(f"audit/{MIXED}@{self.night}", tables, MIXED)

    def run(self):
        folder = f"runs/{safe_file_name('tagger', self.night)}"
        self.touch(f"{folder}/weights.safetensors")
        (self.workspace.root / folder / "run.json").write_text(RUN_JSON)
        recipe = canonical_json({"dataset": CLEAN, "val": MIXED, **self.config.train.run_params})
        how = ("probe", 0, recipe, MIXED, self.night, 20, 0, folder, None, False, None, None)
        tables = {
            "runs": [RunInfo(*how, self.now)],
            "epochs": [EpochRow(n, 1 / n, 1 / n, 1 - 1 / n, 1) for n in range(1, 31)],
            **self.so_far("run_clips", "run_passages"),
        }
        self.commit(f"run/tagger@{self.night}", tables, CLEAN, recipe)

    def evaluation(self):
        tables = self.so_far("scores", "background", "alarms")
        scores = tables["scores"]
        drawn = 0.3 * pc.cast(scores["positive"], "int8").to_numpy()
        drawn = (drawn + 0.7 * self.rng.random(len(scores))).astype(np.float32)
        clips = len(scores) // len(LABELS)
        figures = [(name, label) for name in ("ap", "auc") for label in LABELS]
        figures += [("map", None), ("mauc", None), ("accuracy", None)]
        tables |= {
            "scores": scores.drop_columns("score").append_column("score", [drawn]),
            "evaluations": [EvaluationInfo(clips, 0, 0, 0, (), (), self.now)],
            "metrics": [MetricRow(*figure, self.rng.random(), clips) for figure in figures],
        }
        self.commit(f"evaluation/tagger@{self.night}/{MIXED}@{self.night}", tables, MIXED)

    def comparison(self):
        """Each night's takes the place of the last, so only one's marks would be left."""
        numbers = range(max(1, self.night - 13), self.night + 1)
        figures = (100, 100, 0.5, 0.4, 0.6, *(0.0, -0.1, 0.1, "cannot tell yet") * 2, 3, 1.0)
        tables = {
            "comparisons": [ComparisonInfo(True, True, tuple(LABELS), (), 0, 0, 0, self.now)],
            "standings": [
                ComparisonRow("tagger", number, position, "label", *figures)
                for position, number in enumerate(numbers, start=1)
            ],
            "marks": [],
        }
        owner = {"comparison": "trend", "dataset": MIXED, "version": self.night}
        self.store.commit("comparison/trend", tables, owner, key=key_of(self.night))

    def job(self):
        job, config = f"{self.night:012x}", self.config.model_dump_json()
        columns = (job, job, "pipeline", "{}", config, self.now.date(), False, self.now)
        self.append("file_plans", file_plans=[JobFileConfig(job, config)])
        for status, seconds in (("running", None), ("done", 60)):
            self.append("jobs", jobs=[JobEvent(*columns, status, None)])
            for minute, stage in enumerate(STAGES):
                started = self.now + timedelta(minutes=minute)
                event = StageEvent(job, job, *stage, started, status, seconds, None)
                self.append("stages", stages=[event])

    def so_far(self, *tables):
        return {table: self.grown.get((table, ""), []) for table in tables}

    def commit(self, part_id, tables, dataset, recipe=""):
        night = self.night
        owner = {"dataset": dataset, "version": night, "run": "tagger", "run_version": night}
        self.store.commit(part_id, tables, owner, key=key_of(part_id), recipe=recipe)

    def append(self, ledger, **tables):
        for name, rows in tables.items():
            self.waiting[ledger, name] += rows
        if self.is_last or sum(len(self.waiting[ledger, name]) for name in tables) >= MERGED_ROWS:
            self.store.append(ledger, {name: self.waiting.pop((ledger, name)) for name in tables})

    def touch(self, path):
        file = self.workspace.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
