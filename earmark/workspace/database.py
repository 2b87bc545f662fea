"""An in-memory DuckDB with views over the Parquet files that the manifest lists.

It holds no data, so a query never blocks a crawl. Each query gets a new catalog, with only the
views that DuckDB's parser finds in it. DuckDB is imported late: `detect` on files needs none.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa

from earmark import sql
from earmark.errors import InputError
from earmark.workspace import query_errors, versions
from earmark.workspace.directory import WorkspaceDir
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import SCHEMAS, TABLES_WITH_NEW_COLUMNS
from earmark.workspace.store import Snapshot, Store

if TYPE_CHECKING:
    import duckdb

QueryRunner = Callable[[str], pa.Table]
"""Runs the query of `sql/queries` with this name."""

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "temp_directory": "",
    "python_enable_replacements": False,
}
_SCHEMA_NAMES = ("stored", "stored_recent", "recent")
_PYTHON_LABEL_KEY = "earmark_label_key"
# NUL ends an SQL string, and `sql --views` must not print an escape sequence to a terminal.
_UNQUOTABLE = re.compile("[\0\x1b]")


def query(workspace: WorkspaceDir, select: str, **parameters: object) -> pa.Table:
    """Run one of earmark's own SELECTs."""
    with connect(workspace, select, parameters, _scratch_catalog) as connection:
        return connection.sql(select, params=parameters).to_arrow_table()


def rows(workspace: WorkspaceDir, select: str, **parameters: object) -> list[dict[str, Any]]:
    result: list[dict[str, Any]] = query(workspace, select, **parameters).to_pylist()
    return result


@contextmanager
def query_runner(workspace: WorkspaceDir, names: Iterable[str]) -> Iterator[QueryRunner]:
    """Run several named queries on one snapshot, whose views are created only once."""
    selects = {name: sql.query(name) for name in names}
    with connect(workspace, "\n;".join(selects.values())) as connection:
        yield lambda name: connection.sql(selects[name]).to_arrow_table()


def user_query(workspace: WorkspaceDir, text: str) -> pa.Table:
    """Run a user's SQL. An error in it becomes a short `InputError`."""
    import duckdb

    try:
        with connect(workspace, text) as connection:
            if not connection.extract_statements(text):
                raise InputError("The query is empty.")
            result = connection.sql(text)
            return pa.table({}) if result is None else result.to_arrow_table()
    except duckdb.Error as error:
        message = query_errors.explain(str(error), text, partial(columns_of, workspace))
        raise InputError(message) from None


