"""What is stored: one frozen class per kind of row, from which the Parquet schemas follow.

Users query the views in `sql/views`, which read these tables as `stored.NAME`.
Times are seconds from the start of the item. Timestamps are UTC.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import date, datetime
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import pyarrow as pa

Split = Literal["train", "val", "test"]
Outcome = Literal["ok", "gone", "restricted", "transient", "blocked", "rejected"]
Status = Literal["running", "done", "failed", "blocked", "refused", "interrupted"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True, slots=True)
class OfDataset:
    dataset: str
    version: int


@dataclass(frozen=True, slots=True)
class OfRun:
    run: str
    run_version: int


@dataclass(frozen=True, slots=True)
class Provenance:
    made_by: str
    recipe: str
    parent: str | None
    parent_version: int | None
    folds: str | None
    simulated: bool
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Clip:
    """A span as it was listed. The `clip_versions` view settles it against the recording."""

    clip_id: str
    item_id: str
    source: str
    labels: tuple[str, ...]
    group_id: str
    split: Split | None = None  # None only until its group has been dealt.
    start_s: float = 0.0
    end_s: float | None = None  # None is the item's end.
    pad_s: float = 0.0
    duration_s: float | None = None  # Of the whole item, where the list says.
    url: str | None = None
    path: str | None = None  # A file of the user's, read in place.
    is_cut: bool | None = False  # Whether that file holds just this span. None: its length tells.
    parent_clip_id: str | None = None


@dataclass(frozen=True, slots=True)
class LabelMove:
    clip_id: str
    label: str
    change: Literal["added", "removed"]


@dataclass(frozen=True, slots=True)
class Audit:
    wrong_share: float
    curated_clips: int
    audited_at: datetime


@dataclass(frozen=True, slots=True)
class Finding:
    clip_id: str
    label: str
    suspicion: float
    better_label: str | None
    judged: bool  # Otherwise the label has too few groups, and gets the dataset's wrong share.


@dataclass(frozen=True, slots=True)
class Sighting:
    """Where in a long clip its label fits best."""

    clip_id: str
    label: str
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True)
class Decision:
    clip_id: str  # In the parent.
    label: str
    action: Literal["keep", "narrow", "drop"]
    reason: str
    decided_by: str
    suspicion: float | None
    piece_id: str | None = None
    start_s: float | None = None
    end_s: float | None = None


@dataclass(frozen=True, slots=True)
class Event:
    """When a sound is known to occur. Only measurements read this, never the pipeline."""

    item_id: str
    start_s: float | None  # These three are None for an item that is known to hold no event.
    end_s: float | None
    label: str | None


@dataclass(frozen=True, slots=True)
class Search:
    dataset: str
    recipe_key: str
    label: str
    query: str
    night: date
    searched_at: datetime
    results: int
    exhausted: bool


@dataclass(frozen=True, slots=True)
class Hit:
    dataset: str
    recipe_key: str
    label: str
    query: str
    night: date
    found_at: datetime
    rank: int
    item_id: str
    source: str
    url: str
    title: str | None
    uploader: str | None
    licence: str | None
    duration_s: float | None
    skipped: str | None  # Why the crawl passed it over.
    yt_dlp_version: str


@dataclass(frozen=True, slots=True)
class Fetch:
    item_id: str
    source: str
    attempt: int  # Counts from 1 for each item, and does not trust the clock.
    night: date
    attempted_at: datetime
    outcome: Outcome
    reason: str | None
    final: bool  # Whether only the user can ask for another attempt.
    access: str = ""  # Changes when the cookies or the proxy do, and reveals neither.
    path: str | None = None
    bytes: int | None = None
    sha256: str | None = None
    duration_s: float | None = None
    channel: int | None = None
    licence: str | None = None


@dataclass(frozen=True, slots=True)
class FileCheck:
    path: str
    checked_at: datetime
    bytes: int | None  # None when the file is missing.
    modified_ns: int | None
    reason: str | None  # None when the file is usable.
    sha256: str | None = None
    duration_s: float | None = None
    channel: int | None = None


@dataclass(frozen=True, slots=True)
class Fingerprint:
    passage: str
    recording: str
    start_s: float  # These two are from the start of the recording.
    end_s: float
    levels: bytes


@dataclass(frozen=True, slots=True)
class FingerprintKey:
    passage: str
    frame: int
    key: int


@dataclass(frozen=True, slots=True)
class Copy:
    passage: str
    other: str
    shift_s: float  # How much later the same sound comes in the other's recording.
    likeness: float


@dataclass(frozen=True, slots=True)
class Training:
    model: str
    seed: int
    recipe: str
    val_dataset: str
    val_version: int
    best_epoch: int
    left_out: int  # Training clips that shared audio with held-out ones.
    folder: str
    folds: str | None
    simulated: bool
    study: str | None
    condition: str | None
    created_at: datetime


@dataclass(frozen=True, slots=True)
class RunClip:
    clip_id: str
    split: Split
    item_id: str
    group_id: str
    recording: str


@dataclass(frozen=True, slots=True)
class RunPassage:
    """Audio that a run was trained on, by which its copies are known after the file is gone."""

    passage: str


@dataclass(frozen=True, slots=True)
class Epoch:
    epoch: int
    train_loss: float
    val_loss: float
    val_map: float
    seconds: float


@dataclass(frozen=True, slots=True)
class Evaluation:
    n_clips: int
    left_out: int  # Test clips that the run had been trained on.
    overlap: int  # The same, but kept because the folds are official.
    not_ready: int
    untested_labels: tuple[str, ...]  # The run's, with no positive test clip.
    unknown_labels: tuple[str, ...]  # The test clips', which the run cannot score.
    evaluated_at: datetime


@dataclass(frozen=True, slots=True)
class Score:
    clip_id: str
    label: str
    score: float
    positive: bool


@dataclass(frozen=True, slots=True)
class Metric:
    metric: Literal["ap", "auc", "map", "mauc", "accuracy"]
    label: str | None
    value: float
    n_clips: int


@dataclass(frozen=True, slots=True)
class OfStudy:
    study: str
    pins: str  # The key of its pinned inputs.


@dataclass(frozen=True, slots=True)
class StudyPlan:
    kind: str
    seeds: tuple[int, ...]
    conditions: tuple[str, ...]  # The first is the baseline.
    t_95: float | None  # Student's t for that many seeds, which SQL cannot work out.
    is_audioset: bool
    simulated: bool


@dataclass(frozen=True, slots=True)
class StudyItem:
    item_id: str


@dataclass(frozen=True, slots=True)
class Trial:
    condition: str
    level: float | None  # The padding, or the rate.
    seed: int


@dataclass(frozen=True, slots=True)
class OfShard:
    dataset: str
    shard: str


@dataclass(frozen=True, slots=True)
class ScanShard:
    key: str  # Of all that shapes its scores, apart from the audio.
    labels: tuple[str, ...]
    floor: float  # Every score that reaches this was kept.
    scanned_at: datetime


@dataclass(frozen=True, slots=True)
class Scan:
    """A clip whose segments were scored, and the audio that it was then."""

    clip_id: str
    recording: str
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True)
class Detection:
    clip_id: str
    start_s: float
    end_s: float
    core_start_s: float  # The core is the stretch that the segment speaks for in an event.
    core_end_s: float
    label: str
    score: float
    threshold: float
    is_best: bool  # Whether no other label scored higher on this segment.


@dataclass(frozen=True, slots=True)
class Vote:
    """A rater's answer on a span of audio. It names no run, so it outlives retraining."""

    item_id: str
    start_s: float
    end_s: float
    label: str
    rater: str
    present: bool | None  # None takes the rater's last answer back.
    simulated: bool
    turn: int  # Orders one rater's answers, and does not trust the clock.
    voted_at: datetime


