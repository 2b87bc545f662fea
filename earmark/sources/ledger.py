"""The fetch ledger: which items are due another attempt, and how an attempt is written down."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from earmark import sql
from earmark.progress import counted
from earmark.sources.addresses import Item
from earmark.sources.failures import UNEXPLAINED, Failure
from earmark.workspace import Workspace, clock, database
from earmark.workspace.rows.datasets import Decoding
from earmark.workspace.rows.sources import Fetch, Outcome
from earmark.workspace.tables import Rows, from_arrow


@dataclass(frozen=True)
class History:
    """An item's attempts so far. The plain fields describe the last one."""

    item_id: str
    attempt: int = 0
    outcome: Outcome | None = None
    final: bool = False
    access: str = ""
    path: str | None = None
    failed_nights: tuple[date, ...] = ()
    unexplained_nights: tuple[date, ...] = ()


@dataclass(frozen=True)
class Due:
    item: Item
    history: History
    duration_s: float | None


def histories(workspace: Workspace) -> dict[str, History]:
    table = database.query(workspace, sql.lookup("fetch_histories"), unexplained=UNEXPLAINED)
    return {history.item_id: history for history in from_arrow(History, table)}


def due(
    workspace: Workspace,
    items: Iterable[tuple[Item, float | None]],
    night: date,
    access: str,
    again: Collection[str] = (),
) -> list[Due]:
    """The items to try now, each once. Those that keep failing go last, so they hold none up."""

    def is_due(history: History) -> bool:
        if history.path:
            return not (workspace.root / history.path).exists()
        if history.outcome in again:
            return True
        if history.outcome == "restricted":
            return history.access != access
        return not history.final and night not in history.unexplained_nights

    known = histories(workspace)
    unique = {
        item.id: Due(item, known.get(item.id, History(item.id)), duration_s)
        for item, duration_s in items
    }
    found = [each for each in unique.values() if is_due(each.history)]
    return sorted(found, key=lambda each: len(each.history.failed_nights))


def verdict(failure: Failure, history: History, night: date, patience: int) -> Failure:
    """What a failure means, given those before it."""
    if failure.reason == UNEXPLAINED and set(history.unexplained_nights) - {night}:
        return Failure("gone", f"{UNEXPLAINED}, on two different days")
    nights = len({*history.failed_nights, night})
    if failure.outcome != "blocked" and not failure.final and nights >= patience:
        reason = f"{failure.reason} (gave up after {counted(nights, 'day[s]')})"
        return Failure(failure.outcome, reason, final=True)
    return failure


def record(workspace: Workspace, attempt: Fetch, decoded: Sequence[Decoding] = ()) -> None:
    tables: dict[str, Rows] = {"decodings": decoded} if decoded else {}
    workspace.store.append("fetches", {"fetches": [attempt], **tables})


def record_loss(workspace: Workspace, path: str, night: date, fault: str) -> bool:
    """Make a download pending again, because its file is missing or no longer decodes."""
    lost = database.rows(workspace, sql.lookup("download_at"), path=path)
    for item in lost:
        attempt = (item["item_id"], item["source"], item["attempt"] + 1, night, clock.now())
        record(workspace, Fetch(*attempt, "transient", f"the downloaded file {fault}", final=False))
    return bool(lost)
