"""The jobs that a workspace has seen, and which of them still stand.

A job stands until a later one asks for the same thing, newer work takes the name that it would
write, or something that it involves is removed. Only a job that stands is ever run again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from earmark.workspace import Workspace, database
from earmark.workspace.job_records import rebuilt
from earmark.workspace.jobs import Job
from earmark.workspace.keys import canonical
from earmark.workspace.rows.jobs import Removal, Status
from earmark.workspace.settings import Plan
from earmark.workspace.tables import from_arrow

Name = tuple[str, str]
"""A kind and a name, such as ("run", "tagger")."""

LOOKUPS = ("job_histories", "removals", "dataset_origins")
_DERIVING = ("mix", "expand", "corrupt", "select", "clean")


@dataclass(frozen=True)
class Stage:
    name: str
    dataset: str
    status: Status


@dataclass(frozen=True)
class Record:
    job: Job
    status: Status
    error: str | None
    asked_at: datetime
    stages: tuple[Stage, ...]
    file_plan: Plan | None

    def __str__(self) -> str:
        subject = self.product[1] if self.product else ", ".join(sorted(self.datasets))
        return f"{self.job.flow} {subject}".strip()

    @property
    def is_unfinished(self) -> bool:
        """A refused job is not: it was the user's mistake, and would be refused again."""
        return self.status in ("failed", "blocked", "interrupted")

    @property
    def open_stages(self) -> list[Stage]:
        """Where it stopped, or is now. A crawl's fetch is inside its crawl, so there can be two."""
        return [stage for stage in self.stages if stage.status != "done"]

    @cached_property
    def product(self) -> Name | None:
        """The name under which it leaves its result."""
        match self.job.flow:
            case "crawl":
                return "dataset", self.job.arguments["dataset"]
            case "clean":
                return "dataset", self.job.arguments["name"]
            case "train":
                return "run", self.job.arguments["run"]
            case "pipeline":
                return "run", self.job.plan.pipeline.run
            case "study" | "query-truth":
                return "study", self.job.arguments["design"]["name"]
        return None

    @cached_property
    def writes(self) -> set[Name]:
        names = {self.product} if self.product else set()
        if self.job.flow == "pipeline" and self.job.plan.crawl.labels:
            names.add(("dataset", self.job.plan.pipeline.dataset))
        return names

    @cached_property
    def request(self) -> str:
        return canonical([self.job.flow, self.job.arguments])

    @cached_property
    def references(self) -> set[Name]:
        """What it reads or writes: `NAME@N` where it is tied to a version, otherwise `NAME`."""
        arguments, pipeline = self.job.arguments, self.job.plan.pipeline
        datasets = [arguments.get("dataset"), arguments.get("val"), arguments.get("curated")]
        design = arguments.get("design", {})
        datasets += [design.get("crawl"), *design.get("datasets", ())]
        runs = [arguments.get("run"), *arguments.get("runs", ())]
        if self.job.flow == "pipeline":
            datasets += [pipeline.dataset, pipeline.val, pipeline.test, pipeline.curated]
            datasets += pipeline.background
        datasets += [stage.dataset for stage in self.stages if stage.name in _DERIVING]
        named = {("dataset", each) for each in datasets} | {("run", each) for each in runs}
        return self.writes | {(kind, name) for kind, name in named if isinstance(name, str)}

    @cached_property
    def datasets(self) -> set[str]:
        named = {name.partition("@")[0] for kind, name in self.references if kind == "dataset"}
        return named | {stage.dataset for stage in self.stages}


def standing(workspace: Workspace) -> list[Record]:
    """The jobs that stand, whatever their status, oldest first."""
    with database.lookups(workspace, LOOKUPS) as ask:
        return standing_by(workspace, ask)


def standing_by(workspace: Workspace, ask: database.Ask) -> list[Record]:
    records = [_record(workspace, row) for row in ask("job_histories").to_pylist()]
    removals = from_arrow(Removal, ask("removals"))
    origins = ask("dataset_origins").to_pylist()
    requested_later: set[str] = set()
    written_later: set[Name] = set()
    found = []
    for record in reversed([each for each in records if each.status != "refused"]):
        newer = written_later | _made_by_hand_since(record, origins)
        repeated = record.product in newer if record.product else record.request in requested_later
        if record.status == "running" or not (repeated or _lost_its_subject(record, removals)):
            # --replace was meant for what was there at the time, and not for anything since.
            may_replace = record.job.replace and newer.isdisjoint(record.references)
            found.append(replace(record, job=replace(record.job, replace=may_replace)))
        requested_later.add(record.request)
        written_later |= record.writes
    return found[::-1]


def refused_pipeline(workspace: Workspace, ask: database.Ask) -> Record | None:
    """The last pipeline, if it was refused. On a schedule, no one was there to be told."""
    rows = [row for row in ask("job_histories").to_pylist() if row["flow"] == "pipeline"]
    return _record(workspace, rows[-1]) if rows and rows[-1]["status"] == "refused" else None


def unfinished(workspace: Workspace) -> list[Record]:
    """What `retry` would finish."""
    return [record for record in standing(workspace) if record.is_unfinished]


def _record(workspace: Workspace, row: Mapping[str, Any]) -> Record:
    stages = tuple(Stage(**stage) for stage in row["reached"])
    file_plan = Plan.model_validate_json(row["file_plan"]) if row["file_plan"] else None
    job = rebuilt(workspace, row)
    return Record(job, row["status"], row["error"], row["asked_at"], stages, file_plan)


def _made_by_hand_since(record: Record, origins: Iterable[Mapping[str, Any]]) -> set[Name]:
    """Commands such as `import` are no jobs, so only their datasets tell that they came later."""
    its_own = {(stage.name, stage.dataset) for stage in record.stages}
    return {
        ("dataset", origin["dataset"])
        for origin in origins
        if origin["created_at"] > record.asked_at
        and (origin["made_by"], origin["dataset"]) not in its_own
    }


def _lost_its_subject(record: Record, removals: Sequence[Removal]) -> bool:
    return any(
        (gone.kind, f"{gone.name}@{gone.number}") in record.references
        or (gone.was_latest and (gone.kind, gone.name) in record.references)
        or record.product == ("study", gone.study)
        for gone in removals
        if gone.removed_at >= record.asked_at
    )
