"""What `retry` does: finish the jobs that stopped, try failed items again, and follow through."""

import logging
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

from earmark import sql
from earmark.errors import InputError, did_you_mean, explained
from earmark.progress import counted
from earmark.sources.access import Access
from earmark.upkeep import history
from earmark.upkeep.history import Record
from earmark.workspace import Workspace, clock, database, versions
from earmark.workspace.jobs import Job
from earmark.workspace.keys import canonical
from earmark.workspace.settings import Plan
from earmark.workspace.settings_file import read_settings
from earmark.workspace.tables import from_arrow

log = logging.getLogger(__name__)

_FETCHING = ("crawl", "fetch")
_STAGES = (
    *(*_FETCHING, "check", "mix", "expand", "corrupt", "resample", "features", "fingerprint"),
    *("audit", "clean", "train", "evaluate", "compare", "select", "detect", "study", "report"),
)
# The sections of earmark.toml that shape a flow's results.
_SECTIONS = {
    "crawl": ("crawl",),
    **dict.fromkeys(["audit", "clean", "train", "study", "query-truth"], ("train",)),
    "pipeline": ("crawl", "train", "pipeline"),
}


class Runner(Protocol):
    def launch(self, job: Job) -> Any: ...
    def resume(self, job: Job) -> Any: ...


@dataclass(frozen=True)
class Scope:
    dataset: str | None = None
    stage: str | None = None
    outcomes: tuple[str, ...] = ()  # To try again although they are final: gone, restricted.

    def covers(self, record: Record) -> bool:
        stopped_in = [stage.name for stage in record.open_stages]
        return self.dataset in (None, *record.datasets) and self.stage in (None, *stopped_in)


@dataclass(frozen=True)
class Tried:
    """An item of a dataset, as its last attempt left it."""

    dataset: str
    version: int
    item_id: str
    attempt: int
    outcome: str
    path: str | None
    final: bool
    failed: bool

    def is_lost(self, workspace: Workspace) -> bool:
        return self.path is not None and not (workspace.root / self.path).exists()


@dataclass(frozen=True)
class Ending:
    what: str
    exit_status: int
    job: Job
    result: Any = None  # What its flow returned.


def tried_items(workspace: Workspace) -> list[Tried]:
    return from_arrow(Tried, database.query(workspace, sql.lookup("tried_items")))


