"""Where a workspace stands, and the command to run next."""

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
from earmark.orchestration.retry import last_fetches
from earmark.runs.catalog import EXTERNAL
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.disk import GB, free_bytes, size_of
from earmark.workspace.settings import Settings
from earmark.workspace.settings_file import read_settings

Row = Mapping[str, Any]
_QUERIES = (
    *("dataset_states", "run_states", "stage_states", "mix_backgrounds"),
    *history.QUERIES,
    *missing_files.QUERIES,
)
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
    def __init__(self, workspace: WorkspaceDir, typed_folder: Path | None = None) -> None:
        """`typed_folder` is the user's `-w`, which every suggested command then needs too."""
        self._workspace = workspace
        self._earmark = ["earmark", *(["-w", str(typed_folder)] if typed_folder else [])]
        with ThreadPoolExecutor(1) as beside, database.query_runner(workspace, _QUERIES) as ask:
            # DuckDB lets go of the interpreter, so the disk is walked during the long queries.
            sizes = beside.submit(lambda: {e.name: size_of(e) for e in workspace.root.glob("*")})
            self._datasets = {row["dataset"]: row for row in ask("dataset_states").to_pylist()}
            self._runs = ask("run_states").to_pylist()
            self._stages = ask("stage_states").to_pylist()
            self._backgrounds = ask("mix_backgrounds").to_pylist()
            self._sizes = sizes.result()
            ask_once = cache(ask)
            self._jobs = history.current_jobs_from(workspace, ask_once)
            self._refused = history.last_refusal(workspace, ask_once)
            self._missing = missing_files.find_missing_with(workspace, ask)
        self._with_failures = {name for name, row in self._datasets.items() if row["has_failures"]}
        for lost in (
            set(each.paths) for each in self._missing if each.kind == missing_files.DOWNLOADS
        ):
            self._with_failures |= {i.dataset for i in last_fetches(workspace) if i.path in lost}
        self._open = [job for job in self._jobs if job.is_unfinished or job.status == "running"]
        self._recurring = [record for record in self._jobs if record.request.is_recurring]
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
            *map(self._job, filter(None, [*self._open, self._refused])),
            *map(self._dataset, self._datasets.values()),
            *map(self._run, self._runs),
            *self._disk(),
        ]

    def _problems(self) -> Iterator[Line]:
        if fault := self._settings_fault:
            fix = "Only status, sql, gc and remove work until it is mended."
            yield Line("problem", "earmark.toml", state="broken", error=fault, note=fix)
        for each in self._missing:
            yield Line("problem", each.kind, state="missing", error=each.summary, note=each.fix)

    def _job(self, record: JobRecord) -> Line:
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
        name = row["dataset"]
        jobs = [job for job in self._open if name in job.datasets]
        # How a stage ended no longer matters once its job has been superseded.
        stages = {row["made_by"]: "done"} | {
            stage["stage"]: stage["status"]
            for stage in self._stages
            if stage["dataset"] == name
            and (stage["status"] == "done" or any(job.job.id == stage["job"] for job in jobs))
        }
        origin, is_behind = self._origin(row)
        is_used = row["is_used"] or any(name in job.datasets for job in self._recurring)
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
        elif not (is_used or jobs) and row["can_train"]:
            command = self._command("train", name, name=f"{name}-tagger")
        return Line(
            "dataset",
            name,
            row["version"],
            state,
            **{count: row[count] for count in COUNTS},
            stages=", ".join(s if how == "done" else f"{s} ({how})" for s, how in stages.items()),
            error=next((job.error for job in reversed(jobs) if job.error), row["fetch_error"]),
            note=origin,
            next=command,
        )

    def _origin(self, row: Row) -> tuple[str | None, bool]:
        """What a dataset was made from, and whether any of that has moved on."""
        if row["parent"] is None:
            return None, False
        inputs = [(f"from {row['parent']}", row["parent_version"], row["parent_latest"] or 0)]
        inputs += [
            (f"background {its['background']}", its["background_version"], its["background_latest"])
            for its in self._backgrounds
            if its["dataset"] == row["dataset"]
        ]
        said = (
            f"{what}@{used}" + f", which is now at @{latest}" * (latest > used)
            for what, used, latest in inputs
        )
        return "; ".join(said), any(latest > used for _, used, latest in inputs)

    def _remix(self, row: Row) -> str | None:
        name = row["dataset"]
        if names := [its["background"] for its in self._backgrounds if its["dataset"] == name]:
            return self._command("mix", row["parent"], background=names, name=name)
        flows = (record.job.flow for record in self._recurring if name in record.datasets)
        return next(map(self._command, flows), None)

    def _remake(self, row: Row) -> str | None:
        if row["made_by"] == "mix":
            return self._remix(row)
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
            if self._datasets.get(dataset, {}).get("can_test"):
                command = self._command("evaluate", name, dataset)
        if any(job.main_output == ("run", name) for job in self._open):
            command = None
        return Line("run", name, row["run_version"], state, row["clips"], note=note, next=command)

    def _retrain(self, row: Row) -> str:
        run = ("run", row["run"])
        for record in self._recurring:
            # Its command would make this run only if earmark.toml still names it.
            today = record.request.outputs(self._settings.job_config) if self._settings else ()
            if run in record.outputs and run in today:
                return self._command(record.job.flow)
        recipe = json.loads(row["recipe"])
        options = {
            k: recipe[k]
            for k in ("val", "model", "encoder", "recipe", "epochs", "pooling", "seed")
            if k in recipe
        }
        return self._command("train", row["dataset"], **options, name=row["run"])

    def _disk(self) -> Iterator[Line]:
        sizes = self._sizes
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
        flags = [
            word
            for key, given in options.items()
            for value in (given if isinstance(given, list) else [given])
            for word in (f"--{key}", str(value))
        ]
        is_like_an_option = any(name.startswith("-") for name in names)
        rest = [*flags, "--", *names] if is_like_an_option else [*names, *flags]
        return shlex.join([*self._earmark, verb, *rest])
