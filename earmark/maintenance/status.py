"""The state of a workspace's jobs, datasets, runs and disk, and the command to run next."""

import json
import shlex
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal

from earmark.errors import InputError
from earmark.maintenance import missing_files
from earmark.orchestration import history
from earmark.orchestration.history import JobRecord
from earmark.orchestration.nights import NextRun, schedule_lock
from earmark.orchestration.retry import last_fetches
from earmark.progress import pluralise
from earmark.runs import best_version
from earmark.runs.catalog import EXTERNAL
from earmark.workspace import WorkspaceDir, clock, database, locks
from earmark.workspace.disk import GB, free_bytes, size_of
from earmark.workspace.settings import Settings
from earmark.workspace.settings_file import read_settings

Row = Mapping[str, Any]
# For each command that derives a dataset: the option that sets each stored parameter.
_OPTION_OF_PARAM = {
    "expand": {"pad_s": "pad"},
    "corrupt": {"rate": "rate", "seed": "seed"},
    "clean": {"curated": "curated", "encoder": "encoder"},
}


@dataclass(frozen=True)
class StatusRow:
    """A row of `status --format csv`. Columns that do not apply to its kind are None."""

    kind: Literal["problem", "night", "job", "dataset", "run", "disk"]
    name: str
    version: int | None = None
    state: str | None = None
    clips: int | None = None
    ready: int | None = None
    pending: int | None = None
    unusable: int | None = None
    ok: int | None = None  # From here to `rejected`: items, by their last fetch's outcome.
    gone: int | None = None
    restricted: int | None = None
    transient: int | None = None
    blocked: int | None = None
    rejected: int | None = None
    bytes: int | None = None
    stages: str | None = None
    error: str | None = None
    note: str | None = None
    next: str | None = None
    time: str | None = None  # In ISO 8601: a night's date, or the time of the next run.
    study: str | None = None  # The study that made this run or dataset.


COUNTS = [field.name for field in fields(StatusRow)][4:14]


