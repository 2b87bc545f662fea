"""Clips as an Arrow table. Millions of them would not fit in memory as objects."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import SCHEMAS, Rows
from earmark.workspace.schemas.datasets import SPLITS, Clip

_SCHEMA = pa.schema(SCHEMAS["clips"].field(field.name) for field in fields(Clip))


def from_rows(clips: Rows) -> pa.Table:
    if isinstance(clips, pa.Table):
        return clips.select(_SCHEMA.names)
    return pa.table({n: [getattr(clip, n) for clip in clips] for n in _SCHEMA.names}, _SCHEMA)


def from_columns(count: int, **columns: object) -> pa.Table:
    """A table of `count` clips. A scalar is broadcast, and other columns take `Clip`'s default."""

    def broadcast(value: object, kind: pa.DataType) -> object:
        is_column = isinstance(value, list | pa.Array | pa.ChunkedArray)
        return value if is_column else pa.repeat(pa.scalar(value, kind), count)

    given = {field.name: field.default for field in fields(Clip)} | columns
    return pa.table({f.name: broadcast(given[f.name], f.type) for f in _SCHEMA}, _SCHEMA)


def with_columns(clips: pa.Table, **columns: object) -> pa.Table:
    return from_columns(len(clips), **{name: clips[name] for name in _SCHEMA.names} | columns)


def label_sets(clips: pa.Table) -> tuple[list[tuple[str, ...]], NDArray[np.int32]]:
    """The distinct label sets in order of appearance, and each clip's index into them."""
    encoded = pc.binary_join(clips["labels"], "\0").combine_chunks().dictionary_encode()
    sets = [tuple(filter(None, joined.split("\0"))) for joined in encoded.dictionary.to_pylist()]
    return sets, encoded.indices.to_numpy()


def labels(clips: pa.Table) -> list[tuple[str, ...]]:
    """Each clip's labels. Equal tuples are one object, to save memory."""
    sets, indices = label_sets(clips)
    return list(map(sets.__getitem__, indices.tolist()))


def has_any_label(clips: pa.Table, wanted: Iterable[str]) -> NDArray[np.bool_]:
    """Whether each clip has one of these labels, in any spelling."""
    keys, (sets, indices) = set(map(label_key, wanted)), label_sets(clips)
    return np.array([not keys.isdisjoint(map(label_key, each)) for each in sets], bool)[indices]


def splits(clips: pa.Table) -> list[Any]:
    """The split column as a list whose strings are shared between clips, to save memory."""
    codes = pc.index_in(clips["split"], pa.array(SPLITS)).fill_null(len(SPLITS))
    return list(map((*SPLITS, None).__getitem__, codes.to_pylist()))


def distinct(column: pa.ChunkedArray) -> list[str]:
    values: list[str] = column.drop_null().unique().to_pylist()
    return values


def is_in(column: pa.ChunkedArray, values: list[str]) -> pa.ChunkedArray:
    return pc.is_in(column, pa.array(values, pa.string()))


def duplicates(column: pa.ChunkedArray) -> list[str]:
    """The values that a sorted column holds more than once."""
    return distinct(column[1:].filter(pc.equal(column[1:], column[:-1])))
