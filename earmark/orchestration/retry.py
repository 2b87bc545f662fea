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

_FETCH_STAGES = ("crawl", "fetch")
_STAGES = (
    *_FETCH_STAGES,
    *("check", "mix", "expand", "corrupt", "resample", "features", "fingerprint", "encoder"),
    *("audit", "clean", "train", "evaluate", "compare", "select", "detect", "study", "report"),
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
    """The last download attempt for one item of a dataset."""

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
    name: str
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
        # By job id: the items that were downloaded when this retry finished that job.
        self._ids_after_job: dict[str, set[str]] = {}

    def run(self) -> Iterator[RetryResult]:
        """Yield each job's result as it ends. One that fails does not stop the others."""
        if not self._workspace.exists:
            return
        with self._workspace.lock(
            "retry", if_busy="Another `earmark retry` is running in this workspace."
        ):
            before = last_fetches(self._workspace)
            ids_before = self._downloaded_ids()
            yield from self._finish_jobs()
            yield from self._fetch_again(before)
            yield from self._rerun_downstream(ids_before)

    def _finish_jobs(self) -> Iterator[RetryResult]:
        for job_id in [record.job.id for record in history.unfinished(self._workspace)]:
            # Read again, because the jobs before this one may have taken hours.
            for record in history.unfinished(self._workspace):
                if record.job.id == job_id and self._scope.covers(record):
                    log.info("Finishing %s, asked for on %s.", record, f"{record.requested_at:%F}")
                    if changed := _changed_settings(record, self._settings.job_config):
                        log.info("earmark.toml has changed since. This job keeps %s.", changed)
                    yield self._attempt(str(record), self._launcher.resume, record.job)
                    self._ids_after_job[job_id] = self._downloaded_ids()

    def _fetch_again(self, before: list[LastFetch]) -> Iterator[RetryResult]:
        if self._scope.stage not in (None, *_FETCH_STAGES):
            return
        due: dict[str, list[LastFetch]] = defaultdict(list)
        for item in before:
            is_due = item.failed or item.outcome in self._scope.outcomes
            in_scope = self._scope.dataset in (None, item.dataset)
            if in_scope and (is_due or item.is_lost(self._workspace)):
                due[item.dataset].append(item)
        for dataset, items in due.items():
            # Skip the items that an earlier step of this retry has already attempted.
            now = {(item.item_id, item.attempt) for item in last_fetches(self._workspace)}
            remaining = [item for item in items if (item.item_id, item.attempt) in now]
            item_ids = {item.item_id for item in remaining}
            if remaining and not self._is_busy_or_blocked(item_ids):
                version = versions.resolve(self._workspace, "dataset", dataset)
                again = sorted(
                    {i.outcome for i in remaining if i.final or i.outcome == "transient"}
                )
                arguments = {"dataset": str(version), "again": again, "only_failed": True}
                night = clock.today(self._settings.schedule.timezone)
                job = Job(self._workspace, "fetch", arguments, JobConfig(), night)
                result = self._attempt(f"fetch {dataset}", self._launcher.launch, job)
                arrived = len(self._downloaded_ids() & item_ids)
                tried = pluralise(len(item_ids), "item[s]")
                log.info("%d of %s arrived this time.", arrived, tried)
                yield result

    def _is_busy_or_blocked(self, item_ids: set[str]) -> bool:
        """Whether another job is fetching these, or has just been blocked from doing so."""
        sharing = {
            item.dataset for item in last_fetches(self._workspace) if item.item_id in item_ids
        }
        return any(
            record.status in ("running", "blocked")
            and any(s.name in _FETCH_STAGES and s.dataset in sharing for s in record.open_stages)
            for record in history.current_jobs(self._workspace)
            if record.status == "running" or self._scope.covers(record)
        )

    def _downloaded_ids(self) -> set[str]:
        items = last_fetches(self._workspace)
        return {item.item_id for item in items if item.path and not item.is_lost(self._workspace)}

    def _rerun_downstream(self, ids_before: set[str]) -> Iterator[RetryResult]:
        """Run again the recurring jobs whose datasets have gained audio."""
        new = self._downloaded_ids() - ids_before
        arrived = [item for item in last_fetches(self._workspace) if item.item_id in new]
        if not arrived:
            return
        states = database.rows(self._workspace, sql.query("dataset_states"))
        unfetched = {state["dataset"] for state in states if state["untried"]}
        for record in history.current_jobs(self._workspace):
            job, datasets = record.job, record.datasets
            if not record.request.is_recurring or record.status != "done" or datasets & unfetched:
                continue
            used = self._ids_after_job.get(job.id, ids_before)
            if any(item.dataset in datasets and item.item_id not in used for item in arrived):
                log.info("Bringing %s up to date with the new audio.", record)
                rerun = Job(self._workspace, job.flow, job.arguments, job.config, job.night)
                yield self._attempt(str(record), self._launcher.launch, rerun)

    def _attempt(self, name: str, run: Callable[[Job], Any], job: Job) -> RetryResult:
        try:
            result = run(replace(job, settings=self._settings))
        except Exception as error:
            known = as_user_error(error)
            log.error("%s", known or traceback.format_exc())
            return RetryResult(name, known.exit_status if known else 1, job)
        return RetryResult(name, 0, job, result)

    def _check_scope(self) -> None:
        scope, records = self._scope, history.current_jobs(self._workspace)
        if scope.dataset and not any(scope.dataset in record.datasets for record in records):
            versions.resolve(self._workspace, "dataset", scope.dataset)
        stages = dict.fromkeys([*_STAGES, *(s.name for r in records for s in r.stages)])
        if scope.stage and scope.stage not in stages:
            hint = did_you_mean(scope.stage, stages) or f" There are: {', '.join(stages)}."
            raise InputError(f'No stage "{scope.stage}".{hint}')
        if scope.outcomes and scope.stage not in (None, *_FETCH_STAGES):
            raise InputError(f"--{scope.outcomes[0]} is about downloads. Leave --stage out.")


def exit_status(results: list[RetryResult]) -> int:
    """The most urgent status: 1 (failed), then 2 (invalid input), then 75 (blocked for now)."""
    return min((result.exit_status for result in results if result.exit_status), default=0)


def _changed_settings(record: JobRecord, now: JobConfig) -> str:
    """Describe the settings edited in earmark.toml since the job was created, which it ignores."""
    file_then, in_job, file_now = (
        config.model_dump() for config in (record.file_config or now, record.job.config, now)
    )
    return ", ".join(
        f"{section}.{key} = {canonical_json(in_job[section].get(key))} "
        f"(now {canonical_json(value)})"
        for section in record.request.settings
        for key, value in file_now[section].items()
        if value not in (file_then[section].get(key), in_job[section].get(key))
    )
