"""The annotation queues. Each is a file `sql/queues/NAME.sql` and a line in `QUEUES`.

Its SELECT gives `dataset, clip_id, start_s, end_s, label, tier`, and may use the fields of
`ReviewScope` as parameters. `tier` is a priority: lower tiers are assigned first, each in random
order. Rows with the same optional `whole` are parts of one clip, and a positive vote on any part
answers for them all. A row with optional `alarms`, a list of [start, end], is asked only until the
sound has been heard at each. The rows must not depend on votes, since they are read only once.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from earmark import sql
from earmark.errors import InputError
from earmark.report.queries import Row
from earmark.runs import best_version
from earmark.workspace import WorkspaceDir, database, versions
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class ReviewQueue:
    """Annotators see all of this, so it must not hint at the answer."""

    name: str
    title: str
    question: str


QUEUES = (
    ReviewQueue("top", "Short segments", "Do you hear this sound?"),
    ReviewQueue("sample", "Whole clips", "Does this sound occur anywhere in the clip?"),
    ReviewQueue("held_out", "Test clips", "Does this sound occur anywhere in this audio?"),
    ReviewQueue("suspect", "More clips", "Does this sound occur anywhere in the clip?"),
)


@dataclass(frozen=True)
class ReviewScope:
    """The runs and datasets to review. If none is named, each queue applies its default."""

    runs: Sequence[str] = ()
    datasets: Sequence[str] = ()
    ranking: str = "segment"


def resolve_scope(
    workspace: WorkspaceDir, runs: Sequence[str], datasets: Sequence[str], ranking: str
) -> ReviewScope:
    return ReviewScope(
        [_latest(workspace, best_version.resolve(workspace, run)) for run in runs],
        [_latest(workspace, versions.resolve(workspace, "dataset", name)) for name in datasets],
        ranking,
    )


def load(workspace: WorkspaceDir, scope: ReviewScope) -> dict[ReviewQueue, list[Row]]:
    """The rows of each non-empty queue, joined to their recordings."""
    with database.session(workspace, materialised=database.COMMON_VIEWS) as session:
        rows_by_queue = {queue: rows for queue in QUEUES if (rows := _rows(session, queue, scope))}
    all_rows = [row for rows in rows_by_queue.values() for row in rows]
    for run in scope.runs:
        if not any(row.get("run") == run for row in all_rows):
            where = f" in {', '.join(scope.datasets)}" if scope.datasets else ""
            raise InputError(
                f'"{run}" has no detections{where}, outside the audio that it was trained or '
                "validated on. Run `earmark detect RUN DS` on other audio."
            )
    for dataset in scope.datasets:
        if not any(row["dataset"] == dataset for row in all_rows):
            raise InputError(f'"{dataset}" has no labelled audio yet. Run `earmark fetch DS`.')
    if not rows_by_queue:
        raise InputError(
            "There is nothing to review yet. Run `earmark crawl` or `earmark detect RUN DS` first, "
            "or name an imported dataset with --dataset."
        )
    return rows_by_queue


def _rows(session: database.Session, queue: ReviewQueue, scope: ReviewScope) -> list[Row]:
    select = sql.folder("queues")[queue.name]
    used = {name: value for name, value in asdict(scope).items() if f"${name}" in select}
    if not (queued := session.table(select, **used)):
        return []
    session.connection.register("queued", queued)
    return session.rows(sql.query("queued_audio"))


def _latest(workspace: WorkspaceDir, version: Version) -> str:
    if version != (latest := versions.resolve(workspace, version.kind, version.name)):
        raise InputError(f"Only the latest version can be reviewed: {latest}, not {version}.")
    return version.name
