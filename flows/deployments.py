"""Deploying `prefect.yaml` for one workspace, and the worker that takes its runs."""

import os
import shlex
import socket
import subprocess
import sys
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.exceptions import ObjectAlreadyExists
from prefect.settings import get_current_settings

import earmark
from earmark.errors import EarmarkError
from earmark.flows.tether import tethered
from earmark.workspace import Workspace
from earmark.workspace.keys import file_name
from earmark.workspace.settings_file import read_settings

POOL = "earmark"
_PACKAGE = Path(earmark.__file__).parent


def key(workspace: Workspace) -> str:
    """The name of a workspace's deployments and work queue. No other workspace has it."""
    return file_name(workspace.root.name, socket.gethostname(), workspace.root)


def placeholders() -> dict[str, object]:
    """The build step of `prefect.yaml`."""
    workspace = Workspace.at(os.environ.get("EARMARK_WORKSPACE") or "workspace")
    if not workspace.settings_file.exists():
        raise EarmarkError(f"There is no {workspace.settings_file}. Set EARMARK_WORKSPACE.")
    schedule = read_settings(workspace).schedule
    return {
        "key": key(workspace),
        "path": str(workspace.root),
        "python": shlex.quote(sys.executable),
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "runs_crawl": schedule.flow == "crawl",
        "runs_pipeline": schedule.flow == "pipeline",
    }


def deploy(workspace: Workspace) -> None:
    from prefect.workers.process import ProcessWorker

    # `prefect work-pool create` would ask GitHub for this template.
    template = ProcessWorker.get_default_base_job_template()
    pool = WorkPoolCreate(name=POOL, type="process", base_job_template=template)
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(pool)

    # A wheel holds the file inside the package, and a checkout beside it.
    in_wheel = _PACKAGE / "prefect.yaml"
    file = in_wheel if in_wheel.exists() else _PACKAGE.parent / "prefect.yaml"
    log = workspace.prefect_home / "deploy.log"
    log.unlink(missing_ok=True)
    with _prefect(workspace, log, "deploy", "--all", "--prefect-file", str(file)) as process:
        if process.wait():
            raise EarmarkError(f"Prefect could not deploy {file}. See {log}.")


def forget_other_places(workspace: Workspace) -> None:
    """A workspace that was moved or copied brings along the deployments of its old place."""
    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments():
            if deployment.work_pool_name == POOL and deployment.name != key(workspace):
                client.delete_deployment(deployment.id)


def working(workspace: Workspace, log: Path) -> AbstractContextManager[subprocess.Popen[bytes]]:
    """Run a worker that takes this workspace's runs, and no other's."""
    options = ["--pool", POOL, "--work-queue", key(workspace), "--name", key(workspace)]
    options += ["--type", "process", "--install-policy", "never"]
    return _prefect(workspace, log, "worker", "start", *options)


def _prefect(
    workspace: Workspace, log: Path, *arguments: str
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    env = {
        **os.environ,
        **get_current_settings().api.to_environment_variables(exclude_unset=True),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "INFO",
        "EARMARK_WORKSPACE": str(workspace.root),
    }
    return tethered([sys.executable, "-m", "prefect", "--no-prompt", *arguments], env, log)
