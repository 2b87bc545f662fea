"""Kill a tiny pipeline at random moments, and check that `earmark retry` ends as if nothing had.

    python benchmarks/kills.py [--kills 20] [--seed 0]

Each round has a fresh workspace. Every fourth runs without Prefect, as a plain command does, and
the others share one Prefect server. The moments are spread over a run's whole life, from when its
job is recorded. Before that a command has only read, so there is nothing to retry.
"""

import argparse
import random
import shutil
import socket
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import crashes

from earmark.orchestration import server
from earmark.workspace import WorkspaceDir

NO_SERVER_EVERY = 4


@contextmanager
def pipeline(folder, site, api):
    """A run in a fresh workspace, from the moment that its job is recorded."""
    workspace = WorkspaceDir.at(folder / "workspace")
    shutil.rmtree(workspace.root, ignore_errors=True)
    crashes.set_up(workspace, site)
    with crashes.started(workspace, "pipeline", api, folder / "log") as command:
        command.wait_until(lambda: crashes.has_part(workspace, "jobs"))
        yield command


def undisturbed(folder, site, api):
    """Its results, and its life in seconds."""
    with pipeline(folder, site, api) as command:
        start = time.monotonic()
        command.finish()
        return crashes.results(command.workspace), time.monotonic() - start


def killed(folder, site, api, after_s):
    """The workspace that a kill left. A run that ends first does not count, and is run again."""
    while True:
        with pipeline(folder, site, api) as command:
            time.sleep(after_s)
            if command.process.poll() is None:
                command.kill()
                return command.workspace, after_s
        after_s *= 0.85


def stopped_in(workspace):
    open_stages = "SELECT stage FROM stages WHERE status <> 'done' ORDER BY started_at DESC"
    if stages := crashes.column(workspace, open_stages):
        return stages[0]
    if crashes.column(workspace, "SELECT status FROM jobs") == ["done"]:
        return "(exiting)"
    return "(between)" if crashes.has_part(workspace, "stages") else "(starting)"


def check(folder, site, shared_api, kills, rng):
    expected, shared_s = undisturbed(folder, site, shared_api)
    again, direct_s = undisturbed(folder, site, None)
    assert again == expected, "Two undisturbed runs differ."
    print(f"A run lives {shared_s:.1f} s with a shared server, and {direct_s:.1f} s with none.")
    # One moment in each equal slice of the life, so that no stretch of it is missed by chance.
    shares = [(number + rng.random()) / kills for number in range(kills)]
    print("kill  server  after_s  stage       downloads  result")
    failures = 0
    for number, share in enumerate(shares):
        api, life_s = (shared_api, shared_s) if number % NO_SERVER_EVERY != 1 else (None, direct_s)
        workspace, after_s = killed(folder, site, api, share * life_s)
        finished, stage = crashes.finished_downloads(workspace, site), stopped_in(workspace)
        try:
            with crashes.started(workspace, "retry", api, folder / "log") as command:
                command.finish()
            crashes.assert_recovered(workspace, site, expected, finished)
            result = "equal"
        except AssertionError as error:
            failures, result = failures + 1, f"FAILED: {error}"
        row = f"{number + 1:4}  {'shared' if api else 'none':6}  {after_s:7.1f}  {stage:10}"
        print(f"{row}  {len(finished):9}  {result}", flush=True)
    print(f"{kills - failures} of {kills} ended equal to an undisturbed run (simulated site).")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as scratch, crashes.tiny_site() as site:
        home = WorkspaceDir.at(Path(scratch) / "server")
        server.configure(home)
        with server.serving(home, port, server.TEMPORARY_SETTINGS) as api:
            failures = check(Path(scratch), site, api, options.kills, random.Random(options.seed))
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
