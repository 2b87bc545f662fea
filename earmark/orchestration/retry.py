"""`retry`: finish the jobs that stopped, fetch failed items again, and rerun what is downstream."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from earmark import sql
from earmark.errors import InputError, as_user_error, did_you_mean
from earmark.orchestration import history
from earmark.orchestration.history import JobRecord
from earmark.orchestration.jobs import Job
from earmark.orchestration.launch import Launcher
from earmark.progress import pluralise
from earmark.workspace import WorkspaceDir, clock, database, versions
from earmark.workspace.keys import canonical_json
from earmark.workspace.schemas import from_arrow
from earmark.workspace.settings import JobConfig
from earmark.workspace.settings_file import read_settings

log = logging.getLogger(__name__)

_FETCHING = ("crawl", "fetch")
_STAGES = (
    *(*_FETCHING, "check", "mix", "expand", "corrupt", "resample", "features", "fingerprint"),
    *(
        "encoder",
        "audit",
        "clean",
        "train",
        "evaluate",
        "compare",
        "select",
        "detect",
        "study",
        "report",
    ),
)
# Tasks that the `stages` view lists under another name.
_STAGE_OF_TASK = {"logmel": "features", "embed": "features", "dedup": "fingerprint"}


@dataclass(frozen=True)
class RetryScope:
    dataset: str | None = None
    stage: str | None = None
    outcomes: tuple[str, ...] = ()  # To try again although they are final: gone, restricted.

    def covers(self, record: JobRecord) -> bool:
        stopped_in = [stage.name for stage in record.open_stages]
        return self.dataset in (None, *record.datasets) and self.stage in (None, *stopped_in)


@dataclass(frozen=True)
class LastFetch:
    """An item of a dataset, as its last attempt left it."""

    dataset: str
    version: int
    item_id: str
    attempt: int
    outcome: str
    path: str | None
    final: bool
    failed: bool

    def is_lost(self, workspace: WorkspaceDir) -> bool:
        return self.path is not None and not (workspace.root / self.path).exists()


@dataclass(frozen=True)
class RetryResult:
    what: str
    exit_status: int
    job: Job
    result: Any = None  # What its flow returned.


def last_fetches(workspace: WorkspaceDir) -> list[LastFetch]:
    return from_arrow(LastFetch, database.query(workspace, sql.query("attempted_downloads")))


class Retry:
    def __init__(self, workspace: WorkspaceDir, scope: RetryScope, launcher: Launcher) -> None:
        self._workspace, self._launcher = workspace, launcher
        self._scope = replace(scope, stage=_STAGE_OF_TASK.get(scope.stage or "", scope.stage))
        self._settings = read_settings(workspace)
        self._check_scope()
        self._audio_after: dict[str, set[str]] = {}  # What each job finished here had to work with.

    def run(self) -> Iterator[RetryResult]:
        """Each piece of work as it ends. One that fails does not stop the others."""
        if not self._workspace.exists:
            return
        with self._workspace.lock("retry", if_busy="Another `earmark retry` is at work here."):
            before = last_fetches(self._workspace)
            had = self._with_audio()
            yield from self._finish_jobs()
            yield from self._fetch_again(before)
            yield from self._rerun_downstream(had)

    def _finish_jobs(self) -> Iterator[RetryResult]:
        for job_id in [record.job.id for record in history.unfinished(self._workspace)]:
            # Read again, because the jobs before this one may have taken hours.
            for record in history.unfinished(self._workspace):
                if record.job.id == job_id and self._scope.covers(record):
                    log.info("Finishing %s, asked for on %s.", record, f"{record.asked_at:%F}")
                    if changed := _changed_settings(record, self._settings.job_config):
                        log.info("earmark.toml has changed since. This job keeps %s.", changed)
                    yield self._attempt(str(record), self._launcher.resume, record.job)
                    self._audio_after[job_id] = self._with_audio()

    def _fetch_again(self, before: list[LastFetch]) -> Iterator[RetryResult]:
        if self._scope.stage not in (None, *_FETCHING):
            return
        wanted: dict[str, list[LastFetch]] = defaultdict(list)
        for item in before:
            is_due = item.failed or item.outcome in self._scope.outcomes
            if self._scope.dataset in (None, item.dataset) and (
                is_due or item.is_lost(self._workspace)
            ):
                wanted[item.dataset].append(item)
        for dataset, items in wanted.items():
            # What a job or another dataset has just tried does not get a second turn.
            now = {(item.item_id, item.attempt) for item in last_fetches(self._workspace)}
            left = [item for item in items if (item.item_id, item.attempt) in now]
            item_ids = {item.item_id for item in left}
            if left and not self._is_busy_or_blocked(item_ids):
                version = versions.resolve(self._workspace, "dataset", dataset)
                again = sorted({i.outcome for i in left if i.final or i.outcome == "transient"})
                asked: dict[str, Any] = {"dataset": str(version), "again": again}
                night = clock.today(self._settings.schedule.timezone)
                job = Job(
                    self._workspace, "fetch", asked | {"only_failed": True}, JobConfig(), night
                )
                outcome = self._attempt(f"fetch {dataset}", self._launcher.launch, job)
                arrived = len(self._with_audio() & item_ids)
                tried = pluralise(len(item_ids), "item[s]")
                log.info("%d of %s arrived this time.", arrived, tried)
                yield outcome

    def _is_busy_or_blocked(self, item_ids: set[str]) -> bool:
        """Whether another job is fetching these, or has just been blocked from doing so."""
        sharing = {
            item.dataset for item in last_fetches(self._workspace) if item.item_id in item_ids
        }
        return any(
            record.status in ("running", "blocked")
            and any(s.name in _FETCHING and s.dataset in sharing for s in record.open_stages)
            for record in history.current_jobs(self._workspace)
            if record.status == "running" or self._scope.covers(record)
        )

    def _with_audio(self) -> set[str]:
        items = last_fetches(self._workspace)
        return {item.item_id for item in items if item.path and not item.is_lost(self._workspace)}

    def _rerun_downstream(self, had: set[str]) -> Iterator[RetryResult]:
        """Run again the recurring jobs whose datasets have gained audio."""
        new = self._with_audio() - had
        arrived = [item for item in last_fetches(self._workspace) if item.item_id in new]
        if not arrived:
            return
        states = database.rows(self._workspace, sql.query("dataset_states"))
        unfetched = {state["dataset"] for state in states if state["untried"]}
        for record in history.current_jobs(self._workspace):
            job, datasets = record.job, record.datasets
            if not record.request.is_recurring or record.status != "done" or datasets & unfetched:
                continue
            seen = self._audio_after.get(job.id, had)
            if any(item.dataset in datasets and item.item_id not in seen for item in arrived):
                log.info("Bringing %s up to date with the new audio.", record)
                anew = Job(self._workspace, job.flow, job.arguments, job.config, job.night)
                yield self._attempt(str(record), self._launcher.launch, anew)

    def _attempt(self, what: str, run: Callable[[Job], Any], job: Job) -> RetryResult:
        try:
            result = run(replace(job, settings=self._settings))
        except Exception as error:
            known = as_user_error(error)
            log.error("%s", known or traceback.format_exc())
            return RetryResult(what, known.exit_status if known else 1, job)
        return RetryResult(what, 0, job, result)

    def _check_scope(self) -> None:
        scope, records = self._scope, history.current_jobs(self._workspace)
        if scope.dataset and not any(scope.dataset in record.datasets for record in records):
            versions.resolve(self._workspace, "dataset", scope.dataset)
        stages = dict.fromkeys([*_STAGES, *(s.name for r in records for s in r.stages)])
        if scope.stage and scope.stage not in stages:
            hint = did_you_mean(scope.stage, stages) or f" There are: {', '.join(stages)}."
            raise InputError(f'No stage "{scope.stage}".{hint}')
        if scope.outcomes and scope.stage not in (None, *_FETCHING):
            raise InputError(f"--{scope.outcomes[0]} is about downloads. Leave --stage out.")


def exit_status(results: list[RetryResult]) -> int:
    """A failure needs a person, where a block needs only time: 1 before 2, and 2 before 75."""
    return min((outcome.exit_status for outcome in results if outcome.exit_status), default=0)


def _changed_settings(record: JobRecord, now: JobConfig) -> str:
    """The settings that the file has changed since the job was asked for, as the job has them."""
    then, kept, today = (
        plan.model_dump() for plan in (record.file_config or now, record.job.config, now)
    )
    return ", ".join(
        f"{section}.{key} = {canonical_json(kept[section][key])} (now {canonical_json(value)})"
        for section in record.request.settings
        for key, value in today[section].items()
        if value not in (then[section][key], kept[section][key])
    )
