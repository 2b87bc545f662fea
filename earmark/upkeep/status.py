"""Where a workspace stands, and the command to run next."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from earmark import sql
from earmark.errors import InputError
from earmark.runs.catalog import EXTERNAL
from earmark.upkeep import history
from earmark.upkeep.history import Record
from earmark.upkeep.missing import missing_files
from earmark.upkeep.retrying import tried_items
from earmark.workspace import Workspace, database
from earmark.workspace.disk import GB, free_bytes, size_of
from earmark.workspace.settings import Settings
from earmark.workspace.settings_file import read_settings

Row = Mapping[str, Any]
# The option that gives each key of a derived dataset's recipe.
_REMADE_WITH = {
    "expand": {"pad_s": "pad"},
    "corrupt": {"rate": "rate", "seed": "seed"},
    "clean": {"curated": "curated", "encoder": "encoder"},
}


@dataclass(frozen=True)
class Line:
    """One shape for everything, so that the whole status is one table."""

    kind: Literal["problem", "job", "dataset", "run", "disk"]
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


COUNTS = [field.name for field in fields(Line)][4:14]


class Status:
    def __init__(self, workspace: Workspace, typed_folder: Path | None = None) -> None:
        """`typed_folder` is the user's `-w`, which every suggested command then needs too."""
        self._workspace = workspace
        self._earmark = ["earmark", *(["-w", str(typed_folder)] if typed_folder else [])]
        self._jobs = history.standing(workspace)
        self._open = [job for job in self._jobs if job.is_unfinished or job.status == "running"]
        self._datasets = {row["dataset"]: row for row in self._ask("dataset_states")}
        self._stages = self._ask("stage_states")
        tried = tried_items(workspace)
        self._with_failures = {i.dataset for i in tried if i.failed or i.is_lost(workspace)}
        self._settings: Settings | None = None
        self._settings_fault: str | None = None
        try:
            self._settings = read_settings(workspace)
        except InputError as error:
            self._settings_fault = str(error)

    def lines(self) -> list[Line]:
        """The most pressing first."""
        return [
            *self._problems(),
            *map(self._job, self._open),
            *map(self._dataset, self._datasets.values()),
            *map(self._run, self._ask("run_states")),
            *self._disk(),
        ]

    def _problems(self) -> Iterator[Line]:
        if fault := self._settings_fault:
            fix = "Only status, sql, gc and remove work until it is mended."
            yield Line("problem", "earmark.toml", state="broken", error=fault, note=fix)
        for each in missing_files(self._workspace):
            yield Line("problem", each.what, state="missing", error=str(each), note=each.fix)

    def _job(self, record: Record) -> Line:
        return Line(
            "job",
            str(record),
            state=record.status,
            stages=", ".join(stage.name for stage in record.open_stages) or None,
            error=record.error,
            note=f"job {record.job.id}, asked for at {record.asked_at:%F %R} UTC",
            next=self._command("retry") if record.is_unfinished else None,
        )

    def _dataset(self, row: Row) -> Line:
        name, parent = row["dataset"], row["parent"]
        jobs = [job for job in self._open if name in job.datasets]
        # How a stage ended no longer matters once its job has been superseded.
        stages = {row["made_by"]: "done"} | {
            stage["stage"]: stage["status"]
            for stage in self._stages
            if stage["dataset"] == name
            and (stage["status"] == "done" or any(job.job.id == stage["job"] for job in jobs))
        }
        is_behind = parent is not None and (row["parent_latest"] or 0) > row["parent_version"]
        state, command = "ready", None
        if stopped := [status for status in stages.values() if status != "done"]:
            state = "running" if "running" in stopped else stopped[-1]
            command = None if state == "running" else self._command("retry", name)
        elif is_behind:
            state, command = "behind", self._remake(row)
        elif row["untried"]:
            state, command = "pending", self._command("fetch", name)
        elif name in self._with_failures:
            state, command = "incomplete", self._command("retry", name)
        elif not (row["is_used"] or jobs) and {"train", "val"} <= set(row["ready_splits"]):
            command = self._command("train", name, name=f"{name}-tagger")
        origin = parent and f"from {parent}@{row['parent_version']}"
        return Line(
            "dataset",
            name,
            row["version"],
            state,
            **{count: row[count] for count in COUNTS},
            stages=", ".join(s if how == "done" else f"{s} ({how})" for s, how in stages.items()),
            error=next((job.error for job in reversed(jobs) if job.error), row["fetch_error"]),
            note=f"{origin}, which is now at @{row['parent_latest']}" if is_behind else origin,
            next=command,
        )

    def _remake(self, row: Row) -> str | None:
        if row["made_by"] not in _REMADE_WITH:
            return None
        recipe = json.loads(row["recipe"])
        keys = _REMADE_WITH[row["made_by"]]
        options = {option: recipe[key] for key, option in keys.items() if recipe[key] is not None}
        return self._command(row["made_by"], row["parent"], **options, name=row["dataset"])

    def _run(self, row: Row) -> Line:
        name, dataset = row["run"], row["dataset"]
        state, command, note = "ready", None, f"trained on {dataset}@{row['version']}"
        if row["model"] == EXTERNAL:
            state, note = "ready" if row["is_evaluated"] else "not evaluated", "scores from a file"
        elif row["is_behind"]:
            moved_on = row["dataset_latest"] != row["version"]
            note += f", which is now at @{row['dataset_latest']}" if moved_on else ", since changed"
            state, command = "behind", self._retrain(row)
        elif not row["is_evaluated"]:
            state = "not evaluated"
            if "test" in self._datasets.get(dataset, {}).get("ready_splits", ()):
                command = self._command("evaluate", name, dataset)
        if any(job.product == ("run", name) for job in self._open):
            command = None
        return Line("run", name, row["run_version"], state, row["clips"], note=note, next=command)

    def _retrain(self, row: Row) -> str:
        piped = any(
            j.job.flow == "pipeline" and j.product == ("run", row["run"]) for j in self._jobs
        )
        if piped and self._settings and self._settings.pipeline.run == row["run"]:
            return self._command("pipeline")
        recipe = json.loads(row["recipe"])
        options = {
            k: recipe[k]
            for k in ("val", "model", "encoder", "recipe", "epochs", "pooling", "seed")
            if k in recipe
        }
        return self._command("train", row["dataset"], **options, name=row["run"])

    def _disk(self) -> Iterator[Line]:
        root = self._workspace.root
        sizes = {entry.name: size_of(entry) for entry in root.glob("*")}
        for folder in ("recordings", "cache", "runs", "tables"):
            yield Line("disk", folder, bytes=sizes.get(folder, 0))
        machine = (self._settings or Settings()).machine
        used, free, budget_gb = (
            sum(sizes.values()),
            free_bytes(self._workspace),
            machine.disk_budget_gb,
        )
        yield Line("disk", "total", bytes=used)
        if budget_gb:
            yield self._room("budget", int(budget_gb * GB), is_short=used >= budget_gb * GB)
        yield self._room("free", free, is_short=free <= machine.min_free_gb * GB)

    def _room(self, name: str, size: int, is_short: bool) -> Line:
        if is_short:
            return Line("disk", name, state="full", bytes=size, next=self._command("gc"))
        return Line("disk", name, bytes=size)

    def _command(self, verb: str, /, *names: str, **options: object) -> str:
        flags = [word for key, value in options.items() for word in (f"--{key}", str(value))]
        is_like_an_option = any(name.startswith("-") for name in names)
        rest = [*flags, "--", *names] if is_like_an_option else [*names, *flags]
        return shlex.join([*self._earmark, verb, *rest])

    def _ask(self, lookup: str) -> list[dict[str, Any]]:
        return database.rows(self._workspace, sql.lookup(lookup))
