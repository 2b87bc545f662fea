"""The SQL, one SELECT per file. Each file opens with a comment that says what it answers.

`views/` are what users query, `reports/` what `earmark sql NAME` and the HTML report show,
`checks/` what `earmark doctor` expects to be empty, and `lookups/` what the stages ask.
Any of them may call the functions in `macros/`.

A query that wants only latest versions reads `recent.VIEW` and `stored_recent.TABLE`. These have
the same definitions, over fewer files. They may still hold older rows, so it filters as ever.
"""

import re
from functools import cache
from pathlib import Path

VERSIONED = (
    *("clips", "label_moves", "findings", "decisions", "run_clips"),
    *("scores", "background", "alarms", "detections"),
)
"""The big stored tables, of which each version has its own file."""
_VERSIONED_TABLE = re.compile(rf"\bstored\.(?=(?:{'|'.join(VERSIONED)})\b)")
_SOURCE = re.compile(r"\b(FROM|JOIN)\s+((?:recent\.)?\w+)\b(?!\.)")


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
    """The views that a query may mention (all, with no query), each after those that it reads."""
    known = folder("views")
    ordered: dict[str, str] = {}

    def add(name: str) -> None:
        plain = name.removeprefix("recent.")
        if plain in known and name not in ordered:
            select = known[plain] if name == plain else _recent(plain)
            for _, source in _SOURCE.findall(_code(select)):
                add(source)
            ordered[name] = select

    if text is None:
        names = [*known, *(f"recent.{name}" for name in known if _is_versioned(name))]
    else:
        # Each view takes time to set up, so neither a stored table nor an alias counts as one.
        code = re.sub(r"\b(stored(_recent)?\.|as\s+)\w+", "", _code(text).lower())
        names = re.findall(r"(?:recent\.)?\w+", code)
    for name in names:
        add(name)
    return ordered


@cache
def _recent(name: str) -> str:
    def source(found: re.Match[str]) -> str:
        return f"{found[1]} recent.{found[2]}" if _is_versioned(found[2]) else found[0]

    select = _code(folder("views")[name]).strip()
    return _VERSIONED_TABLE.sub("stored_recent.", _SOURCE.sub(source, select))


def _is_versioned(name: str) -> bool:
    """Whether it is a view that reads the files of every version."""
    return name in folder("views") and _recent(name) != _code(folder("views")[name]).strip()


def _code(select: str) -> str:
    return re.sub(r"(?m)^ *--.*\n", "", select)
