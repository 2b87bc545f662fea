"""The tables and functions that a query names, according to DuckDB's own parser."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SERIALIZE = "SELECT json_serialize_sql($1, skip_null := true, skip_empty := true)"
_DEFAULT_SCHEMA = (".", "main.", "memory.")
# These tables and functions list the catalog, or run a query that is given as text.
_INDIRECT = ("information_schema.", "pg_", "duckdb_", "pragma_", "sqlite_", "query", "json_execute")


@dataclass(frozen=True)
class Names:
    """In lower case, because DuckDB ignores case even within quotes."""

    tables: list[tuple[str, int]]  # Such as "stored.clips", and the byte at which it starts.
    functions: set[str]


@lru_cache(maxsize=512)
def names(text: str) -> Names | None:
    """None for a query that may reach what it does not name, or that is not only SELECTs."""
    with _parser().cursor() as cursor:
        [(serialized,)] = cursor.execute(_SERIALIZE, [text]).fetchall()
    try:
        nodes = list(_nodes(json.loads(serialized), frozenset()))
    except RecursionError:  # DuckDB allows deeper expressions than Python does.
        return None
    found = Names([], set())
    for node, ctes in nodes:
        match node:
            case {"error": True}:
                return None
            case {"type": "BASE_TABLE", "table_name": name}:
                if (table := f"{node.get('schema_name', '')}.{name}".lower()) not in ctes:
                    plain = name.lower() if table.startswith(_DEFAULT_SCHEMA) else table
                    found.tables.append((plain, node.get("query_location", 0)))
            case {"type": "FUNCTION", "function_name": name}:
                found.functions.add(name.lower())
            case {"type": "SHOW_REF"} if "query" not in node:
                return None
    named = [*(table for table, _ in found.tables), *found.functions]
    return None if any(name.startswith(_INDIRECT) for name in named) else found


@cache
def _parser() -> "DuckDBPyConnection":
    import duckdb  # `--help` imports this package.

    return duckdb.connect(config={"threads": 1})


def _nodes(tree: Any, ctes: frozenset[str]) -> Iterator[tuple[dict[str, Any], frozenset[str]]]:
    """Each node, with the common table expressions that hide a view's name there."""
    if isinstance(tree, dict):
        for cte in tree.get("cte_map", {}).get("map", ()):
            yield from _nodes(cte["value"], ctes)
            ctes |= {f".{cte['key'].lower()}"}
        yield tree, ctes
        tree = [child for key, child in tree.items() if key != "cte_map"]
    for child in tree:
        if isinstance(child, dict | list):
            yield from _nodes(child, ctes)
