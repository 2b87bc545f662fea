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
from earmark.workspace import folding, recent
from earmark.workspace.folder import Workspace
from earmark.workspace.tables import SCHEMAS, WIDENED

Ask = Callable[[str], pa.Table]
# Such a query can reach views that it does not name. A bare `query` is a column of `hits`.
_LOOKS_AROUND = re.compile(r"(?i)\b(show|information_schema|duckdb_\w+|pragma|query\w*(?=\s*\())\b")
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "temp_directory": "",
    "python_enable_replacements": False,
}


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
    with connect(workspace, "\n".join(selects.values())) as connection:
        yield lambda name: connection.sql(selects[name]).to_arrow_table()


def users_query(workspace: Workspace, text: str) -> pa.Table:
    """Run a user's own SQL, whose mistakes are theirs to fix."""
    with connect(workspace, None if _LOOKS_AROUND.search(text) else text) as connection:
        try:
            if not connection.extract_statements(text):
                raise InputError("The query is empty.")
            result = connection.sql(text)
            return pa.table({}) if result is None else result.to_arrow_table()
        except duckdb.Error as error:
            cause = " ".join(str(error).partition("\n\n")[0].splitlines())
            # DuckDB would suggest from the few views that this query had it set up.
            if unknown := re.search(r"Table with name (.+) does not exist", cause):
                cause = f'No view "{unknown[1]}".{did_you_mean(unknown[1], sql.folder("views"))}'
            raise InputError(f"{cause}\n`earmark sql` lists the views and reports.") from None


@contextmanager
def connect(
    workspace: Workspace, text: str | None = None, parameters: Mapping[str, object] | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with every view, or with just those that `text` needs."""
    with (
        definitions(workspace, text, parameters) as statements,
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


@contextmanager
def definitions(
    workspace: Workspace, text: str | None = None, parameters: Mapping[str, object] | None = None
) -> Iterator[list[str]]:
    """The statements that set the views up, in any DuckDB client.

    The versions that `parameters` name count as recent.
    """
    # Asked on both sides of the snapshot, so that a job that starts or ends meanwhile is live.
    live = workspace.live_attempts()
    with workspace.store.snapshot() as contents:
        live |= workspace.live_attempts()
        views = sql.views(text)
        used = " ".join([text or "", *views.values()]).lower()

        def wanted(schema: str, tables: Iterable[str]) -> list[str]:
            return [table for table in tables if text is None or f"{schema}.{table}" in used]

        files = {("stored", table): contents.to_read(table) for table in wanted("stored", SCHEMAS)}
        if versioned := wanted("stored_recent", sql.VERSIONED):
            old = recent.outdated(workspace.store, contents.parts, parameters or {})
            files |= {("stored_recent", table): contents.to_read(table, old) for table in versioned}
        yield [
            "SET TimeZone = 'UTC'",  # So that `now()` compares rightly with stored timestamps.
            *(f"CREATE SCHEMA IF NOT EXISTS {s}" for s in ("stored", "stored_recent", "recent")),
            *(_macros() if text is None or "label_key" in used else ()),
            "CREATE OR REPLACE VIEW stored.live_attempts AS "
            f"SELECT unnest([{', '.join(map(_literal, sorted(live)))}]::VARCHAR[]) AS attempt",
            *(
                f"CREATE OR REPLACE VIEW {schema}.{table} AS {_scan(workspace, table, its)}"
                for (schema, table), its in files.items()
            ),
            *(f"CREATE OR REPLACE VIEW {name} AS\n{select}" for name, select in views.items()),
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
