"""Child processes that cannot outlive earmark, even when it is killed with `kill -9`.

Each runs under this file as a small supervisor, whose standard input is a pipe from earmark.
However earmark ends, the pipe closes, and the supervisor ends its whole process group.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_GRACE_S = 10


@contextmanager
def supervised(
    command: Sequence[str], env: Mapping[str, str], log: Path
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a command until the block ends. Yields its supervisor, which exits with its status."""
    with log.open("ab") as output:
        supervisor = subprocess.Popen(
            [sys.executable, "-I", __file__, *command],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=env,
            cwd=log.parent,
            start_new_session=True,  # Ctrl-C goes to earmark alone, which then shuts down in order.
        )
    with ExitStack() as cleanup:
        cleanup.callback(_kill_group, supervisor.pid)
        # Closes the pipe and waits, which `with Popen` would not do after Ctrl-C.
        cleanup.callback(supervisor.communicate)
        yield supervisor


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # The group is already empty.
        os.killpg(leader, signal.SIGKILL)


def _supervise(command: Sequence[str]) -> None:
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    finished = threading.Event()

    def set_when_done(wait: Callable[[], object]) -> None:
        wait()
        finished.set()

    for wait in (lambda: os.read(0, 1), child.wait):
        threading.Thread(target=set_when_done, args=[wait], daemon=True).start()
    finished.wait()
    status = child.returncode
    os.killpg(0, signal.SIGTERM)
    if status is not None:  # The child exited. earmark reads the status and kills the rest.
        os._exit(status)
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_S)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    _supervise(sys.argv[1:])