@dataclass(frozen=True, slots=True)
class ReviewRule:
    """What `review` last asked of its raters, for the views to judge by."""

    votes: int
    sample: int


@dataclass(frozen=True, slots=True)
class JobEvent:
    job: str
    attempt: str
    flow: str
    arguments: str
    settings: str
    night: date
    may_replace: bool
    started_at: datetime
    status: Status
    error: str | None


@dataclass(frozen=True, slots=True)
class StageEvent:
    job: str
    attempt: str
    stage: str
    dataset: str
    started_at: datetime
    status: Status
    seconds: float | None
    error: str | None


@dataclass(frozen=True, slots=True)
class FilePlan:
    """What earmark.toml said when a job was asked for, before the command's options."""

    job: str
    settings: str


@dataclass(frozen=True, slots=True)
class Removal:
    """Keeps a version's number from being used again, and old jobs from bringing it back."""

    kind: str
    name: str
    number: int
    was_latest: bool
    study: str | None
    removed_at: datetime


_ARROW_TYPES = {
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    bytes: pa.binary(),
    date: pa.date32(),
    datetime: pa.timestamp("us"),
}


def _arrow_type(hint: Any) -> pa.DataType:
    if hint in _ARROW_TYPES:
        return _ARROW_TYPES[hint]
    if get_origin(hint) is Literal:
        return pa.string()
    inner = _arrow_type(get_args(hint)[0])
    return pa.list_(inner) if get_origin(hint) is tuple else inner


