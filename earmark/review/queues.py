"""What there is to ask. A queue is the file `sql/queues/NAME.sql` and a line in `QUEUES`.

Its SELECT gives `dataset, clip_id, start_s, end_s, label, tier`, and may use the fields of `Scope`
as parameters. Lower tiers are dealt first, and each tier at random. Rows that share a `whole`, if
it gives one, are parts of one question, which a yes on any of them answers.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import duckdb

from earmark import sql
from earmark.errors import InputError
from earmark.report.reports import Row
from earmark.workspace import Workspace, database, versions
from earmark.workspace.versions import Kind


@dataclass(frozen=True)
class Queue:
    """Raters see all of this, so it must not hint at the answer."""

    name: str
    title: str
    question: str


QUEUES = (
    Queue("top", "Short segments", "Do you hear this sound?"),
    Queue("sample", "Whole clips", "Does this sound occur anywhere in the clip?"),
    Queue("held_out", "Test clips", "Does this sound occur anywhere in this audio?"),
    Queue("suspect", "More clips", "Does this sound occur anywhere in the clip?"),
)


@dataclass(frozen=True)
class Scope:
    """What the owner asked for. With no names, each queue makes its own choice."""

    runs: Sequence[str] = ()
    datasets: Sequence[str] = ()
    ranking: str = "segment"


def scope_of(
    workspace: Workspace, runs: Sequence[str], datasets: Sequence[str], ranking: str
) -> Scope:
    return Scope(
        [_latest(workspace, "run", run) for run in runs],
        [_latest(workspace, "dataset", dataset) for dataset in datasets],
        ranking,
    )


def load(workspace: Workspace, scope: Scope) -> dict[Queue, list[Row]]:
    """The queues that have something to ask, each with its rows and their recordings."""
    selects = [*sql.folder("queues").values(), sql.lookup("queued_audio")]
    with database.connect(workspace, "\n;".join(selects)) as connection:
        filled = {queue: rows for queue in QUEUES if (rows := _rows(connection, queue, scope))}
    asked = [row for rows in filled.values() for row in rows]
    for run in scope.runs:
        if not any(row.get("run") == run for row in asked):
            where = f" in {', '.join(scope.datasets)}" if scope.datasets else ""
            raise InputError(
                f'"{run}" has no detections{where}, outside the audio that it was trained or '
                "validated on. Run `earmark detect RUN DS` on other audio."
            )
    for dataset in scope.datasets:
        if not any(row["dataset"] == dataset for row in asked):
            raise InputError(f'"{dataset}" has no labelled audio yet. Run `earmark fetch DS`.')
    if not filled:
        raise InputError(
            "There is nothing to review yet. Run `earmark crawl` or `earmark detect RUN DS` first, "
            "or name an imported dataset with --dataset."
        )
    return filled


def _rows(connection: duckdb.DuckDBPyConnection, queue: Queue, scope: Scope) -> list[Row]:
    select = sql.folder("queues")[queue.name]
    used = {name: value for name, value in asdict(scope).items() if f"${name}" in select}
    connection.register("queued", connection.sql(select, params=used).to_arrow_table())
    rows: list[Row] = connection.sql(sql.lookup("queued_audio")).to_arrow_table().to_pylist()
    return rows


def _latest(workspace: Workspace, kind: Kind, reference: str) -> str:
    version = versions.resolve(workspace, kind, reference)
    if version != (latest := versions.resolve(workspace, kind, version.name)):
        raise InputError(f"Only the latest version can be reviewed: {latest}, not {version}.")
    return version.name