def columns_of(workspace: WorkspaceDir, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """The columns of some views or named reports, with their types. No query is run."""
    with connect(workspace, "; ".join(f"FROM {name}" for name in names)) as connection:
        bound = {name: connection.sql(f"FROM {name}") for name in names}
        return {n: dict(zip(r.columns, map(str, r.types), strict=True)) for n, r in bound.items()}


@contextmanager
def _as_keyboard_interrupt(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """DuckDB reports Ctrl-C as a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            connection.interrupt()
            raise KeyboardInterrupt from None
        raise


def _thread_limit() -> dict[str, Any]:
    """`OMP_NUM_THREADS` limits DuckDB, as it does torch and onnxruntime."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return {"threads": int(limit)} if limit.isdecimal() and int(limit) else {}


def _new_instance() -> duckdb.DuckDBPyConnection:
    import duckdb

    connection = duckdb.connect(config=_CONFIG | _thread_limit())
    connection.create_function(_PYTHON_LABEL_KEY, label_key, ["VARCHAR"], "VARCHAR")
    return connection


@cache
def _shared_instance(_process_id: int) -> duckdb.DuckDBPyConnection:
    """One for each process, since its threads do not survive a fork. It keeps no file's data."""
    return _new_instance().execute("SET enable_external_file_cache = false")


@contextmanager
def _scratch_catalog() -> Iterator[duckdb.DuckDBPyConnection]:
    """An empty catalog in a running DuckDB. Starting one takes longer than most queries do."""
    name = f"query_{uuid4().hex}"
    instance = _shared_instance(os.getpid())
    try:
        with instance.cursor() as connection, _as_keyboard_interrupt(connection):
            yield connection.execute(f"ATTACH ':memory:' AS {name}; USE {name}")
    finally:
        with instance.cursor() as connection, _as_keyboard_interrupt(connection):
            connection.execute(f"DETACH DATABASE IF EXISTS {name}")


@contextmanager
def connect(
    workspace: WorkspaceDir,
    text: str | None = None,
    parameters: Mapping[str, object] | None = None,
    open_empty: Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]] = _new_instance,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with the views that the statements in `text` need, or with all of them."""
    import duckdb

    with (
        definitions(workspace, text, parameters, portable=False) as statements,
        open_empty() as connection,
        _as_keyboard_interrupt(connection),
    ):
        try:
            for statement in ["SET enable_progress_bar = false", *statements]:
                connection.execute(statement)
            yield connection
        except duckdb.Error as error:
            if "executing the UDF: KeyboardInterrupt" in str(error):  # Ctrl-C within `label_key`.
                raise KeyboardInterrupt from None
            bad_sql = duckdb.ParserException | duckdb.CatalogException | duckdb.BinderException
            if not isinstance(error, bad_sql):
                workspace.store.check_files()  # A damaged file gets a clearer error.
            raise


@contextmanager
def definitions(
    workspace: WorkspaceDir,
    text: str | None = None,
    parameters: Mapping[str, object] | None = None,
    *,
    portable: bool = True,
) -> Iterator[list[str]]:
    """The statements that create what `text` needs, or everything, on one snapshot.

    Portable statements work in any DuckDB client, the others only in `connect`. The versions that
    `parameters` name are included in the `recent` schemas.
    """
    needed = sql.dependencies(text)
    # Deferred binding makes a view ten times quicker to create.
    options = "" if portable else " WITH (DEFER_BINDING)"
    # Read before and after the snapshot, so that a job that starts or ends meanwhile is live.
    live = workspace.live_attempts()
    with workspace.store.snapshot() as snapshot:
        live |= workspace.live_attempts()
        attempts = ", ".join(map(_literal, sorted(live)))
        selects = {
            "stored.live_attempts": f"SELECT unnest([{attempts}]::VARCHAR[]) AS attempt",
            **_table_scans(workspace.store, snapshot, needed, parameters or {}),
            **needed.views,
        }
        uses_label_key = needed.calls("label_key")
        yield [
            "SET TimeZone = 'UTC'",  # So that `now()` is comparable with stored timestamps.
            *(f"CREATE SCHEMA IF NOT EXISTS {schema}" for schema in _SCHEMA_NAMES),
            *(_label_key_macros(workspace.store, snapshot, portable) if uses_label_key else ()),
            *needed.table_macros(),
            *(f"CREATE OR REPLACE VIEW {n}{options} AS\n{s}" for n, s in selects.items()),
        ]


def _label_key_macros(store: Store, snapshot: Snapshot, portable: bool) -> list[str]:
    """The statements that define `label_key` as a lookup of the stored keys.

    For text with no stored key, such as a literal in a query, `connect` calls Python. Other clients
    cannot, so for them the keys that an older workspace lacks are computed here.
    """
    stored = snapshot.label_keys
    if stored is None:
        stored = store.compute_label_keys(snapshot.parts.values()) if portable else {}
    keys = {label: key for label, key in stored.items() if not _UNQUOTABLE.search(label)}
    macros = sql.folder("macros")
    return [
        f"CREATE OR REPLACE TYPE stored.known_label AS ENUM ({', '.join(map(_literal, keys))})",
        # No key contains a space, and one string binds far quicker than a list of strings.
        "CREATE OR REPLACE MACRO stored.label_keys() AS "
        f"string_split({_literal(' '.join(keys.values()))}, ' ')",
        macros["unknown_label_key"]
        if portable
        else f"CREATE MACRO stored.unknown_label_key(label) AS {_PYTHON_LABEL_KEY}(label)",
        macros["label_key"],
    ]


def _table_scans(
    store: Store, snapshot: Snapshot, needed: sql.Dependencies, parameters: Mapping[str, object]
) -> dict[str, str]:
    """The SELECT behind each `stored.TABLE` and `stored_recent.TABLE` that is needed."""
    scans = {
        f"stored.{table}": _scan(store, table, snapshot.files_to_read(table))
        for table in SCHEMAS
        if needed.reads(f"stored.{table}")
    }
    if tables := [table for table in sql.VERSIONED if needed.reads(f"stored_recent.{table}")]:
        outdated = versions.outdated_parts(store, snapshot.parts, parameters)
        for table in tables:
            files = snapshot.files_to_read(table, outdated)
            scans[f"stored_recent.{table}"] = _scan(store, table, files)
    return scans


def _scan(store: Store, table: str, files: Sequence[str]) -> str:
    if not files:
        nulls = (f'NULL::{_sql_type(field.type)} AS "{field.name}"' for field in SCHEMAS[table])
        return f"SELECT {', '.join(nulls)} LIMIT 0"
    # DuckDB reads `*`, `?` and `[` in a path as a glob, and `a=b` as a Hive partition.
    root = re.sub(r"[*?[]", r"[\g<0>]", str(store.root))
    paths = (_literal(f"{root}/{file}") for file in files)
    schema = _schema_option(table) if table in TABLES_WITH_NEW_COLUMNS else ""
    return f"SELECT * FROM read_parquet([{', '.join(paths)}], hive_partitioning = false{schema})"


def _schema_option(table: str) -> str:
    """Read a column that a file lacks as null. `union_by_name` would open every file to do it."""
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
    """Quote a string, because a view, a type or a macro cannot take parameters."""
    return "'" + text.replace("'", "''") + "'"
