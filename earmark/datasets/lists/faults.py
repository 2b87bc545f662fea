"""What is wrong with a list's rows, gathered so that one refusal names it all."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from earmark.errors import InputError

Raw = TypeVar("Raw")
Parsed = TypeVar("Parsed")

_SHOWN = 20


class BadRow(Exception):
    """What is wrong with one row. The reader adds the file and the line."""


class BadLayout(BadRow):
    """A fault that the rows below will share, so reading stops at the first."""


class Derailed(Exception):
    """The line after which rows can no longer be told apart, and why."""


def parsed(
    path: Path, rows: Iterable[tuple[int, Raw]], parse: Callable[[Raw], Parsed]
) -> Iterator[Parsed]:
    """Parse each row, which comes with its line. The faults are raised after the last."""
    faults: list[tuple[int, str]] = []
    line, unshown = None, 0
    try:
        for line, row in rows:
            try:
                yield parse(row)
            except BadLayout as fault:
                raise Derailed(line, str(fault)) from None
            except BadRow as fault:
                if len(faults) < _SHOWN:
                    faults.append((line, str(fault)))
                else:
                    unshown += 1
    except Derailed as fault:
        faults.append(fault.args)
    if faults:
        said = [f"{path}, line {at}: {text}{'.' * (text[-1] not in '.?')}" for at, text in faults]
        raise InputError("\n".join(said + [f"And {unshown} more."] * (unshown > 0)))
    if line is None:
        raise InputError(f"{path} lists nothing.")
