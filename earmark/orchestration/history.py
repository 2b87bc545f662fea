"""The jobs that a workspace has run, and which of them are current.

A job is superseded when a later one asks for the same thing, newer work takes the name that it
would write, or something that it involves is removed. Only a current job is ever run again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from earmark.orchestration.flow import Name, Request, request_of
from earmark.orchestration.jobs import Job
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.keys import canonical_json
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.jobs import JobStatus, Removal
from earmark.workspace.settings import JobConfig

_DERIVING_STAGES = ("mix", "expand", "corrupt", "select", "clean")


@dataclass(frozen=True)
class StageRecord:
    name: str
    dataset: str
    status: JobStatus


@dataclass(frozen=True)
class JobRecord:
    job: Job
    status: JobStatus
    error: str | None
    requested_at: datetime
    stages: tuple[StageRecord, ...]
    file_config: JobConfig | None

    def __str__(self) -> str:
        subject = self.main_output[1] if self.main_output else ", ".join(sorted(self.datasets))
        return f"{self.job.flow} {subject}".strip()

    @property
    def is_unfinished(self) -> bool:
        """Whether `retry` would finish it. A refused job had invalid input, so would fail again."""
        return self.status in ("failed", "blocked", "interrupted")

    @property
    def open_stages(self) -> list[StageRecord]:
        """The stages that are not done. There can be two, since fetch is nested in crawl."""
        return [stage for stage in self.stages if stage.status != "done"]

    @cached_property
    def request(self) -> Request:
        return request_of(self.job)

    @cached_property
    def request_key(self) -> str:
        return canonical_json([self.job.flow, asdict(self.request)])

    @cached_property
    def outputs(self) -> Sequence[Name]:
        return self.request.outputs(self.job.config)

    @property
    def main_output(self) -> Name | None:
        return next(iter(self.outputs), None)

    @cached_property
    def references(self) -> set[Name]:
        """What it reads or writes: `NAME@N` where it is tied to a version, otherwise `NAME`."""
        derived = [
            ("dataset", stage.dataset) for stage in self.stages if stage.name in _DERIVING_STAGES
        ]
        return {*self.request.inputs(self.job.config), *self.outputs, *derived}

    @cached_property
    def datasets(self) -> set[str]:
        named = {name.partition("@")[0] for kind, name in self.references if kind == "dataset"}
        return named | {stage.dataset for stage in self.stages}


def current_jobs(workspace: WorkspaceDir) -> list[JobRecord]:
    """The jobs that have not been superseded, whatever their status, oldest first."""
    with database.query_runner(workspace) as query:
        return current_jobs_from(workspace, query)


def current_jobs_from(workspace: WorkspaceDir, query: database.QueryRunner) -> list[JobRecord]:
    records = [_to_record(workspace, row) for row in query("job_histories").to_pylist()]
    removals = from_arrow(Removal, query("removals"))
    origins = query("dataset_origins").to_pylist()
    requested_later: set[str] = set()
    written_later: set[Name] = set()
    current = []
    for record in reversed([each for each in records if each.status != "refused"]):
        newer = written_later | _made_outside_jobs_since(record, origins)
        output = record.main_output
        repeated = output in newer if output else record.request_key in requested_later
        if record.status == "running" or not (repeated or _input_was_removed(record, removals)):
            # --replace applies to what existed then. A retry must not replace newer work.
            may_replace = record.job.replace and newer.isdisjoint(record.references)
            current.append(replace(record, job=replace(record.job, replace=may_replace)))
        requested_later.add(record.request_key)
        written_later |= set(record.outputs)
    return current[::-1]


def nights(workspace: WorkspaceDir) -> list[JobRecord]:
    """The jobs of every night, superseded or not, oldest first."""
    with database.query_runner(workspace) as query:
        return nights_from(workspace, query)


def nights_from(workspace: WorkspaceDir, query: database.QueryRunner) -> list[JobRecord]:
    records = (_to_record(workspace, row) for row in query("job_histories").to_pylist())
    return [record for record in records if record.request.is_night]


def last_refusal(nights: Sequence[JobRecord]) -> JobRecord | None:
    """The last night, if it was refused. It ran unattended, so no one saw the error."""
    return nights[-1] if nights and nights[-1].status == "refused" else None


def unfinished(workspace: WorkspaceDir) -> list[JobRecord]:
    """What `retry` would finish."""
    return [record for record in current_jobs(workspace) if record.is_unfinished]


def _to_record(workspace: WorkspaceDir, row: Mapping[str, Any]) -> JobRecord:
    stages = tuple(StageRecord(**stage) for stage in row["reached"])
    file_config = JobConfig.model_validate_json(row["file_plan"]) if row["file_plan"] else None
    job = Job.from_row(workspace, row)
    return JobRecord(job, row["status"], row["error"], row["asked_at"], stages, file_config)


def _made_outside_jobs_since(record: JobRecord, origins: Iterable[Mapping[str, Any]]) -> set[Name]:
    """The datasets written after the job by other commands, such as `import`, which has no job."""
    own_stages = {(stage.name, stage.dataset) for stage in record.stages}
    return {
        ("dataset", origin["dataset"])
        for origin in origins
        if origin["created_at"] > record.requested_at
        and (origin["made_by"], origin["dataset"]) not in own_stages
    }


def _input_was_removed(record: JobRecord, removals: Sequence[Removal]) -> bool:
    return any(
        (removal.kind, f"{removal.name}@{removal.number}") in record.references
        or (removal.was_latest and (removal.kind, removal.name) in record.references)
        or record.main_output == ("study", removal.study)
        for removal in removals
        if removal.removed_at >= record.requested_at
    )
