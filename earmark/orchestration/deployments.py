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
from earmark.orchestration.supervisor import supervised
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import safe_file_name
from earmark.workspace.settings_file import read_settings

WORK_POOL = "earmark"
_PACKAGE = Path(earmark.__file__).parent


def deployment_name(workspace: WorkspaceDir) -> str:
    """The name of a workspace's deployments and work queue. No other workspace has it."""
    return safe_file_name(workspace.root.name, socket.gethostname(), workspace.root)


def placeholders() -> dict[str, object]:
    """The build step of `prefect.yaml`: the values of its `{{ workspace.* }}` placeholders."""
    workspace = WorkspaceDir.at(os.environ.get("EARMARK_WORKSPACE") or "workspace")
    if not workspace.settings_file.exists():
        raise EarmarkError(f"There is no {workspace.settings_file}. Set EARMARK_WORKSPACE.")
    schedule = read_settings(workspace).schedule
    return {
        "key": deployment_name(workspace),
        "path": str(workspace.root),
        "python": shlex.quote(sys.executable),
        "cron": schedule.cron,
        "timezone": schedule.timezone,
        "runs_crawl": schedule.flow == "crawl",
        "runs_pipeline": schedule.flow == "pipeline",
    }


def deploy(workspace: WorkspaceDir) -> None:
    from prefect.workers.process import ProcessWorker

    # `prefect work-pool create` would ask GitHub for this template.
    template = ProcessWorker.get_default_base_job_template()
    pool = WorkPoolCreate(name=WORK_POOL, type="process", base_job_template=template)
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(pool)

    # A wheel holds the file inside the package, and a checkout beside it.
    in_wheel = _PACKAGE / "prefect.yaml"
    file = in_wheel if in_wheel.exists() else _PACKAGE.parent / "prefect.yaml"
    log = workspace.prefect_home / "deploy.log"
    log.unlink(missing_ok=True)
    with _run_prefect_cli(
        workspace, log, "deploy", "--all", "--prefect-file", str(file)
    ) as process:
        if process.wait():
            raise EarmarkError(f"Prefect could not deploy {file}. See {log}.")


def delete_stale_deployments(workspace: WorkspaceDir) -> None:
    """Delete the deployments that a moved or copied workspace still has for its old path."""
    with get_client(sync_client=True) as client:
        for deployment in client.read_deployments():
            if deployment.work_pool_name == WORK_POOL and deployment.name != deployment_name(
                workspace
            ):
                client.delete_deployment(deployment.id)


def start_worker(
    workspace: WorkspaceDir, log: Path
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    """Run a worker that takes this workspace's runs, and no other's."""
    name = deployment_name(workspace)
    options = ["--pool", WORK_POOL, "--work-queue", name, "--name", name]
    options += ["--type", "process", "--install-policy", "never"]
    # After a long sleep many runs are late. All but one are cancelled, one at a time.
    options += ["--limit", "2"]
    return _run_prefect_cli(workspace, log, "worker", "start", *options)


def _run_prefect_cli(
    workspace: WorkspaceDir, log: Path, *arguments: str
) -> AbstractContextManager[subprocess.Popen[bytes]]:
    env = {
        **os.environ,
        **get_current_settings().api.to_environment_variables(exclude_unset=True),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "INFO",
        "EARMARK_WORKSPACE": str(workspace.root),
    }
    return supervised([sys.executable, "-m", "prefect", "--no-prompt", *arguments], env, log)
