"""The stored tables, whose Parquet schemas follow from the classes in `rows`.

Users query the views in `sql/views`, which read these tables as `stored.NAME`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from datetime import date, datetime
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import pyarrow as pa

from earmark.workspace.rows import (
    comparisons,
    curation,
    datasets,
    detections,
    jobs,
    mixes,
    runs,
    sources,
    studies,
    votes,
)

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
    "datasets": _schema(datasets.OfDataset, datasets.Provenance),
    "clips": _schema(datasets.OfDataset, datasets.Clip),
    "query_labelled": _schema(datasets.OfDataset),  # Imports of a crawl's export.
    "label_moves": _schema(datasets.OfDataset, datasets.LabelMove),
    "mixed_in": _schema(datasets.OfDataset, mixes.MixedIn),
    "audits": _schema(datasets.OfDataset, curation.Audit),
    "findings": _schema(datasets.OfDataset, curation.Finding),
    "sightings": _schema(datasets.OfDataset, curation.Sighting),
    "decisions": _schema(datasets.OfDataset, curation.Decision),
    "searches": _schema(sources.Search),
    "hits": _schema(sources.Hit),
    "fetches": _schema(sources.Fetch),
    "file_checks": _schema(datasets.FileCheck),
    "decodings": _schema(datasets.Decoding),
    "signatures": _schema(datasets.Signature),
    "audio_splits": _schema(datasets.AudioSplit),
    "events": _schema(datasets.Event),
    "fingerprints": _schema(curation.Fingerprint),
    "fingerprint_keys": _schema(curation.FingerprintKey),
    "copies": _schema(curation.Copy),
    "runs": _schema(runs.OfRun, datasets.OfDataset, runs.Training),
    "run_clips": _schema(runs.OfRun, runs.RunClip),
    "run_passages": _schema(runs.OfRun, runs.RunPassage),
    "epochs": _schema(runs.OfRun, runs.Epoch),
    "evaluations": _schema(runs.OfRun, datasets.OfDataset, runs.Evaluation),
    "scores": _schema(runs.OfRun, datasets.OfDataset, runs.Score),
    "metrics": _schema(runs.OfRun, datasets.OfDataset, runs.Metric),
    "background": _schema(runs.OfRun, datasets.OfDataset, runs.Background),
    "alarms": _schema(runs.OfRun, datasets.OfDataset, runs.Alarm),
    "comparisons": _schema(comparisons.OfComparison, datasets.OfDataset, comparisons.Comparison),
    "standings": _schema(comparisons.OfComparison, datasets.OfDataset, comparisons.Standing),
    "marks": _schema(comparisons.Mark),
    "mark_alarms": _schema(comparisons.MarkAlarm),
    "studies": _schema(studies.OfStudy, datasets.OfDataset, studies.StudyPlan),
    "study_items": _schema(studies.OfStudy, studies.StudyItem),
    "study_metrics": _schema(studies.OfStudy, studies.Trial, runs.OfRun, runs.Metric),
    "scan_shards": _schema(runs.OfRun, detections.OfShard, detections.ScanShard),
    "scans": _schema(runs.OfRun, detections.OfShard, detections.Scan),
    "detections": _schema(runs.OfRun, detections.OfShard, detections.Detection),
    "votes": _schema(votes.Vote),
    "vote_queues": _schema(votes.VoteQueue),
    "review_rules": _schema(votes.ReviewRule),
    "jobs": _schema(jobs.JobEvent),
    "stages": _schema(jobs.StageEvent),
    "file_plans": _schema(jobs.FilePlan),
    "removals": _schema(jobs.Removal),
}

WIDENED = ("clips",)
"""The tables that have gained a column since a release. In older files it reads as null."""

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


def widened(table: str, rows: pa.Table) -> pa.Table:
    """Stored rows, with nulls for the columns that their file is too old to have."""
    for field in SCHEMAS[table] if table in WIDENED else ():
        if field.name not in rows.column_names:
            rows = rows.append_column(field, pa.nulls(len(rows), field.type))
    return rows


def from_arrow(kind: type[Row], table: pa.Table) -> list[Row]:
    """A table's rows as instances of a frozen class. Columns that it lacks are ignored."""

    def column(name: str) -> list[Any]:
        values: list[Any] = table[name].to_pylist()
        return list(map(tuple, values)) if pa.types.is_list(table[name].type) else values

    return list(map(kind, *(column(field.name) for field in fields(kind))))  # type: ignore[arg-type]
