"""Timed events from scored segments. The `detected_events` view is the one rule for merging."""

from dataclasses import dataclass

import duckdb
import pyarrow as pa

from earmark import sql
from earmark.workspace import Workspace, database
from earmark.workspace.rows.datasets import Split
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class Choice:
    """Which of a dataset's stored detections to make events of."""

    run: Version
    dataset: Version
    split: Split | None = None
    threshold: float | None = None  # None is each label's own.


def of_dataset(workspace: Workspace, choice: Choice) -> pa.Table:
    asked = choice.run.columns | choice.dataset.columns
    segments = database.query(
        workspace,
        sql.lookup("heard_segments"),
        split=choice.split,
        threshold=choice.threshold,
        **asked,
    )
    return merge(segments, choice.threshold)


def merge(segments: pa.Table, threshold: float | None = None) -> pa.Table:
    """One run's rows of `detections` as (clip_id, start_s, end_s, label, score), in order."""
    with duckdb.connect() as connection:
        connection.register("segments", segments)
        shaped = connection.sql(sql.lookup("as_detections"), params={"threshold": threshold})
        connection.register("detections", shaped.to_arrow_table())
        events = connection.sql(sql.folder("views")["detected_events"]).to_arrow_table()
    table = events.select(["clip_id", "start_s", "end_s", "label", "score"])
    return table.sort_by([(name, "ascending") for name in ("clip_id", "start_s", "label")])
