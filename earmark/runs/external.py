"""External runs: another model's scores on test clips, imported from a file, with no weights."""

import logging
import math
import re
from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256
from itertools import compress
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from earmark.datasets import catalog as datasets
from earmark.datasets.catalog import warn_of_dropped_labels
from earmark.datasets.csv_cells import BadRow, Cells, required_cell
from earmark.datasets.csv_io import Columns, iter_table
from earmark.errors import InputError, did_you_mean
from earmark.progress import pluralise
from earmark.runs import catalog, selection
from earmark.runs.catalog import EXTERNAL
from earmark.runs.evaluation import result_tables
from earmark.runs.evaluation_plan import Exclusions, evaluation_id
from earmark.workspace import WorkspaceDir, clock, versions
from earmark.workspace.keys import canonical_json, key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import SCHEMAS
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.store import Part
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_RECIPE = canonical_json({"made_by": "evaluate --scores"})
_COLUMNS = Columns(
    ["clip_id", "label", "score"],
    aliases={"id": "clip_id", "class": "label", "logit": "score", "probability": "score"},
)
_NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")

ExternalScores = Mapping[str, Mapping[str, float]]
"""Scores, by clip id and label key."""


def import_scores(
    workspace: WorkspaceDir, name: str, dataset: Version, path: Path, replace: bool
) -> Version:
    """Commit a file's scores as a run's evaluation. The same scores again change nothing."""
    _check_name_available(workspace, name, replace)
    all_clips = datasets.load_clips(workspace, dataset)
    clips = clips_to_score(dataset, all_clips)
    if not (labels := selection.unique_labels(clips)):
        raise InputError(f"No test clip of {dataset} has a label.")
    by_clip = _read_file(path, dataset, {clip.clip_id for clip in all_clips})
    scores = _score_matrix(path, by_clip, [clip.clip_id for clip in clips], labels)
    if unused := sum(map(len, by_clip.values())) - scores.size:
        others = "score[s] [is|are] for other clips or labels than the test's, and [is|are] unused."
        log.info(pluralise(unused, others))

    tested = [(_identity(clip), clip.labels) for clip in clips]
    key = key_of(tested, sha256(scores.tobytes()).hexdigest())
    busy = f'Another earmark is making "{name}". Wait for it, or choose another name.'
    with workspace.lock(f"run {name}", if_busy=busy):
        _check_name_available(workspace, name, replace)
        same = _matching_version(workspace, name, dataset, by_clip)
        run = same or _commit_run(workspace, name, key)
        if not workspace.store.has(part_id := evaluation_id(run, dataset), key):
            not_ready = sum(clip.split == "test" for clip in all_clips) - len(clips)
            tables = result_tables(clips, labels, scores, Exclusions(0, 0, not_ready))
            workspace.store.commit(part_id, tables, run.columns | dataset.columns, key=key)
        if not same:
            warn_of_dropped_labels(workspace, run, catalog.labels_of)
    return run


def clips_to_score(dataset: Version, clips: Sequence[ResolvedClip]) -> list[ResolvedClip]:
    """The test clips that have audio, as for any run. If none was ever fetched, all of them."""
    usable = [c for c in selection.in_split(dataset, clips, "test") if c.status != "unusable"]
    with_audio = [clip for clip in usable if clip.status == "ready" or clip.local_path]
    return with_audio or usable or selection.ready_in_split(dataset, clips, "test")


def load_scores(
    workspace: WorkspaceDir, run: Version, dataset: Version, clips: Sequence[ResolvedClip]
) -> ExternalScores:
    """The run's scores for these clips, from an evaluation on any dataset that had them all."""
    n_missing = len(clips)
    for tested, part in sorted(evaluations(workspace, run).items(), key=lambda e: e[0] != dataset):
        by_clip = _read_stored(workspace, part)
        scored = {
            _identity(c) for c in datasets.load_clips(workspace, tested) if c.clip_id in by_clip
        }
        if not (n_missing := min(n_missing, sum(_identity(clip) not in scored for clip in clips))):
            return by_clip
    total = pluralise(len(clips), "test clip[s]")
    raise InputError(
        f"{run} has no scores for {n_missing} of the {total} of {dataset}. "
        "Give them with `earmark evaluate NAME DS --scores FILE`."
    )


def _check_name_available(workspace: WorkspaceDir, name: str, replace: bool) -> None:
    versions.check_name("run", name)
    latest = max(versions.history(workspace, "run", name), default=None)
    if latest and not (replace or catalog.is_external(workspace, latest)):
        raise InputError(f'"{name}" is a trained run. Choose another name, or add --replace.')


