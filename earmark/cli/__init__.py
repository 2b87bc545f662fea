"""The `earmark` command. Modules here import their work lazily, so that `--help` is quick."""

import logging
import os
import signal
import sys

from earmark.cli import (  # noqa: F401
    crawl,
    curate,
    datasets,
    demo,
    detect,
    evaluate,
    export,
    init,
    maintenance,
    models,
    queries,
    review,
    schedule,
    status,
    studies,
)
from earmark.cli.app import Panel, app
from earmark.cli.help import Command
from earmark.errors import as_user_error
from earmark.progress import ConsoleHandler, print_err

# Otherwise the help's panels would follow the order of the imports.
app.registered_commands.sort(key=lambda each: [*Panel].index(Panel(str(each.rich_help_panel))))
for registered in app.registered_commands:
    registered.cls = Command


def main() -> None:
    log = logging.getLogger("earmark")
    log.setLevel(logging.INFO)
    log.handlers, log.propagate = [ConsoleHandler()], False
    # By default torch's idle threads spin, which slows training severalfold beside a crawl.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except Exception as error:
        if not (known := as_user_error(error)):
            raise
        print_err(str(known))
        sys.exit(known.exit_status)
