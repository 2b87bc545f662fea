"""Progress bars and messages. They go to standard error, and leave standard output to results."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

ProgressCallback = Callable[[float], None]  # Takes the amount of work done since its last call.
console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


class ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_err(record.getMessage())


def print_err(text: str) -> None:
    console.print(printable(text))


def printable(text: str) -> str:
    """Replace control characters, since a video's title may hold terminal escape sequences."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def pluralise(count: int, words: str) -> str:
    """`pluralise(1, "clip[s] [has|have] no label")` is "1 clip has no label"."""
    return f"{count} {inflect(count, words)}"


def inflect(count: int, words: str) -> str:
    """`pluralise` without the number. Keep a user's text out of `words`: it may hold brackets."""
    return re.sub(r"\[(?:([^]|]*)\|)?([^]|]*)]", r"\1" if count == 1 else r"\2", words)


@contextmanager
def progress(description: str, total: float) -> Iterator[ProgressCallback]:
    """Show a bar with the time left. Without a terminal, print the description once instead."""
    if not console.is_terminal:
        print_err(description)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    quiet = not console.is_terminal
    with Progress(*columns, console=console, disable=quiet, speed_estimate_period=600) as bars:
        bar = bars.add_task(printable(description), total=total)
        yield lambda done: bars.advance(bar, done)
