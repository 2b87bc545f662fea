"""Marking as Crashed the flow runs and task runs that a killed process left Running in Prefect."""

from collections.abc import Sequence
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from earmark import sql
from earmark.workspace import Workspace, database

_UNFINISHED = {"state": {"type": {"any_": ["RUNNING", "PENDING", "CANCELLING"]}}}
_WHY = "Its process died."


def mark_dead_runs(**criteria: object) -> list[UUID]:
    """Mark the unfinished runs that meet a `FlowRunFilter`. Call this when none is alive."""
    with get_client(sync_client=True) as client:
        which = FlowRunFilter.model_validate({**_UNFINISHED, **criteria})
        dead = client.read_flow_runs(flow_run_filter=which)
    _mark(dead)
    return [run.id for run in dead]


def mark_killed_jobs(workspace: Workspace) -> None:
    """Mark the runs of this workspace's dead jobs. Live jobs and others' runs are left alone."""
    # Asked on both sides of the requests, so that a job that starts or ends meanwhile is live.
    live = workspace.live_attempts()
    with get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(_UNFINISHED))
        # The server records tasks late, so one may turn up after its flow run was marked.
        runs += client.read_flow_runs(
            flow_run_filter=FlowRunFilter.model_validate(
                {"state": {"type": {"any_": ["CRASHED"]}}}
            ),
            task_run_filter=TaskRunFilter.model_validate(_UNFINISHED),
        )
    live |= workspace.live_attempts()
    if idle := [run for run in runs if _attempt(run) not in (None, *live)]:
        ours = set(database.query(workspace, sql.lookup("attempts"))["attempt"].to_pylist())
        _mark([run for run in idle if _attempt(run) in ours])


def _attempt(run: FlowRun) -> object:
    job = run.parameters.get("job")
    return job.get("attempt") if isinstance(job, dict) else None


def _mark(runs: Sequence[FlowRun]) -> None:
    with get_client(sync_client=True) as client:
        for run in runs:
            if run.state and not run.state.is_final():
                client.set_flow_run_state(run.id, Crashed(message=_WHY), force=True)
            its = TaskRunFilter.model_validate({**_UNFINISHED, "flow_run_id": {"any_": [run.id]}})
            marked: set[UUID] = set()
            while page := {task.id for task in client.read_task_runs(task_run_filter=its)} - marked:
                for task_id in page:
                    client.set_task_run_state(task_id, Crashed(message=_WHY), force=True)
                marked |= page
