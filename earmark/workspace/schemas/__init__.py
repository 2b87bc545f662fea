"""The stored tables. Each Parquet schema is derived from the row classes in this package.

A row class's fields are stored columns, so they cannot be renamed. A class whose name ends in
`Columns` holds the columns that are constant within a part, and is never instantiated. Times are
seconds from the start of the item, and timestamps are UTC. The views in `sql/views` read each table
as `stored.NAME`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import date, datetime
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import pyarrow as pa

from earmark.workspace.schemas import curation, datasets, jobs, monitoring, runs, teaching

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


def _schema(*row_classes: type) -> pa.Schema:
    return pa.schema([(f.name, _arrow_type(f.type)) for cls in row_classes for f in fields(cls)])


SCHEMAS = {
    "datasets": _schema(datasets.DatasetColumns, datasets.Provenance),
    "clips": _schema(datasets.DatasetColumns, datasets.Clip),
    "query_labelled": _schema(datasets.DatasetColumns),  # Imports of a crawl's export.
    "label_moves": _schema(datasets.DatasetColumns, datasets.LabelChange),
    "mixed_in": _schema(datasets.DatasetColumns, datasets.MixBackground),
    "audits": _schema(datasets.DatasetColumns, curation.Audit),
    "findings": _schema(datasets.DatasetColumns, curation.LabelIssue),
    "sightings": _schema(datasets.DatasetColumns, curation.LocalisedEvent),
    "decisions": _schema(datasets.DatasetColumns, curation.CleaningDecision),
    "searches": _schema(datasets.Search),
    "hits": _schema(datasets.Hit),
    "spare_hits": _schema(datasets.Hit),
    "fetches": _schema(datasets.FetchAttempt),
    "file_checks": _schema(datasets.FileCheck),
    "decodings": _schema(datasets.DecodeInfo),
    "signatures": _schema(datasets.AudioSignature),
    "audio_splits": _schema(datasets.SplitAssignment),
    "events": _schema(datasets.ReferenceEvent),
    "fingerprints": _schema(curation.FingerprintRow),
    "fingerprint_keys": _schema(curation.FingerprintKey),
    "copies": _schema(curation.Duplicate),
    "runs": _schema(runs.RunColumns, datasets.DatasetColumns, runs.RunInfo),
    "run_clips": _schema(runs.RunColumns, runs.RunClip),
    "run_passages": _schema(runs.RunColumns, runs.RunSpan),
    "epochs": _schema(runs.RunColumns, runs.EpochRow),
    "operating_points": _schema(runs.RunColumns, runs.OperatingPoint),
    "answers": _schema(teaching.Answer),
    "retractions": _schema(teaching.Retraction),
    "answer_scores": _schema(runs.RunColumns, teaching.AnswerScore),
    "evaluations": _schema(runs.RunColumns, datasets.DatasetColumns, runs.EvaluationInfo),
    "scores": _schema(runs.RunColumns, datasets.DatasetColumns, runs.ClipScore),
    "metrics": _schema(runs.RunColumns, datasets.DatasetColumns, runs.MetricRow),
    "background": _schema(runs.RunColumns, datasets.DatasetColumns, runs.BackgroundClip),
    "alarms": _schema(runs.RunColumns, datasets.DatasetColumns, runs.FalseAlarm),
    "comparisons": _schema(runs.ComparisonColumns, datasets.DatasetColumns, runs.ComparisonInfo),
    "standings": _schema(runs.ComparisonColumns, datasets.DatasetColumns, runs.ComparisonRow),
    "marks": _schema(runs.Prediction),
    "mark_alarms": _schema(runs.PredictionAlarm),
    "studies": _schema(runs.StudyColumns, datasets.DatasetColumns, runs.StudyInfo),
    "study_items": _schema(runs.StudyColumns, runs.StudyItem),
    "study_metrics": _schema(runs.StudyColumns, runs.TrialColumns, runs.RunColumns, runs.MetricRow),
    "scan_shards": _schema(runs.RunColumns, runs.ShardColumns, runs.DetectionShard),
    "scans": _schema(runs.RunColumns, runs.ShardColumns, runs.ScoredClip),
    "detections": _schema(runs.RunColumns, runs.ShardColumns, runs.Detection),
    "monitored_labels": _schema(monitoring.MonitoredLabel),
    "monitored_spans": _schema(monitoring.MonitoredSpan),
    "monitored_events": _schema(monitoring.MonitoredEvent),
    "votes": _schema(curation.Vote),
    "vote_queues": _schema(curation.VoteQueue),
    "review_rules": _schema(curation.ReviewRule),
    "jobs": _schema(jobs.JobEvent),
    "stages": _schema(jobs.StageEvent),
    "file_plans": _schema(jobs.JobFileConfig),
    "notifications": _schema(jobs.Notification),
    "removals": _schema(jobs.Removal),
}

TABLES_WITH_NEW_COLUMNS = ("clips", "searches")
"""The tables that have gained a column since a release. In older files it reads as null."""

LABEL_COLUMNS = {
    table: [
        field.name
        for field in schema
        if "label" in field.name and field.type in (pa.string(), pa.list_(pa.string()))
    ]
    for table, schema in SCHEMAS.items()
}
"""Each table's columns that hold labels, whose keys a commit stores."""

_BATCH_ROWS = 65_536

Row = TypeVar("Row")
Rows: TypeAlias = "Sequence[Any] | pa.Table"


def to_arrow(table: str, rows: Rows, owner: Mapping[str, object]) -> pa.Table:
    """Rows as an Arrow table with the stored schema. `owner` fills the constant columns."""

    def column(field: pa.Field) -> pa.Array:
        if field.name in owner:
            return pa.repeat(pa.scalar(owner[field.name], field.type), len(rows))
        if isinstance(rows, pa.Table):
            return rows[field.name].cast(field.type)
        return pa.array([getattr(row, field.name) for row in rows], field.type)

    return pa.table([column(field) for field in SCHEMAS[table]], SCHEMAS[table])


def add_missing_columns(table: str, rows: pa.Table) -> pa.Table:
    """Add, as nulls, the columns that are newer than the file that `rows` were read from."""
    for field in SCHEMAS[table] if table in TABLES_WITH_NEW_COLUMNS else ():
        if field.name not in rows.column_names:
            rows = rows.append_column(field, pa.nulls(len(rows), field.type))
    return rows


def from_arrow(kind: type[Row], table: pa.Table) -> list[Row]:
    """A table's rows as instances of a dataclass. Columns with no matching field are ignored."""

    rows: list[Row] = []
    selected = table.select([field.name for field in fields(kind)])  # type: ignore[arg-type]
    for batch in selected.to_batches(max_chunksize=_BATCH_ROWS):
        shared: dict[object, object] = {}
        rows += map(kind, *(_values(column, shared) for column in batch.columns))
    return rows


def _values(column: pa.Array, shared: dict[object, object]) -> list[Any]:
    """Lists become tuples. Equal text is one object, which halves the memory of a clip."""
    values: list[Any] = column.to_pylist()
    if pa.types.is_list(column.type):
        values = list(map(tuple, values))
    is_text = column.type in (pa.string(), pa.list_(pa.string()))
    return list(map(shared.setdefault, values, values)) if is_text else values