def _matching_version(
    workspace: WorkspaceDir, name: str, dataset: Version, by_clip: ExternalScores
) -> Version | None:
    """The run's latest version, unless it scored one of this dataset's clips differently."""
    latest = max(versions.history(workspace, "run", name), default=None)
    if not (latest and catalog.is_external(workspace, latest)):
        return None
    agrees = all(
        by_clip.get(clip_id, {}).get(label, score) == score
        for tested, part in evaluations(workspace, latest).items()
        if tested.name == dataset.name
        for clip_id, row in _read_stored(workspace, part).items()
        for label, score in row.items()
    )
    return latest if agrees else None


def _commit_run(workspace: WorkspaceDir, name: str, key: str) -> Version:
    """Nothing is known of its training, so those columns are null."""
    run = versions.next_version(workspace, "run", name)
    known = {"model": EXTERNAL, "recipe": _RECIPE, "simulated": False, "created_at": clock.now()}
    row = pa.Table.from_pylist([run.columns | known], SCHEMAS["runs"])
    workspace.store.commit(run.part_id, {"runs": row}, key=key, recipe=_RECIPE)
    return run


def evaluations(workspace: WorkspaceDir, run: Version) -> dict[Version, Part]:
    """The run's stored evaluations by dataset, the newest first."""
    prefix, parts = f"evaluation/{run}/", {}
    for part_id, part in reversed(workspace.store.parts(prefix).items()):
        name, _, number = part_id.removeprefix(prefix).rpartition("@")
        parts[Version("dataset", name, int(number))] = part
    return parts


def _read_stored(workspace: WorkspaceDir, evaluation: Part) -> ExternalScores:
    table = workspace.store.read(evaluation, "scores")
    keys = {label: label_key(label) for label in table["label"].unique().to_pylist()}
    by_clip: dict[str, dict[str, float]] = {}
    columns = (table[name].to_pylist() for name in ("clip_id", "label", "score"))
    for clip_id, label, score in zip(*columns, strict=True):
        by_clip.setdefault(clip_id, {})[keys[label]] = score
    return by_clip


def _identity(clip: ResolvedClip) -> tuple[str, str, float]:
    """Omits the clip's end, which can move when its audio is first decoded."""
    return clip.clip_id, clip.item_id, clip.start_s


def _read_file(path: Path, dataset: Version, clip_ids: Collection[str]) -> ExternalScores:
    """Parse a CSV file of `clip_id, label, score`."""
    parsed: dict[str, dict[str, float]] = {}
    keys: dict[str, str] = {}  # A file of millions of rows has a few hundred labels.

    def add_row(cells: Cells) -> None:
        clip_id, label = required_cell(cells, "clip_id"), required_cell(cells, "label")
        score = _parse_score(cells)
        if clip_id not in clip_ids:
            raise BadRow(f'{dataset} has no clip "{clip_id}"')
        if label not in keys:
            keys[label] = label_key(label)
        if (earlier := parsed.setdefault(clip_id, {}).setdefault(keys[label], score)) != score:
            raise BadRow(f'"{clip_id}" already has the score {earlier} for "{label}", not {score}')

    for _ in iter_table(path, _COLUMNS, add_row):
        pass
    return parsed


def _score_matrix(
    path: Path, parsed: ExternalScores, clip_ids: Sequence[str], labels: Sequence[str]
) -> NDArray[np.float64]:
    """(clips, labels). A missing score is an error, or a model could skip its hard cases."""
    keys = list(map(label_key, labels))
    rows = (parsed.get(clip_id, {}) for clip_id in clip_ids)
    scores = np.array([[row.get(key, math.nan) for key in keys] for row in rows])
    if not (is_missing := np.isnan(scores)).any():
        return scores
    rule = "Every test clip needs a score for every label of the test clips."
    if absent := [clip_id for clip_id in clip_ids if clip_id not in parsed]:
        share = f"{len(absent)} of the {pluralise(len(clip_ids), 'test clip[s]')}"
        raise InputError(f'{path} has no rows for {share}, such as "{absent[0]}". {rule}')
    if unscored := list(compress(labels, is_missing.all(axis=0))):
        extra = {key for row in parsed.values() for key in row} - set(keys)
        more = f", nor for {len(unscored) - 1} more" * (len(unscored) > 1)
        hint = did_you_mean(label_key(unscored[0]), extra).replace("Did you mean", "Is it")
        raise InputError(f'{path} has no rows for the label "{unscored[0]}"{more}.{hint} {rule}')
    row, column = np.argwhere(is_missing)[0]
    first = f'that of "{clip_ids[row]}" for "{labels[column]}"'
    raise InputError(
        f"{path} lacks {is_missing.sum()} of {is_missing.size} scores, such as {first}. {rule}"
    )


def _parse_score(cells: Cells) -> float:
    text = required_cell(cells, "score").replace("−", "-")
    if not (_NUMBER.fullmatch(text) and math.isfinite(score := float(text.replace(",", ".")))):
        raise BadRow(f"score ({text}) is not a finite number")
    return score
