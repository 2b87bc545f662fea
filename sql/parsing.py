"""The tables and functions that SQL text refers to, according to DuckDB's own parser."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SERIALIZE = "SELECT json_serialize_sql($1, skip_null := true, skip_empty := true)"
_DEFAULT_SCHEMA = (".", "main.")
# Tables and functions with these prefixes list the catalog, or run a query that is given as text.
_INDIRECT = ("information_schema.", "pg_", "duckdb_", "pragma_", "sqlite_", "query", "json_execute")


@dataclass(frozen=True)
class SqlReferences:
    """Names are in lower case, because DuckDB ignores case even within quotes."""

    tables: list[tuple[str, int]]  # Such as "stored.clips", and its byte offset in the text.
    functions: set[str]


@lru_cache(maxsize=512)
def references(text: str) -> SqlReferences | None:
    """What the statements in `text` refer to, or None if their syntax tree does not tell.

    DuckDB serialises only SELECT, DESCRIBE and SUMMARIZE. So the result is None for COPY, EXPLAIN
    and the like, for a syntax error, for a query that can reach tables that it does not name, and
    for one that names the catalog `memory`.
    """
    with _parser().cursor() as cursor:
        [(serialized,)] = cursor.execute(_SERIALIZE, [text]).fetchall()
    try:
        nodes = list(_walk(json.loads(serialized), frozenset()))
    except RecursionError:  # DuckDB allows deeper expressions than Python does.
        return None
    found = SqlReferences([], set())
    for node, ctes in nodes:
        match node:
            case {"error": True}:
                return None
            case {"type": "BASE_TABLE"} if "memory" in _qualifiers(node):
                return None
            case {"type": "BASE_TABLE", "table_name": name}:
                if (qualified := f"{node.get('schema_name', '')}.{name}".lower()) not in ctes:
                    table = name.lower() if qualified.startswith(_DEFAULT_SCHEMA) else qualified
                    found.tables.append((table, node.get("query_location", 0)))
            case {"type": "FUNCTION", "function_name": name}:
                found.functions.add(name.lower())
            case {"type": "SHOW_REF"} if "query" not in node:  # SHOW TABLES
                return None
    named = [*(table for table, _ in found.tables), *found.functions]
    return None if any(name.startswith(_INDIRECT) for name in named) else found


def _qualifiers(table: dict[str, Any]) -> list[str]:
    return [table.get(key, "").lower() for key in ("catalog_name", "schema_name")]


@cache
def _parser() -> "DuckDBPyConnection":
    import duckdb  # Imported late, because `--help` imports this package.

    return duckdb.connect(config={"threads": 1})


def _walk(tree: Any, ctes: frozenset[str]) -> Iterator[tuple[dict[str, Any], frozenset[str]]]:
    """Each node of a syntax tree, with the CTEs in scope there, which shadow views."""
    if isinstance(tree, dict):
        for cte in tree.get("cte_map", {}).get("map", ()):
            yield from _walk(cte["value"], ctes)
            ctes |= {f".{cte['key'].lower()}"}
        yield tree, ctes
        tree = [child for key, child in tree.items() if key != "cte_map"]
    for child in tree:
        if isinstance(child, dict | list):
            yield from _walk(child, ctes)
