"""Running jobs from a command, with Prefect started only if there is work to do.

To find out, a flow is first *rehearsed* as a plain function. Every stage looks at the files
before it acts, so a rehearsal changes nothing: it returns the result when all is up to date,
raises the user's mistake if it meets one, and otherwise stops at the first stage with work.
"""

from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from earmark.flows import server
from earmark.workspace.jobs import Job, WorkAhead


def launch(job: Job) -> Any:
    with Launcher() as launcher:
        return launcher.launch(job)


class Launcher(ExitStack):
    """Runs jobs one after another. They share a server, which starts when one first needs it."""

    _is_connected = False

    def launch(self, job: Job) -> Any:
        """Run a new job. One with nothing to do leaves no record."""
        with suppress(WorkAhead):
            return self._rehearse(job)
        with job.running():
            return self._perform(job)

    def resume(self, job: Job) -> Any:
        """Finish a recorded job. It is marked done even if nothing was left to do."""
        with job.running():
            with suppress(WorkAhead):
                return self._rehearse(job)
            return self._perform(job)

    def _rehearse(self, job: Job) -> Any:
        server.configure(job.workspace)
        from earmark.flows.registry import flow_of  # Prefect reads its settings on import.

        return flow_of(job).fn(replace(job, rehearsal=True), **job.arguments)

    def _perform(self, job: Job) -> Any:
        from earmark.flows.registry import flow_of

        if not self._is_connected:
            self.enter_context(server.connected(job.workspace))
            self._is_connected = True
        return flow_of(job)(job, **job.arguments)
