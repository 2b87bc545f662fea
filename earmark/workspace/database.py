"""An in-memory DuckDB with views over the Parquet files that the manifest lists.

It holds no data, so a query never blocks a crawl. Each query gets a new catalog, with only the
views that DuckDB's parser finds in it. DuckDB is imported late: `detect` on files needs none.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa

from earmark import sql
from earmark.errors import InputError
from earmark.nn.cores import thread_limit
from earmark.sql import empty, parsing
from earmark.workspace import definitions, query_errors
from earmark.workspace.definitions import PYTHON_LABEL_KEY, Definitions
from earmark.workspace.directory import WorkspaceDir
from earmark.workspace.label_keys import label_key
from earmark.workspace.store import Snapshot, Store

if TYPE_CHECKING:
    import duckdb

QueryRunner = Callable[[str], pa.Table]
"""Runs the query of `sql/queries` with this name."""

COMMON_VIEWS = ("datasets", "runs", "downloads", "recordings")
"""Most queries read these, so a session of several does well to materialise them."""

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "temp_directory": "",
    "python_enable_replacements": False,
}


class Session:
    """Runs SELECTs on one snapshot. Each view is created when the first of them needs it."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        snapshot: Definitions,
        materialised: Collection[str] = (),
    ) -> None:
        self.connection, self._definitions, self._materialised = connection, snapshot, materialised
        self._empty = empty.selects(snapshot.snapshot.tables())
        self._executed: set[str] = set()
        self._tables: dict[str, str] = {}

    def table(self, select: str, **parameters: object) -> pa.Table:
        select = _without_rows(select) if select in self._empty else select
        return self.prepare(select).sql(select, params=parameters).to_arrow_table()

    def rows(self, select: str, **parameters: object) -> list[dict[str, Any]]:
        if select in self._empty:
            return []
        result = self.prepare(select).execute(select, parameters)  # `sql` would bind it twice.
        names = [name for name, *_ in result.description]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]

    def prepare(self, text: str | None) -> duckdb.DuckDBPyConnection:
        """Create the views that the statements in `text` need, or all of them."""
        # SQL that may read the catalog itself gets every view as it is written.
        known_empty = self._empty if text and parsing.references(text) else frozenset()
        needed = sql.dependencies(text, known_empty)
        views = {
            name: _without_rows(select) if select in known_empty else self._stored(name, select)
            for name, select in needed.views.items()
        }
        self._create(replace(needed, views=views))
        return self.connection

    def _stored(self, name: str, select: str) -> str:
        """A view's SELECT or, if it is to be materialised, one on a table of its rows."""
        if name in self._materialised and name not in self._tables:
            table = f'stored."rows of {name}"'
            self.prepare(select).execute(f"CREATE TABLE {table} AS\n{select}")
            self._tables[name] = f"FROM {table}"
        return self._tables.get(name, select)

    def _create(self, needed: sql.Dependencies) -> None:
        for statement in self._definitions.statements(needed, portable=False):
            if statement not in self._executed:
                self.connection.execute(statement)
                self._executed.add(statement)


def query(workspace: WorkspaceDir, select: str, **parameters: object) -> pa.Table:
    """Run one of earmark's own SELECTs."""
    with session(workspace, parameters) as opened:
        return opened.table(select, **parameters)


def rows(workspace: WorkspaceDir, select: str, **parameters: object) -> list[dict[str, Any]]:
    with session(workspace, parameters) as opened:
        return opened.rows(select, **parameters)


@contextmanager
def query_runner(workspace: WorkspaceDir) -> Iterator[QueryRunner]:
    """Run several named queries on one snapshot."""
    with session(workspace, materialised=COMMON_VIEWS) as opened:
        yield lambda name: opened.table(sql.query(name))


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
    with session(workspace) as opened:
        return {name: _columns(opened, f"FROM {name}") for name in names}


@contextmanager
def connect(
    workspace: WorkspaceDir, text: str | None = None, parameters: Mapping[str, object] | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection with the views that the statements in `text` need, or with all of them."""
    only_selects = bool(text and parsing.references(text))
    with session(workspace, parameters, isolated=not only_selects) as opened:
        yield opened.prepare(text)


@contextmanager
def session(
    workspace: WorkspaceDir,
    parameters: Mapping[str, object] | None = None,
    *,
    materialised: Collection[str] = (),
    isolated: bool = False,
) -> Iterator[Session]:
    """Open a session on the last commit.

    The versions that `parameters` name are included in the `recent` schemas. The views named in
    `materialised` are computed once. An `isolated` session has a DuckDB of its own, for SQL that
    may change settings or list catalogs.
    """
    import duckdb

    with (
        definitions.current(workspace, parameters) as snapshot,
        _new_instance() if isolated else _scratch_catalog() as connection,
        _as_keyboard_interrupt(connection),
    ):
        try:
            connection.execute("SET enable_progress_bar = false")
            yield Session(connection, snapshot, materialised)
        except duckdb.Error as error:
            if "executing the UDF: KeyboardInterrupt" in str(error):  # Ctrl-C within `label_key`.
                raise KeyboardInterrupt from None
            bad_sql = duckdb.ParserException | duckdb.CatalogException | duckdb.BinderException
            if not isinstance(error, bad_sql):
                workspace.store.check_files()  # A damaged file gets a clearer error.
            raise


def _columns(opened: Session, select: str) -> dict[str, str]:
    relation = opened.prepare(select).sql(select)
    return dict(zip(relation.columns, map(str, relation.types), strict=True))


@cache
def _without_rows(select: str) -> str:
    """A SELECT with the same columns and no rows. Columns are the same in every workspace."""
    with _scratch_catalog() as connection:
        blank = Session(connection, Definitions(Store(Path()), Snapshot({}, {}, {})))
        return definitions.select_nothing(_columns(blank, select))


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


def _new_instance() -> duckdb.DuckDBPyConnection:
    import duckdb

    threads = {"threads": limit} if (limit := thread_limit()) else {}
    connection = duckdb.connect(config=_CONFIG | threads)
    connection.create_function(PYTHON_LABEL_KEY, label_key, ["VARCHAR"], "VARCHAR")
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
