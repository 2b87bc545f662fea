"""Running jobs from a command, with Prefect started only if there is work to do.

To find out, a flow is first *rehearsed* as a plain function. Every stage looks at the files
before it acts, so a rehearsal changes nothing: it returns the result when all is up to date,
raises the user's mistake if it meets one, and otherwise stops at the first stage with work.
Nothing that it runs imports Prefect.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from earmark.errors import DiskFullError, explained
from earmark.flows import server
from earmark.flows.registry import flow_of
from earmark.workspace.disk import require_space
from earmark.workspace.jobs import Job, WorkAhead

_SERVER_BYTES = 10e6  # A new Prefect database, with its log.
_NEARLY_FULL_BYTES = 1e6


def launch(job: Job) -> Any:
    with Launcher() as launcher:
        return launcher.launch(job)


class Launcher(ExitStack):
    """Runs jobs one after another. They share a server, which starts when one first needs it."""

    _is_connected = False

    def launch(self, job: Job) -> Any:
        """Run a new job. One with nothing to do leaves no record."""
        job = job.with_settings()
        with suppress(WorkAhead):
            return self._rehearse(job)
        with job.running():
            return self._perform(job)

    def resume(self, job: Job) -> Any:
        """Finish a recorded job. It is marked done even if nothing was left to do."""
        job = job.with_settings()
        with job.running():
            with suppress(WorkAhead):
                return self._rehearse(job)
            return self._perform(job)

    def _rehearse(self, job: Job) -> Any:
        server.configure(job.workspace)
        return flow_of(job).fn(replace(job, rehearsal=True), **job.arguments)

    def _perform(self, job: Job) -> Any:
        try:
            if not self._is_connected:
                self._connect(job)
            return flow_of(job).run(job)
        except Exception as error:
            # Prefect's database is on the same disk, and reports a full one as a server error.
            if not explained(error):
                if any(isinstance(explained(each), DiskFullError) for each in _causes(error)):
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from error
                require_space(job.workspace, _NEARLY_FULL_BYTES)
            raise

    def _connect(self, job: Job) -> None:
        if not server.users_api():
            require_space(job.workspace, _SERVER_BYTES)
        self.enter_context(server.connected(job.workspace))
        self._is_connected = True


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__
