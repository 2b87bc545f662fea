"""Progress bars. They go to standard error, like the log, and leave standard output to results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

Advance = Callable[[float], None]
console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)


@contextmanager
def progress(description: str, total: float) -> Iterator[Advance]:
    """Show a bar with the time left. In a log file, a line at the start stands in for it."""
    if not console.is_terminal:
        console.print(description)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    quiet = not console.is_terminal
    with Progress(*columns, console=console, disable=quiet, speed_estimate_period=600) as bars:
        bar = bars.add_task(description, total=total)
        yield lambda done: bars.advance(bar, done)
