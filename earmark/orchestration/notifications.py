"""Messages about bad nights, sent through Apprise. Its URLs hold secrets, and are never shown."""

import logging
import shlex
import socket
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

from earmark import sql
from earmark.errors import InputError
from earmark.orchestration import history
from earmark.orchestration.history import JobRecord
from earmark.progress import pluralise, printable
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.schemas.jobs import JobStatus, Notification
from earmark.workspace.settings import NotifySettings
from earmark.workspace.settings_file import salvage_section

if TYPE_CHECKING:
    from apprise import Apprise

log = logging.getLogger(__name__)

_Sent = set[tuple[date, str]]  # The night and the subject of each delivered message.

_NOTHING_NEW = "nothing new"
_RECENT_NIGHTS = 4  # An undelivered message is tried again while its night is one of the last few.
_ENDINGS = {
    "failed": "failed",
    "blocked": "was blocked",
    "refused": "was refused",
    "interrupted": "was interrupted",
}
_INTERRUPTED = "It was stopped or killed, or the machine went down. What had arrived is kept."


@dataclass(frozen=True)
class Outcome:
    """How the last job of a date ended."""

    night: date
    status: JobStatus
    error: str | None


@dataclass(frozen=True)
class Message:
    night: date
    subject: str
    title: str
    body: str


def send_due(
    workspace: WorkspaceDir, *, before: date = date.max, latest: Outcome | None = None
) -> None:
    """Send word of each recent bad night, unless it has been delivered.

    `latest` is the night that has just failed, which on a full disk could not be recorded.
    """

    def messages(settings: NotifySettings, sent: _Sent) -> Iterator[Message]:
        records = history.nights(workspace)
        outcomes = {x.job.night: Outcome(x.job.night, x.status, x.error) for x in records}
        outcomes |= {latest.night: latest} if latest else {}
        due = [*_failures(outcomes), *_nothing_new(workspace, settings, records, outcomes, sent)]
        return (message for message in due if message.night < before)

    _send_once(workspace, messages)


def send_schedule_stopped(workspace: WorkspaceDir, today: date, cause: str) -> None:
    """Once a day at most, since a service manager may restart it again and again."""
    body = f"{cause}\nNo night will run until `earmark schedule` is started again."
    message = Message(today, "schedule stopped", "the schedule has stopped", body)
    _send_once(workspace, lambda *_: [message])


def send_if_overdue(workspace: WorkspaceDir, today: date) -> None:
    """For a night that is skipped: send word if the one that is running began long ago."""

    def messages(settings: NotifySettings, _: _Sent) -> Iterator[Message]:
        for record in history.nights(workspace):
            night = record.job.night
            if (
                record.status == "running"
                and (days := (today - night).days) >= settings.empty_nights
            ):
                title = f"the night of {night} is still running after {pluralise(days, 'day[s]')}"
                yield Message(night, "running", title, "Later nights are skipped until it ends.")

    _send_once(workspace, messages)


def _send_once(
    workspace: WorkspaceDir, messages: Callable[[NotifySettings, _Sent], Iterable[Message]]
) -> None:
    """Skip what has been delivered, and record the rest. A failure here never fails a night."""
    settings = salvage_section(workspace, NotifySettings)
    if not settings.urls:
        return
    try:
        with workspace.lock("notify"):
            rows = database.rows(workspace, sql.query("sent_notifications"))
            sent = {(row["night"], row["subject"]) for row in rows}
            for message in messages(settings, sent):
                is_new = (message.night, message.subject) not in sent
                if is_new and send(workspace, settings, message.title, message.body):
                    row = Notification(message.night, message.subject, clock.now())
                    workspace.store.append("jobs", {"notifications": [row]})
    except Exception as error:
        log.warning("Notifications failed: %s", error)


def send(workspace: WorkspaceDir, settings: NotifySettings, title: str, body: str) -> int:
    """Send a message to each URL, and return how many took it. The others are logged by number."""
    command = shlex.join(["earmark", "status", "-w", str(workspace.root)])
    title = printable(f"earmark on {socket.gethostname()}: {title}")
    body = printable(f"{body}\n\nFor more: {command}")
    n_delivered = 0
    for number, url in enumerate(settings.urls, start=1):
        if _service(url.get_secret_value()).notify(body, title, "warning", body_format="text"):
            n_delivered += 1
        else:
            log.warning("The message could not be sent to URL %d of notify.urls.", number)
    return n_delivered


def check_urls(settings: NotifySettings) -> None:
    """Raise `InputError` for a URL that Apprise does not know. Makes no request."""
    for number, url in enumerate(settings.urls, start=1):
        if not _service(url.get_secret_value()):
            raise InputError(
                f"URL {number} of notify.urls is not one that Apprise knows. For a webhook, write "
                "jsons:// in place of https://. For mail, mailtos://user:password@example.org."
            )


def _service(url: str) -> "Apprise":
    from apprise import Apprise  # It is slow to import.

    logging.getLogger("apprise").disabled = True  # Its warnings quote parts of the URL.
    return Apprise(url.strip())


def _failures(outcomes: Mapping[date, Outcome]) -> Iterator[Message]:
    for night in sorted(outcomes)[-_RECENT_NIGHTS:]:
        outcome = outcomes[night]
        if ending := _ENDINGS.get(outcome.status):
            title = f"the night of {night} {ending}"
            yield Message(night, outcome.status, title, outcome.error or _INTERRUPTED)


def _nothing_new(
    workspace: WorkspaceDir,
    settings: NotifySettings,
    records: Sequence[JobRecord],
    outcomes: Mapping[date, Outcome],
    sent: _Sent,
) -> Iterator[Message]:
    """One message for each run of successful nights on which no hit of the dataset arrived."""
    if not (records and records[-1].status == "done" and records[-1].job.config.crawl.labels):
        return
    dataset = records[-1].job.config.pipeline.dataset
    [row] = database.rows(workspace, sql.query("last_arrival"), dataset=dataset)
    since = row["night"] or date.min
    empty = sorted(x for x, outcome in outcomes.items() if x > since and outcome.status == "done")
    if len(empty) >= settings.empty_nights and not any((x, _NOTHING_NEW) in sent for x in empty):
        body = (
            f'"{dataset}" has had no new audio from {empty[0]} on. Its searches may have run '
            "out of results, or it has reached crawl.limit or crawl.hours. `earmark sql "
            "last_night` shows "
            "what each label got."
        )
        title = f"nothing new for {pluralise(len(empty), 'night[s]')}"
        yield Message(empty[-1], _NOTHING_NEW, title, body)
