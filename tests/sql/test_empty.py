"""The SELECTs that are skipped while a stored table is empty."""

from datetime import date, datetime

import pyarrow as pa
import pytest

from earmark import sql
from earmark.sql import empty
from earmark.workspace import database
from earmark.workspace.schemas import SCHEMAS

VALUES = {"string": "a", "bool": True, "binary": b"", "date32[day]": date(2026, 1, 1)}
COLUMNS = {"split": "test", "outcome": "ok", "start_s": 0, "reason": None, "channel": None}


def value(arrow):
    if pa.types.is_list(arrow):
        return [value(arrow.value_type)]
    is_time = pa.types.is_timestamp(arrow)
    return datetime.fromisoformat("2026-01-01") if is_time else VALUES.get(str(arrow), 1)


def one_row(table):
    """All tables have the same values, so that every join finds a match."""
    row = {field.name: COLUMNS.get(field.name, value(field.type)) for field in SCHEMAS[table]}
    return pa.Table.from_pylist([row], SCHEMAS[table])


@pytest.mark.slow
@pytest.mark.parametrize("absent", empty.NO_ROWS_WITHOUT)
def test_a_skipped_select_would_give_the_same_columns_and_no_rows(workspace, absent):
    workspace.create()
    workspace.store.commit("all", {table: one_row(table) for table in SCHEMAS if table != absent})
    with database.session(workspace) as session:
        for select in empty.selects_without(absent):
            as_written = session.prepare(select).sql(select).to_arrow_table()
            assert as_written.equals(session.table(select)), sql.summary(select)
            assert not len(as_written)


def test_only_what_needs_an_absent_table_is_skipped():
    assert empty.NO_ROWS_WITHOUT.keys() < SCHEMAS.keys()
    assert not empty.selects(SCHEMAS)
    skipped = empty.selects(SCHEMAS.keys() - {"votes"})
    views = sql.dependencies("FROM metrics", skipped).views
    assert "judged_clips" in views
    assert "blind_verdicts" not in views
