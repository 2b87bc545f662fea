"""The SQL, one statement per file. Each file opens with a comment that says what it returns.
In a view or a report, that comment also explains the columns: see `columns.py`.

`views/` are what users query, `reports/` what `earmark sql NAME` and the HTML report show,
`checks/` what `earmark doctor` expects to be empty, `queues/` what the annotation UI asks,
and `queries/` what earmark's own code runs. All of them may call `label_key`, from `macros/`.
`table_macros/` are SELECTs that read only the tables whose names they are given.

A query that wants only latest versions reads `recent.VIEW` and `stored_recent.TABLE`. These have
the same definitions over fewer files. They may still hold older rows, so it must keep its filter.
"""

from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from earmark.sql import parsing

VERSIONED = (
    *("clips", "label_moves", "findings", "decisions", "run_clips"),
    *("scores", "background", "alarms", "detections"),
)
"""The large stored tables, in which each version has its own file."""


@dataclass(frozen=True)
class Dependencies:
    """What must exist in DuckDB before some SQL can run."""

    views: dict[str, str]  # Each view's SELECT by name, after those of the views that it reads.
    tables: frozenset[str] | None = None  # In both of these, None means that any may be needed.
    functions: frozenset[str] | None = None

    def reads(self, table: str) -> bool:
        return self.tables is None or table in self.tables

    def calls(self, function: str) -> bool:
        return self.functions is None or function in self.functions

    def table_macros(self) -> list[str]:
        """The statements that define the table macros that are called, directly or by another."""
        macros = folder("table_macros")
        needed = [name for name in macros if self.calls(name)]
        for caller in needed:  # It grows meanwhile.
            needed += [n for n in macros if n not in needed and f"{n}(" in macros[caller]]
        return [macros[name] for name in macros if name in needed]


@cache
def folder(name: str) -> dict[str, str]:
    """The text of each SQL file in a folder, by the file's stem."""
    files = sorted((Path(__file__).parent / name).glob("*.sql"))
    return {file.stem: file.read_text(encoding="utf-8").strip() for file in files}


def query(name: str) -> str:
    return folder("queries")[name]


def report(name: str) -> str:
    return folder("reports")[name]


def selectable() -> dict[str, str]:
    """What a query may put after FROM: the views, and the named reports too."""
    return folder("reports") | folder("views")


def summary(select: str) -> str:
    """The first line of a file's opening comment."""
    return select.partition("\n")[0].removeprefix("--").strip()


def views(text: str | None = None, empty: Container[str] = ()) -> dict[str, str]:
    """The views and reports that `text` needs, or all views, each after those that it reads.

    A view whose SELECT is in `empty` is known to have no rows, so it needs no others.
    """
    definitions = folder("views")
    reports = {
        name: select for name, select in folder("reports").items() if name in (text or "").lower()
    }
    ordered: dict[str, str] = {}

    def add(name: str) -> None:
        base = name.removeprefix("recent.")
        if (base in definitions or name in reports) and name not in ordered:
            if (select := selectable()[base]) not in empty:
                select = select if name == base else _recent_definition(base)
                for table, _ in _view_references(select).tables:
                    add(table)
            ordered[name] = select

    if text is not None and (references := parsing.references(text)):
        wanted = [table for table, _ in references.tables]
    else:
        # A query may put `recent.` before any view, but only versioned ones are worth listing.
        recent = (name for name in definitions if text or _is_versioned(name))
        wanted = [*definitions, *(f"recent.{name}" for name in recent), *reports]
    for name in wanted:
        add(name)
    return ordered


def dependencies(text: str | None = None, empty: Container[str] = ()) -> Dependencies:
    """What `text` needs, directly or through views. Everything, if the parser cannot tell."""
    needed_views = views(text, empty)
    if text is None or (direct := parsing.references(text)) is None:
        return Dependencies(needed_views)
    references = [direct, *(_view_references(s) for s in needed_views.values() if s not in empty)]
    return Dependencies(
        needed_views,
        frozenset(table for each in references for table, _ in each.tables),
        frozenset(function for each in references for function in each.functions),
    )


@cache
def _recent_definition(name: str) -> str:
    """A view's SELECT, with each versioned table or view replaced by its recent counterpart."""
    select = folder("views")[name]
    edited = bytearray(select.encode())
    # From the last reference to the first, so that an edit moves none of the remaining offsets.
    for table, offset in sorted(_view_references(select).tables, key=lambda each: -each[1]):
        schema, _, unqualified = table.rpartition(".")
        if schema == "stored" and unqualified in VERSIONED:
            edited[offset : offset + len(schema)] = b"stored_recent"
        elif _is_versioned(table):
            edited[offset:offset] = b"recent."
    return edited.decode()


def _is_versioned(name: str) -> bool:
    """Whether `name` is a view that reads the files of every version."""
    return name in folder("views") and _recent_definition(name) != folder("views")[name]


def _view_references(select: str) -> parsing.SqlReferences:
    references = parsing.references(select)
    assert references, f"DuckDB cannot list the tables of this view:\n{select}"
    return references
