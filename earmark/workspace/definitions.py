"""The SQL statements that define the stored tables and the views, on one snapshot."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from earmark import sql
from earmark.workspace import versions
from earmark.workspace.directory import WorkspaceDir
from earmark.workspace.schemas import SCHEMAS, TABLES_WITH_NEW_COLUMNS
from earmark.workspace.store import Snapshot, Store

PYTHON_LABEL_KEY = "earmark_label_key"
_SCHEMA_NAMES = ("stored", "stored_recent", "recent")
# NUL ends an SQL string, and `sql --views` must not print an escape sequence to a terminal.
_UNQUOTABLE = re.compile("[\0\x1b]")


@dataclass(frozen=True)
class Definitions:
    store: Store
    snapshot: Snapshot
    live_attempts: Sequence[str] = ()
    parameters: Mapping[str, object] = field(default_factory=dict)
    """The versions that these name are included in the `recent` schemas."""
    _scans: dict[str, str] = field(default_factory=dict)

    def statements(self, needed: sql.Dependencies, *, portable: bool) -> list[str]:
        """Portable statements work in any DuckDB client, the others only in `database`."""
        # Deferred binding makes a view ten times quicker to create.
        options = "" if portable else " WITH (DEFER_BINDING)"
        selects = dict(self._table_scans(needed)) | needed.views
        uses_label_key = needed.calls("label_key")
        return [
            "SET TimeZone = 'UTC'",  # So that `now()` is comparable with stored timestamps.
            *(f"CREATE SCHEMA IF NOT EXISTS {schema}" for schema in _SCHEMA_NAMES),
            *(_label_key_macros(self.store, self.snapshot, portable) if uses_label_key else ()),
            *needed.table_macros(),
            *(f"CREATE OR REPLACE VIEW {n}{options} AS\n{s}" for n, s in selects.items()),
        ]

    def _table_scans(self, needed: sql.Dependencies) -> Iterator[tuple[str, str]]:
        """The SELECT behind each `stored.TABLE` and `stored_recent.TABLE` that is needed."""
        if needed.reads(name := "stored.live_attempts"):
            attempts = ", ".join(map(_literal, self.live_attempts))
            yield name, f"SELECT unnest([{attempts}]::VARCHAR[]) AS attempt"
        for table in SCHEMAS:
            if needed.reads(name := f"stored.{table}"):
                yield name, self._cached_scan(name, table, without=())
        for table in sql.VERSIONED:
            if needed.reads(name := f"stored_recent.{table}"):
                yield name, self._cached_scan(name, table, without=self._outdated_parts)

    def _cached_scan(self, name: str, table: str, without: Container[str]) -> str:
        if name not in self._scans:
            files = self.snapshot.files_to_read(table, without)
            self._scans[name] = _scan(self.store, table, files)
        return self._scans[name]

    @cached_property
    def _outdated_parts(self) -> set[str]:
        return versions.outdated_parts(self.store, self.snapshot.parts, self.parameters)


@contextmanager
def current(
    workspace: WorkspaceDir, parameters: Mapping[str, object] | None = None
) -> Iterator[Definitions]:
    """The definitions as of the last commit. Their files stay on disk until the block ends."""
    # Read before and after the snapshot, so that a job that starts or ends meanwhile is live.
    live = workspace.live_attempts()
    with workspace.store.snapshot() as snapshot:
        live |= workspace.live_attempts()
        yield Definitions(workspace.store, snapshot, sorted(live), parameters or {})


def select_nothing(columns: Mapping[str, str]) -> str:
    """A SELECT of no rows, with these columns and types."""
    nulls = (f'NULL::{sql_type} AS "{name}"' for name, sql_type in columns.items())
    return f"SELECT {', '.join(nulls)} LIMIT 0"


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
        else f"CREATE MACRO stored.unknown_label_key(label) AS {PYTHON_LABEL_KEY}(label)",
        macros["label_key"],
    ]


def _scan(store: Store, table: str, files: Sequence[str]) -> str:
    if not files:
        return select_nothing({field.name: _sql_type(field.type) for field in SCHEMAS[table]})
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
