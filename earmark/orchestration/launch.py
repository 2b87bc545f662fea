"""Running jobs from a command.

Each job starts with a dry run, which calls the flow as a plain function. Every stage looks at the
files before it acts, so a dry run changes nothing: it returns the result when all is up to date,
raises the user's mistake if it meets one, and otherwise stops at the first stage with work.

The job itself then reports to Prefect if there is a server. If there is none, the same flow runs
in this process, and Prefect is never imported.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from earmark.errors import DiskFullError, as_user_error
from earmark.orchestration import server
from earmark.orchestration.flow import flow_named, request_of
from earmark.orchestration.jobs import Job, StaleOutput
from earmark.workspace.disk import require_space

_SERVER_BYTES = 10e6  # A new Prefect database, with its log.
_NEARLY_FULL_BYTES = 1e6


def launch(job: Job) -> Any:
    with Launcher() as launcher:
        return launcher.launch(job)


def launch_and_summarise(job: Job) -> None:
    request_of(job).print_summary(job, launch(job))


class Launcher(ExitStack):
    """Runs jobs one after another, over one connection to Prefect."""

    _is_connected = False

    def launch(self, job: Job) -> Any:
        """Run a new job. One with nothing to do leaves no record."""
        job = job.with_settings()
        with suppress(StaleOutput):
            return dry_run(job)
        with job.running():
            return self._run(job)

    def resume(self, job: Job) -> Any:
        """Finish a recorded job. It is marked done even if nothing was left to do."""
        job = job.with_settings()
        with job.running():
            with suppress(StaleOutput):
                return dry_run(job)
            return self._run(job)

    def _run(self, job: Job) -> Any:
        try:
            return flow_named(job.flow)(replace(job, uses_prefect=self._connect(job)))
        except Exception as error:
            # Prefect's database is on the same disk, and reports a full one as a server error.
            if not as_user_error(error):
                if any(isinstance(as_user_error(each), DiskFullError) for each in _causes(error)):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
                require_space(job.workspace, _NEARLY_FULL_BYTES)
            raise

    def _connect(self, job: Job) -> bool:
        """Whether the job runs under Prefect. A server is started only for prefect-dask."""
        if not self._is_connected and (
            job.runtime_settings.machine.dask or server.is_available(job.workspace)
        ):
            server.configure(job.workspace)
            if not server.user_api_url():
                require_space(job.workspace, _SERVER_BYTES)
            self.enter_context(server.connected(job.workspace))
            self._is_connected = True
        return self._is_connected


def dry_run(job: Job) -> Any:
    """The flow's result if all is up to date. Otherwise this raises `StaleOutput`."""
    return flow_named(job.flow)(replace(job, dry_run=True))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__
