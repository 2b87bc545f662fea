"""DuckDB, in memory, with views over the files that the manifest lists.

It holds no data, so a query never blocks a crawl.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from earmark import sql
from earmark.errors import InputError, did_you_mean
from earmark.sql import parsing
from earmark.workspace import folding, recent
from earmark.workspace.folder import Workspace
from earmark.workspace.tables import SCHEMAS, WIDENED

Ask = Callable[[str], pa.Table]
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "temp_directory": "",
    "python_enable_replacements": False,
}
_MISTAKES = (duckdb.ParserException, duckdb.CatalogException, duckdb.BinderException)


def query(workspace: Workspace, select: str, **parameters: object) -> pa.Table:
    """Run a SELECT from `sql/`. Only the views that it mentions are set up."""
    with connect(workspace, select, parameters) as connection:
        return connection.sql(select, params=parameters).to_arrow_table()


def rows(workspace: Workspace, select: str, **parameters: object) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = query(workspace, select, **parameters).to_pylist()
    return found


@contextmanager
def lookups(workspace: Workspace, names: Iterable[str]) -> Iterator[Ask]:
    """Run some lookups by name on one snapshot, whose views are set up only once."""
    selects = {name: sql.lookup(name) for name in names}
    with connect(workspace, "\n;".join(selects.values())) as connection:
        yield lambda name: connection.sql(selects[name]).to_arrow_table()


def users_query(workspace: Workspace, text: str) -> pa.Table:
    """Run a user's own SQL, whose mistakes are theirs to fix."""
    try:
        with connect(workspace, text) as connection:
            if not connection.extract_statements(text):
                raise InputError("The query is empty.")
            result = connection.sql(text)
            return pa.table({}) if result is None else result.to_arrow_table()
    except duckdb.Error as error:
        cause = " ".join(str(error).partition("\n\n")[0].splitlines())
        # DuckDB would suggest from the few views that this query had it set up.
        if unknown := re.search(r'Table with name "?(.+?)"? does not exist', cause):
            name, views = unknown[1], sql.folder("views")
            where = " in that schema" * (name.lower() in views)
            cause = f'No view "{name}"{where}.{did_you_mean(name, views)}'
        raise InputError(f"{cause}\n`earmark sql` lists the views and reports.") from None


@contextmanager
def connect(
    workspace: Workspace, text: str | None = None, parameters: Mapping[str, object] | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with every view, or with just those that the statements in `text` need."""
    with (
        # A view that is bound only when it is used takes a tenth of the time to set up.
        definitions(workspace, text, parameters, " WITH (DEFER_BINDING)") as statements,
        duckdb.connect(config=_CONFIG) as connection,
    ):
        try:
            for statement in ["SET enable_progress_bar = false", *statements]:
                connection.execute(statement)
            yield connection
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's form of Ctrl-C.
                connection.interrupt()
                raise KeyboardInterrupt from None
            raise
        except duckdb.Error as error:
            if not isinstance(error, _MISTAKES):
                workspace.store.check_files()
            raise


@contextmanager
def definitions(
    workspace: Workspace,
    text: str | None = None,
    parameters: Mapping[str, object] | None = None,
    view_options: str = "",
) -> Iterator[list[str]]:
    """The statements that set the views up. With no `view_options`, they suit any DuckDB client.

    The versions that `parameters` name count as recent.
    """
    views = sql.views(text)
    is_all = text is None or parsing.names(text) is None
    named = [] if is_all else list(filter(None, map(parsing.names, [text, *views.values()])))
    used = {table for each in named for table, _ in each.tables}
    has_macros = is_all or any(each.functions & sql.folder("macros").keys() for each in named)

    def wanted(schema: str, tables: Iterable[str]) -> list[str]:
        return [table for table in tables if is_all or f"{schema}.{table}" in used]

    # Asked on both sides of the snapshot, so that a job that starts or ends meanwhile is live.
    live = workspace.live_attempts()
    with workspace.store.snapshot() as contents:
        live |= workspace.live_attempts()
        files = {("stored", table): contents.to_read(table) for table in wanted("stored", SCHEMAS)}
        if versioned := wanted("stored_recent", sql.VERSIONED):
            old = recent.outdated(workspace.store, contents.parts, parameters or {})
            files |= {("stored_recent", table): contents.to_read(table, old) for table in versioned}
        attempts = ", ".join(map(_literal, sorted(live)))
        selects = {
            "stored.live_attempts": f"SELECT unnest([{attempts}]::VARCHAR[]) AS attempt",
            **{f"{schema}.{t}": _scan(workspace, t, its) for (schema, t), its in files.items()},
            **views,
        }
        yield [
            "SET TimeZone = 'UTC'",  # So that `now()` compares rightly with stored timestamps.
            *(f"CREATE SCHEMA IF NOT EXISTS {s}" for s in ("stored", "stored_recent", "recent")),
            *(_macros() if has_macros else ()),
            *(f"CREATE OR REPLACE VIEW {n}{view_options} AS\n{s}" for n, s in selects.items()),
        ]


def _macros() -> Iterator[str]:
    for name, table in folding.tables().items():
        yield f"CREATE OR REPLACE MACRO stored.{name}() AS {_literal(table)}"
    yield from sql.folder("macros").values()


def _scan(workspace: Workspace, table: str, files: Sequence[str]) -> str:
    if files:
        # DuckDB reads `*`, `?` and `[` in a path as a pattern, and `a=b` as a partition.
        root = re.sub(r"[*?[]", r"[\g<0>]", str(workspace.root))
        paths = (_literal(f"{root}/{file}") for file in files)
        options = "hive_partitioning = false" + (_by_name(table) if table in WIDENED else "")
        return f"SELECT * FROM read_parquet([{', '.join(paths)}], {options})"
    nulls = (f'NULL::{_sql_type(field.type)} AS "{field.name}"' for field in SCHEMAS[table])
    return f"SELECT {', '.join(nulls)} LIMIT 0"


def _by_name(table: str) -> str:
    """The option by which a column that a file lacks is null. `union_by_name` opens every file."""
    columns = (
        f"'{f.name}': {{name: '{f.name}', type: '{_sql_type(f.type)}', default_value: NULL}}"
        for f in SCHEMAS[table]
    )
    return f", schema = MAP {{{', '.join(columns)}}}"


def _sql_type(arrow: pa.DataType) -> str:
    if pa.types.is_list(arrow):
        return f"{_sql_type(arrow.value_type)}[]"
    names = {"date32[day]": "DATE", "timestamp[us]": "TIMESTAMP"}
    return names.get(str(arrow), str(arrow).upper())


def _literal(text: str) -> str:
    """A view cannot take parameters, so its file names are quoted instead."""
    return "'" + text.replace("'", "''") + "'"
