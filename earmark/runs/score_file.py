"""A file of `clip_id, label, score`, from any model."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.datasets.labels import label_key
from earmark.datasets.lists import BadRow, Cells, Columns, each_row, filled
from earmark.errors import InputError, did_you_mean
from earmark.progress import counted
from earmark.workspace.versions import Version

_COLUMNS = Columns(
    ["clip_id", "label", "score"],
    aliases={"id": "clip_id", "class": "label", "logit": "score", "probability": "score"},
)
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")

Given = Mapping[str, Mapping[str, float]]
"""Scores, by clip id and by the key of the label."""


def read(path: Path, dataset: Version, clip_ids: Collection[str]) -> Given:
    given: dict[str, dict[str, float]] = {}
    keys: dict[str, str] = {}  # A file of millions of rows has a few hundred labels.

    def note(cells: Cells) -> None:
        clip_id, label, score = filled(cells, "clip_id"), filled(cells, "label"), _score(cells)
        if clip_id not in clip_ids:
            raise BadRow(f'{dataset} has no clip "{clip_id}"')
        if label not in keys:
            keys[label] = label_key(label)
        if (before := given.setdefault(clip_id, {}).setdefault(keys[label], score)) != score:
            raise BadRow(f'"{clip_id}" already has the score {before} for "{label}", not {score}')

    for _ in each_row(path, _COLUMNS, note):
        pass
    return given


def whole(
    path: Path, given: Given, clip_ids: Sequence[str], labels: Sequence[str]
) -> NDArray[np.float64]:
    """(clips, labels). A gap is an error: a model must not choose what it is tested on."""
    keys = list(map(label_key, labels))
    rows = (given.get(clip_id, {}) for clip_id in clip_ids)
    scores = np.array([[row.get(key, math.nan) for key in keys] for row in rows])
    if not (gaps := np.isnan(scores)).any():
        return scores
    rule = "Every test clip needs a score for every label of the test clips."
    if absent := [clip_id for clip_id in clip_ids if clip_id not in given]:
        some = f"{len(absent)} of the {counted(len(clip_ids), 'test clip[s]')}"
        raise InputError(f'{path} has no rows for {some}, such as "{absent[0]}". {rule}')
    if unscored := list(compress(labels, gaps.all(axis=0))):
        others = {key for row in given.values() for key in row} - set(keys)
        more = f", nor for {len(unscored) - 1} more" * (len(unscored) > 1)
        hint = did_you_mean(label_key(unscored[0]), others).replace("Did you mean", "Is it")
        raise InputError(f'{path} has no rows for the label "{unscored[0]}"{more}.{hint} {rule}')
    row, column = np.argwhere(gaps)[0]
    first = f'that of "{clip_ids[row]}" for "{labels[column]}"'
    raise InputError(f"{path} lacks {gaps.sum()} of {gaps.size} scores, such as {first}. {rule}")


def _score(cells: Cells) -> float:
    text = filled(cells, "score").replace("−", "-")
    if not (_NUMBER.fullmatch(text) and math.isfinite(score := float(text.replace(",", ".")))):
        raise BadRow(f"score ({text}) is not a finite number")
    return score
