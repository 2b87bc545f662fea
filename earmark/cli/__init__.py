"""The `earmark` command. Modules here import their work lazily, so that `--help` is quick."""

import gc
import logging
import os
import signal
import sys

from typer.models import CommandInfo

from earmark.cli import (  # noqa: F401
    cleaning,
    crawl,
    datasets,
    demo,
    detect,
    export,
    listen,
    maintenance,
    models,
    pipeline,
    results,
    status,
    studies,
    teach,
)
from earmark.cli.app import HelpPanel, PlainHelpCommand, app
from earmark.errors import as_user_error
from earmark.progress import ConsoleHandler, print_err

# The order within each panel of `--help`. A command that is not listed comes last in its panel.
_HELP_ORDER = (
    *("demo", "sandbox", "init", "doctor"),
    *("crawl", "fetch", "mix", "audit", "clean"),
    *("import", "expand", "corrupt", "export", "remove", "events"),
    *("detect", "listen", "teach", "evaluate", "compare", "features", "train", "study"),
    *("sql", "report", "review"),
    *("retry", "gc", "pipeline", "schedule", "status"),
)


def _position_in_help(command: CommandInfo) -> tuple[int, int]:
    name = command.name or getattr(command.callback, "__name__", "")
    panel = HelpPanel(str(command.rich_help_panel))
    return [*HelpPanel].index(panel), [*_HELP_ORDER, name].index(name)


app.registered_commands.sort(key=_position_in_help)
for registered in app.registered_commands:
    registered.cls = PlainHelpCommand


def main() -> None:
    # Importing torch makes a million objects, which the default of 700 would scan again and again.
    gc.set_threshold(100_000)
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
