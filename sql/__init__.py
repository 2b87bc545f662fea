"""The SQL, one SELECT per file. Each file opens with a comment that says what it answers.

`views/` are what users query, `reports/` what `earmark sql NAME` and the HTML report show,
`checks/` what `earmark doctor` expects to be empty, and `lookups/` what the stages ask.
Any of them may call the functions in `macros/`.

A query that wants only latest versions reads `recent.VIEW` and `stored_recent.TABLE`. These have
the same definitions, over fewer files. They may still hold older rows, so it filters as ever.
"""

from functools import cache
from pathlib import Path

from earmark.sql import parsing

VERSIONED = (
    *("clips", "label_moves", "findings", "decisions", "run_clips"),
    *("scores", "background", "alarms", "detections"),
)
"""The big stored tables, of which each version has its own file."""


@cache
def folder(name: str) -> dict[str, str]:
    """The queries of one folder, by name."""
    files = sorted((Path(__file__).parent / name).glob("*.sql"))
    return {file.stem: file.read_text(encoding="utf-8").strip() for file in files}


def lookup(name: str) -> str:
    return folder("lookups")[name]


def report(name: str) -> str:
    return folder("reports")[name]


def summary(select: str) -> str:
    return select.partition("\n")[0].removeprefix("--").strip()


def views(text: str | None = None) -> dict[str, str]:
    """The views that a query may reach (all, with no query), each after those that it reads."""
    known = folder("views")
    ordered: dict[str, str] = {}

    def add(name: str) -> None:
        plain = name.removeprefix("recent.")
        if plain in known and name not in ordered:
            select = known[plain] if name == plain else _recent(plain)
            for table, _ in _tables(select):
                add(table)
            ordered[name] = select

    if text is not None and (named := parsing.names(text)):
        wanted = [table for table, _ in named.tables]
    else:
        wanted = [*known, *(f"recent.{name}" for name in known if text or _is_versioned(name))]
    for name in wanted:
        add(name)
    return ordered


@cache
def _recent(name: str) -> str:
    select = folder("views")[name]
    edited = bytearray(select.encode())
    for table, at in sorted(_tables(select), key=lambda found: -found[1]):
        schema, _, bare = table.rpartition(".")
        if schema == "stored" and bare in VERSIONED:
            edited[at : at + len(schema)] = b"stored_recent"
        elif _is_versioned(table):
            edited[at:at] = b"recent."
    return edited.decode()


def _is_versioned(name: str) -> bool:
    """Whether it is a view that reads the files of every version."""
    return name in folder("views") and _recent(name) != folder("views")[name]


def _tables(view: str) -> list[tuple[str, int]]:
    named = parsing.names(view)
    assert named, f"DuckDB cannot list the tables of this view:\n{view}"
    return named.tables
