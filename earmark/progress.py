"""Progress bars and messages. They go to standard error, and leave standard output to results."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

Advance = Callable[[float], None]
console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


class ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def say(text: str) -> None:
    console.print(printable(text))


def printable(text: str) -> str:
    """Without the control characters by which a video's title could drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def counted(count: int, words: str) -> str:
    """`counted(1, "clip[s] [has|have] no label")` is "1 clip has no label"."""
    return f"{count} {inflected(count, words)}"


def inflected(count: int, words: str) -> str:
    """The words alone. A user's text may hold brackets, so it stays out of them."""
    return re.sub(r"\[(?:([^]|]*)\|)?([^]|]*)]", r"\1" if count == 1 else r"\2", words)


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Show a bar with the time left. In a log file, a line at the start stands in for it."""
    if not console.is_terminal:
        say(description)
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
