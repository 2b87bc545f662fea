"""The SQL, one SELECT per file. Each file opens with a comment that says what it answers.

`views/` are what users query, `reports/` what `earmark sql NAME` and the HTML report show,
`checks/` what `earmark doctor` expects to be empty, and `lookups/` what the stages ask.
Any of them may call the functions in `macros/`.
"""

import re
from functools import cache
from pathlib import Path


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
        if name in known and name not in ordered:
            code = re.sub(r"--.*", "", known[name])
            for source in re.findall(r"\b(?:FROM|JOIN)\s+(\w+)\b(?!\.)", code):
                add(source)
            ordered[name] = known[name]

    for word in known if text is None else re.findall(r"\w+", text.lower()):
        add(word)
    return ordered