def _schema(*kinds: type) -> pa.Schema:
    return pa.schema([(f.name, _arrow_type(f.type)) for kind in kinds for f in fields(kind)])


SCHEMAS = {
    "datasets": _schema(OfDataset, Provenance),
    "clips": _schema(OfDataset, Clip),
    "label_moves": _schema(OfDataset, LabelMove),
    "audits": _schema(OfDataset, Audit),
    "findings": _schema(OfDataset, Finding),
    "sightings": _schema(OfDataset, Sighting),
    "decisions": _schema(OfDataset, Decision),
    "searches": _schema(Search),
    "hits": _schema(Hit),
    "fetches": _schema(Fetch),
    "file_checks": _schema(FileCheck),
    "events": _schema(Event),
    "fingerprints": _schema(Fingerprint),
    "fingerprint_keys": _schema(FingerprintKey),
    "copies": _schema(Copy),
    "runs": _schema(OfRun, OfDataset, Training),
    "run_clips": _schema(OfRun, RunClip),
    "run_passages": _schema(OfRun, RunPassage),
    "epochs": _schema(OfRun, Epoch),
    "evaluations": _schema(OfRun, OfDataset, Evaluation),
    "scores": _schema(OfRun, OfDataset, Score),
    "metrics": _schema(OfRun, OfDataset, Metric),
    "studies": _schema(OfStudy, OfDataset, StudyPlan),
    "study_items": _schema(OfStudy, StudyItem),
    "study_metrics": _schema(OfStudy, Trial, OfRun, Metric),
    "scan_shards": _schema(OfRun, OfShard, ScanShard),
    "scans": _schema(OfRun, OfShard, Scan),
    "detections": _schema(OfRun, OfShard, Detection),
    "votes": _schema(Vote),
    "review_rules": _schema(ReviewRule),
    "jobs": _schema(JobEvent),
    "stages": _schema(StageEvent),
    "file_plans": _schema(FilePlan),
    "removals": _schema(Removal),
}

Row = TypeVar("Row")
Rows: TypeAlias = "Sequence[Any] | pa.Table"


def to_arrow(table: str, rows: Rows, owner: Mapping[str, object]) -> pa.Table:
    """Rows as a table of the stored schema. `owner` fills the columns that all of them share."""

    def column(field: pa.Field) -> pa.Array:
        if field.name in owner:
            return pa.repeat(pa.scalar(owner[field.name], field.type), len(rows))
        if isinstance(rows, pa.Table):
            return rows[field.name].cast(field.type)
        return pa.array([getattr(row, field.name) for row in rows], field.type)

    return pa.table([column(field) for field in SCHEMAS[table]], SCHEMAS[table])


def from_arrow(kind: type[Row], table: pa.Table) -> list[Row]:
    """A table's rows as instances of a frozen class. Columns that it lacks are ignored."""

    def column(name: str) -> list[Any]:
        values: list[Any] = table[name].to_pylist()
        return list(map(tuple, values)) if pa.types.is_list(table[name].type) else values

    return list(map(kind, *(column(field.name) for field in fields(kind))))  # type: ignore[arg-type]
