"""The append-only log of download attempts, and the retry policy that is based on it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date

from earmark import sql
from earmark.progress import pluralise
from earmark.sources.failures import BARE_UNAVAILABLE, Failure
from earmark.sources.source import Item
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import DecodeInfo, FetchAttempt, FetchOutcome


@dataclass(frozen=True)
class FetchHistory:
    """An item's download attempts. The scalar fields describe the latest."""

    item_id: str
    attempt: int = 0
    outcome: FetchOutcome | None = None
    final: bool = False
    access: str = ""  # `Credentials.digest` at the time.
    path: str | None = None
    failed_nights: tuple[date, ...] = ()
    unexplained_nights: tuple[date, ...] = ()  # Those that ended in `BARE_UNAVAILABLE`.
    bad_nights: int = 0  # How many it has failed or been blocked on.


@dataclass(frozen=True)
class PendingDownload:
    item: Item
    history: FetchHistory
    duration_s: float | None


def histories(workspace: WorkspaceDir) -> dict[str, FetchHistory]:
    table = database.query(workspace, sql.query("fetch_histories"), unexplained=BARE_UNAVAILABLE)
    return {history.item_id: history for history in from_arrow(FetchHistory, table)}


def pending_downloads(
    workspace: WorkspaceDir,
    items: Iterable[tuple[Item, float | None]],
    night: date,
    credentials_digest: str,
    again: Collection[str] = (),
) -> list[PendingDownload]:
    """The distinct items to try now. Those with the most bad nights come last.

    `items` pairs each with its duration in seconds, if known. `again` names outcomes to retry even
    if final. A restricted item is retried only with other credentials.
    """

    def is_pending(history: FetchHistory) -> bool:
        if history.path:
            return not (workspace.root / history.path).exists()
        if history.outcome in again:
            return True
        if history.outcome == "restricted":
            return history.access != credentials_digest
        return not history.final and night not in history.unexplained_nights

    known = histories(workspace)
    unique = {
        item.id: PendingDownload(item, known.get(item.id, FetchHistory(item.id)), duration_s)
        for item, duration_s in items
    }
    found = [each for each in unique.values() if is_pending(each.history)]
    return sorted(found, key=lambda each: each.history.bad_nights)


def escalate(failure: Failure, history: FetchHistory, night: date, patience: int) -> Failure:
    """Make a failure final after `patience` failed days, or two of `BARE_UNAVAILABLE`."""
    if failure.reason == BARE_UNAVAILABLE and set(history.unexplained_nights) - {night}:
        return Failure("gone", f"{BARE_UNAVAILABLE}, on two different days")
    nights = len({*history.failed_nights, night})
    if failure.outcome != "blocked" and not failure.final and nights >= patience:
        return give_up(failure, nights)
    return failure


def give_up(failure: Failure, nights: int) -> Failure:
    outcome = "transient" if failure.outcome == "blocked" else failure.outcome
    reason = f"{failure.reason} (gave up after {pluralise(nights, 'day[s]')})"
    return Failure(outcome, reason, final=True)


def failed(attempt: FetchAttempt, failure: Failure) -> FetchAttempt:
    return replace(attempt, outcome=failure.outcome, reason=failure.reason, final=failure.final)


def record(
    workspace: WorkspaceDir, attempt: FetchAttempt, decoded: Sequence[DecodeInfo] = ()
) -> None:
    tables: dict[str, Rows] = {"decodings": decoded} if decoded else {}
    workspace.store.append("fetches", {"fetches": [attempt], **tables})


def record_loss(workspace: WorkspaceDir, path: str, night: date, fault: str) -> bool:
    """Mark a download as pending again, because its file is missing or no longer decodes.

    Returns False if no download has this path.
    """
    lost = database.rows(workspace, sql.query("download_by_path"), path=path)
    for item in lost:
        attempt = (item["item_id"], item["source"], item["attempt"] + 1, night, clock.now())
        record(
            workspace,
            FetchAttempt(*attempt, "transient", f"the downloaded file {fault}", final=False),
        )
    return bool(lost)