class WorkspaceStatus:
    def __init__(self, workspace: WorkspaceDir, workspace_option: Path | None = None) -> None:
        """`workspace_option` is the user's `-w`, which is repeated in every suggested command."""
        self._workspace = workspace
        self._program = ["earmark", *(["-w", str(workspace_option)] if workspace_option else [])]
        with ThreadPoolExecutor(1) as pool, database.query_runner(workspace) as query:
            # DuckDB releases the GIL, so the disk is walked during the long queries.
            sizes = pool.submit(lambda: {e.name: size_of(e) for e in workspace.root.glob("*")})
            self._datasets = {row["dataset"]: row for row in query("dataset_states").to_pylist()}
            self._runs = query("run_states").to_pylist()
            self._stages = query("stage_states").to_pylist()
            self._backgrounds = query("mix_backgrounds").to_pylist()
            self._sizes = sizes.result()
            cached_query = cache(query)
            self._jobs = history.current_jobs_from(workspace, cached_query)
            self._nights = history.nights_from(workspace, cached_query)
            self._missing = missing_files.find_missing_with(workspace, query)
        self._study_of = {  # A study names its datasets after their runs.
            name: run["study"]
            for run in self._runs
            for name in (f"{run['run']}-labels", run["run"].rpartition("-seed")[0])
            if name == run["dataset"]
        }
        self._with_failures = {name for name, row in self._datasets.items() if row["has_failures"]}
        for missing in self._missing:
            if missing.kind == missing_files.DOWNLOADS:
                lost, items = set(missing.paths), last_fetches(workspace)
                self._with_failures |= {item.dataset for item in items if item.path in lost}
        self._open_jobs = [
            job for job in self._jobs if job.is_unfinished or job.status == "running"
        ]
        self._recurring = [record for record in self._jobs if record.request.is_recurring]
        self._settings: Settings | None = None
        self._settings_error: str | None = None
        try:
            self._settings = read_settings(workspace)
        except InputError as error:
            self._settings_error = str(error)

    def rows(self) -> list[StatusRow]:
        """The most urgent first."""
        refused = history.last_refusal(self._nights)
        return [
            *self._problem_rows(),
            *self._night_rows(),
            *map(self._job_row, filter(None, [*self._open_jobs, refused])),
            *map(self._dataset_row, self._datasets.values()),
            *map(self._run_row, self._runs),
            *self._disk_rows(),
        ]

    def _problem_rows(self) -> Iterator[StatusRow]:
        if error := self._settings_error:
            fix = "Only status, sql, gc and remove work until it is fixed."
            yield StatusRow("problem", "earmark.toml", state="broken", error=error, note=fix)
        for each in self._missing:
            yield StatusRow(
                "problem", each.kind, state="missing", error=each.summary, note=each.fix
            )

    def _night_rows(self) -> Iterator[StatusRow]:
        next_run = NextRun.read(self._workspace)
        if locks.is_held(schedule_lock(self._workspace)):
            note, time = (f"the {next_run}", next_run.at.isoformat()) if next_run else (None, None)
            yield StatusRow("night", "schedule", state="running", note=note, time=time)
        elif next_run and all(each.job.night <= next_run.at.date() for each in self._nights):
            note, command = "it failed, or the machine went down", self._command("schedule")
            yield StatusRow("night", "schedule", state="died", note=note, next=command)
        elif self._nights:
            note = "nights run only if cron or you start them"
            yield StatusRow("night", "schedule", state="not running", note=note)
        done = [record for record in self._nights if record.status == "done"]
        if self._nights and self._nights[-1].status != "done":
            yield self._night_row("last night", self._nights[-1])
        if done:
            yield self._night_row("last success", done[-1])
        elif self._nights:
            yield StatusRow("night", "last success", state="never")

    def _night_row(self, name: str, record: JobRecord) -> StatusRow:
        night = record.job.night
        days = (clock.today((self._settings or Settings()).schedule.timezone) - night).days
        note = f"{night}, {pluralise(days, 'day[s] ago') if days > 0 else 'today'}"
        return StatusRow("night", name, state=record.status, note=note, time=night.isoformat())

    def _job_row(self, record: JobRecord) -> StatusRow:
        return StatusRow(
            "job",
            str(record),
            state=record.status,
            stages=", ".join(dict.fromkeys(stage.name for stage in record.open_stages)) or None,
            error=record.error,
            note=f"job {record.job.id}, asked for at {record.requested_at:%F %R} UTC",
            next=self._command("retry") if record.is_unfinished else None,
        )

    def _dataset_row(self, row: Row) -> StatusRow:
        name = row["dataset"]
        jobs = [job for job in self._open_jobs if name in job.datasets]
        # Ignore the unfinished stages of superseded jobs.
        stages = {row["made_by"]: "done"} | {
            stage["stage"]: stage["status"]
            for stage in self._stages
            if stage["dataset"] == name
            and (stage["status"] == "done" or any(job.job.id == stage["job"] for job in jobs))
        }
        origin, is_stale = self._origin(row)
        is_used = row["is_used"] or any(name in job.datasets for job in self._recurring)
        state, command = "ready", None
        if stopped := [status for status in stages.values() if status != "done"]:
            state = "running" if "running" in stopped else stopped[-1]
            command = None if state == "running" else self._command("retry", name)
        elif is_stale:
            state, command = "behind", self._rebuild_command(row)
        elif row["untried"]:
            state = "pending"
            if not any(each["untried"] for each in self._inputs(row)):
                command = self._command("fetch", name)
        elif name in self._with_failures:
            state = "incomplete"
            if not any(each["dataset"] in self._with_failures for each in self._inputs(row)):
                command = self._command("retry", name)
        elif not (is_used or jobs) and row["can_train"]:
            command = self._command("train", name, name=f"{name}-tagger")
        return StatusRow(
            "dataset",
            name,
            row["version"],
            state,
            **{count: row[count] for count in COUNTS},
            stages=", ".join(s if how == "done" else f"{s} ({how})" for s, how in stages.items()),
            error=next((job.error for job in reversed(jobs) if job.error), row["fetch_error"]),
            note=origin,
            next=command,
            study=self._study_of.get(name),
        )

    def _inputs(self, row: Row) -> list[Row]:
        """A dataset shares its inputs' downloads, so their `fetch` or `retry` completes it too."""
        mixed = (
            each["background"] for each in self._backgrounds if each["dataset"] == row["dataset"]
        )
        return [self._datasets[name] for name in (row["parent"], *mixed) if name in self._datasets]

    def _origin(self, row: Row) -> tuple[str | None, bool]:
        """A note naming a dataset's inputs, and whether any of them has a newer version."""
        if row["parent"] is None:
            return None, False
        inputs = [(f"from {row['parent']}", row["parent_version"], row["parent_latest"] or 0)]
        inputs += [
            (
                f"background {mixed['background']}",
                mixed["background_version"],
                mixed["background_latest"],
            )
            for mixed in self._backgrounds
            if mixed["dataset"] == row["dataset"]
        ]
        notes = (
            f"{what}@{used}" + f", which is now at @{latest}" * (latest > used)
            for what, used, latest in inputs
        )
        return "; ".join(notes), any(latest > used for _, used, latest in inputs)

    def _mix_command(self, row: Row) -> str | None:
        name = row["dataset"]
        if names := [
            mixed["background"] for mixed in self._backgrounds if mixed["dataset"] == name
        ]:
            return self._command("mix", row["parent"], background=names, name=name)
        flows = (record.job.flow for record in self._recurring if name in record.datasets)
        return next(map(self._command, flows), None)

    def _rebuild_command(self, row: Row) -> str | None:
        if row["made_by"] == "mix":
            return self._mix_command(row)
        if row["made_by"] not in _OPTION_OF_PARAM:
            return None
        params = json.loads(row["recipe"])
        keys = _OPTION_OF_PARAM[row["made_by"]]
        options = {option: params[key] for key, option in keys.items() if params[key] is not None}
        return self._command(row["made_by"], row["parent"], **options, name=row["dataset"])

    def _run_row(self, row: Row) -> StatusRow:
        name, dataset = row["run"], row["dataset"]
        state, command, note = "ready", None, f"trained on {dataset}@{row['version']}"
        if row["model"] == EXTERNAL:
            state, note = "ready" if row["is_evaluated"] else "not evaluated", "scores from a file"
        elif row["is_behind"]:
            has_newer = row["dataset_latest"] != row["version"]
            note += (
                f", which is now at @{row['dataset_latest']}" if has_newer else ", since changed"
            )
            state, command = "behind", self._retrain_command(row)
        elif not row["is_evaluated"]:
            state = "not evaluated"
            if self._datasets.get(dataset, {}).get("can_test"):
                command = self._command("evaluate", name, dataset)
        if row["run_version"] > 1 and row["model"] != EXTERNAL:
            note += f"; {self._best_note(name)}"
        if any(job.main_output == ("run", name) for job in self._open_jobs):
            command = None
        version, clips, study = row["run_version"], row["clips"], row["study"]
        return StatusRow("run", name, version, state, clips, note=note, next=command, study=study)

    def _best_note(self, run: str) -> str:
        try:
            best = best_version.choose(self._workspace, run)
        except InputError as error:  # One damaged run must not hide the state of all else.
            return f"{run}@best is unknown: {error}"
        return f"{run}@best is {best.version}, {best.reason}"

    def _retrain_command(self, row: Row) -> str:
        run = ("run", row["run"])
        for record in self._recurring:
            # Its command would make this run only if earmark.toml still names it.
            configured = record.request.outputs(self._settings.job_config) if self._settings else ()
            if run in record.outputs and run in configured:
                return self._command(record.job.flow)
        params = json.loads(row["recipe"])
        options = {
            k: params[k]
            for k in ("val", "model", "encoder", "recipe", "epochs", "pooling", "seed")
            if k in params
        }
        return self._command("train", row["dataset"], **options, name=row["run"])

    def _disk_rows(self) -> Iterator[StatusRow]:
        sizes = self._sizes
        for folder in ("recordings", "cache", "runs", "tables"):
            yield StatusRow("disk", folder, bytes=sizes.get(folder, 0))
        machine = (self._settings or Settings()).machine
        used, free = sum(sizes.values()), free_bytes(self._workspace)
        yield StatusRow("disk", "total", bytes=used)
        if budget_gb := machine.disk_budget_gb:
            yield self._space_row("budget", int(budget_gb * GB), is_full=used >= budget_gb * GB)
        yield self._space_row("free", free, is_full=free <= machine.min_free_gb * GB)

    def _space_row(self, name: str, size: int, is_full: bool) -> StatusRow:
        if is_full:
            return StatusRow("disk", name, state="full", bytes=size, next=self._command("gc"))
        return StatusRow("disk", name, bytes=size)

    def _command(self, verb: str, /, *names: str, **options: object) -> str:
        flags = [
            word
            for key, given in options.items()
            for value in (given if isinstance(given, list) else [given])
            for word in (f"--{key}", str(value))
        ]
        is_like_an_option = any(name.startswith("-") for name in names)
        rest = [*flags, "--", *names] if is_like_an_option else [*names, *flags]
        return shlex.join([*self._program, verb, *rest])
