"""Rewording DuckDB's errors about a user's SQL, to say what the views offer instead."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from earmark import sql
from earmark.errors import did_you_mean
from earmark.sql import columns, parsing

ColumnLookup = Callable[[Sequence[str]], Mapping[str, Mapping[str, str]]]
"""Gives the columns of some views or reports, with their types."""

_NO_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist')
_NO_COLUMN = re.compile(
    r'(?i)(?:column "(.+?)" (?:not found|does not exist|in \w+ list not found)'
    r'|does not have a column named "(.+?)")'
)
_SEE_LIST = "`earmark sql` lists the views and reports."
_MAX_SUGGESTIONS = 2


def explain(error: str, text: str, columns_of: ColumnLookup) -> str:
    """A short message for DuckDB's `error` in the query `text`."""
    cause = " ".join(error.partition("\n\n")[0].splitlines())
    # DuckDB's own suggestion would come from just the views that were created for this query.
    if unknown := _NO_TABLE.search(cause):
        name, known = unknown[1], sql.selectable()
        hint = " in that schema." if name.lower() in known else f".{did_you_mean(name, known)}"
        return f'No view "{name}"{hint}\n{_SEE_LIST}'
    if (unknown := _NO_COLUMN.search(cause)) and (views := _views_in(text)):
        name, read = unknown[1] or unknown[2], columns_of(views)
        # Otherwise a subquery or a join lacks it, which DuckDB's own message tells better.
        if not all(name.lower() in each for each in read.values()):
            return "\n".join(_no_column(name, text, read, columns_of))
    return f"{cause}\n{_SEE_LIST}"


def _no_column(
    name: str, text: str, read: Mapping[str, Mapping[str, str]], columns_of: ColumnLookup
) -> Iterator[str]:
    lacking = {view: names for view, names in read.items() if name.lower() not in names}
    close = did_you_mean(name.lower(), {each for names in lacking.values() for each in names})
    yield f'No column "{name}" in {" or ".join(lacking)}.{close}'
    if re.search(rf'(?i)(=|<>|like)\s*"{re.escape(name)}"', text):
        yield f"Text goes in single quotes: '{name}'."
        return
    name = name.lower()
    for view, names in lacking.items():
        yield f"{view} has: {', '.join(names)}."
        meanings = columns.meanings(sql.selectable()[view])
        for column in (each for each in names if f"`{name}`" in meanings.get(each, "")):
            yield f"{name} is a value of {column}: write WHERE {column} = '{name}'."
    for other in _others_with(name, list(read), columns_of)[:_MAX_SUGGESTIONS]:
        yield f"`earmark sql {other}` has {name}. {sql.summary(sql.selectable()[other])}"
    yield f"`earmark sql --describe {next(iter(lacking))}` explains each column."


def _others_with(column: str, views: Sequence[str], columns_of: ColumnLookup) -> list[str]:
    """The reports and views with this column. Those that are built on `views` come first."""

    def relevance(name: str) -> tuple[bool, bool, bool, int]:
        select = sql.selectable()[name]
        is_built_on = not set(views).isdisjoint(_views_in(select))
        return not is_built_on, column not in name, name.startswith("study"), len(select)

    # Binding every view would take seconds.
    mention = re.compile(rf"(?m)^(?!--).*\b{re.escape(column)}\b")
    candidates = [name for name, select in sql.selectable().items() if mention.search(select)]
    likeliest = sorted(set(candidates) - set(views), key=relevance)[:8]
    return [name for name, names in columns_of(likeliest).items() if column in names]


def _views_in(text: str) -> list[str]:
    references = parsing.references(text)
    tables = sorted(references.tables, key=lambda each: each[1]) if references else []
    names = (table.removeprefix("recent.") for table, _ in tables)
    return [name for name in dict.fromkeys(names) if name in sql.selectable()]
