"""earmark's commands in this process, beside a Prefect server that is already up."""

import io
import os
import socket
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout


@contextmanager
def prefect_server(folder):
    """Commands in this block, and in its child processes, report to one Prefect server."""
    from earmark.orchestration import server
    from earmark.workspace import WorkspaceDir

    os.environ.pop("PREFECT_API_URL", None)
    home = WorkspaceDir.at(folder / "server")
    server.configure(home)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with server.serving(home, port, server.TEMPORARY_SETTINGS) as api:
        os.environ["PREFECT_API_URL"] = api
        try:
            yield
        finally:
            del os.environ["PREFECT_API_URL"]


def earmark(*arguments):
    from earmark.cli import main

    sys.argv = ["earmark", *map(str, arguments)]
    output = io.TextIOWrapper(kept := io.BytesIO(), "utf-8", write_through=True)
    with redirect_stdout(output), redirect_stderr(output):
        try:
            main()
        except SystemExit as ended:
            if ended.code:
                raise RuntimeError(kept.getvalue().decode()) from None


def write_list(path, sources, split=lambda number: "train"):
    """A list for `earmark import csv`, with ten labels in turn."""
    rows = [f"{source},sound {n % 10},{split(n)}\n" for n, source in enumerate(sources)]
    path.write_text("".join(["source,labels,split\n", *rows]))
    return path