class Retry:
    def __init__(self, workspace: Workspace, scope: Scope, runner: Runner) -> None:
        self._workspace, self._scope, self._runner = workspace, scope, runner
        self._settings = read_settings(workspace)
        Access.of(workspace, self._settings.fetch)
        self._check_scope()
        self._audio_after: dict[str, set[str]] = {}  # What each job finished here had to work with.

    def run(self) -> Iterator[Ending]:
        """Each piece of work as it ends. One that fails does not stop the others."""
        if not self._workspace.exists:
            return
        with self._workspace.lock("retry", if_busy="Another `earmark retry` is at work here."):
            before = tried_items(self._workspace)
            had = self._with_audio()
            yield from self._finish_jobs()
            yield from self._fetch_again(before)
            yield from self._follow_through(had)

    def _finish_jobs(self) -> Iterator[Ending]:
        for job_id in [record.job.id for record in history.unfinished(self._workspace)]:
            # Read again, because the jobs before this one may have taken hours.
            for record in history.unfinished(self._workspace):
                if record.job.id == job_id and self._scope.covers(record):
                    log.info("Finishing %s, asked for on %s.", record, f"{record.asked_at:%F}")
                    if changed := _changes(record, self._settings.plan):
                        log.info("earmark.toml has changed since. This job keeps %s.", changed)
                    yield self._attempt(str(record), self._runner.resume, record.job)
                    self._audio_after[job_id] = self._with_audio()

    def _fetch_again(self, before: list[Tried]) -> Iterator[Ending]:
        if self._scope.stage not in (None, *_FETCHING):
            return
        wanted: dict[str, list[Tried]] = defaultdict(list)
        for item in before:
            is_due = item.failed or item.outcome in self._scope.outcomes
            if self._scope.dataset in (None, item.dataset) and (
                is_due or item.is_lost(self._workspace)
            ):
                wanted[item.dataset].append(item)
        for dataset, items in wanted.items():
            # What a job or another dataset has just tried does not get a second turn.
            now = {(item.item_id, item.attempt) for item in tried_items(self._workspace)}
            left = [item for item in items if (item.item_id, item.attempt) in now]
            item_ids = {item.item_id for item in left}
            if left and not self._is_held_up(item_ids):
                version = versions.resolve(self._workspace, "dataset", dataset)
                again = sorted({i.outcome for i in left if i.final or i.outcome == "transient"})
                asked: dict[str, Any] = {"dataset": str(version), "again": again}
                night = clock.today(self._settings.schedule.timezone)
                job = Job(self._workspace, "fetch", asked | {"only_failed": True}, Plan(), night)
                ending = self._attempt(f"fetch {dataset}", self._runner.launch, job)
                arrived = len(self._with_audio() & item_ids)
                tried = counted(len(item_ids), "item[s]")
                log.info("%d of %s arrived this time.", arrived, tried)
                yield ending

    def _is_held_up(self, item_ids: set[str]) -> bool:
        """Whether another job is fetching these, or has just been blocked from doing so."""
        sharing = {
            item.dataset for item in tried_items(self._workspace) if item.item_id in item_ids
        }
        return any(
            record.status in ("running", "blocked")
            and any(s.name in _FETCHING and s.dataset in sharing for s in record.open_stages)
            for record in history.standing(self._workspace)
            if record.status == "running" or self._scope.covers(record)
        )

    def _with_audio(self) -> set[str]:
        items = tried_items(self._workspace)
        return {item.item_id for item in items if item.path and not item.is_lost(self._workspace)}

    def _follow_through(self, had: set[str]) -> Iterator[Ending]:
        """Run again the pipelines whose datasets have gained audio."""
        new = self._with_audio() - had
        arrived = [item for item in tried_items(self._workspace) if item.item_id in new]
        if not arrived:
            return
        states = database.rows(self._workspace, sql.lookup("dataset_states"))
        unfetched = {state["dataset"] for state in states if state["untried"]}
        for record in history.standing(self._workspace):
            job, datasets = record.job, record.datasets
            if job.flow != "pipeline" or record.status != "done" or datasets & unfetched:
                continue
            seen = self._audio_after.get(job.id, had)
            if any(item.dataset in datasets and item.item_id not in seen for item in arrived):
                log.info("Bringing %s up to date with the new audio.", record)
                anew = Job(self._workspace, job.flow, job.arguments, job.plan, job.night)
                yield self._attempt(str(record), self._runner.launch, anew)

    def _attempt(self, what: str, run: Callable[[Job], Any], job: Job) -> Ending:
        try:
            result = run(replace(job, settings=self._settings))
        except Exception as error:
            known = explained(error)
            log.error("%s", known or traceback.format_exc())
            return Ending(what, known.exit_status if known else 1, job)
        return Ending(what, 0, job, result)

    def _check_scope(self) -> None:
        scope, records = self._scope, history.standing(self._workspace)
        if scope.dataset and not any(scope.dataset in record.datasets for record in records):
            versions.resolve(self._workspace, "dataset", scope.dataset)
        stages = dict.fromkeys([*_STAGES, *(s.name for r in records for s in r.stages)])
        if scope.stage and scope.stage not in stages:
            hint = did_you_mean(scope.stage, stages) or f" There are: {', '.join(stages)}."
            raise InputError(f'No stage "{scope.stage}".{hint}')
        if scope.outcomes and scope.stage not in (None, *_FETCHING):
            raise InputError(f"--{scope.outcomes[0]} is about downloads. Leave --stage out.")


def worst(endings: list[Ending]) -> int:
    """A failure needs a person, where a block needs only time: 1 before 2, and 2 before 75."""
    return min((ending.exit_status for ending in endings if ending.exit_status), default=0)


def _changes(record: Record, now: Plan) -> str:
    """The settings that the file has changed since the job was asked for, as the job has them."""
    then, kept, today = (
        plan.model_dump() for plan in (record.file_plan or now, record.job.plan, now)
    )
    return ", ".join(
        f"{section}.{key} = {canonical(kept[section][key])} (now {canonical(value)})"
        for section in _SECTIONS.get(record.job.flow, ())
        for key, value in today[section].items()
        if value not in (then[section][key], kept[section][key])
    )
