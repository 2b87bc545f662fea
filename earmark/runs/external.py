"""Runs that are someone else's model: they have scores on test clips, and no weights."""

import logging
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import pyarrow as pa

from earmark.datasets import catalog as datasets
from earmark.datasets.catalog import SettledClip
from earmark.datasets.dropped_labels import warn_of_dropped_labels
from earmark.datasets.labels import label_key
from earmark.errors import InputError
from earmark.progress import counted
from earmark.runs import catalog, score_file, selection
from earmark.runs.catalog import EXTERNAL
from earmark.runs.exam import Omitted, evaluation_id
from earmark.runs.score_file import Given
from earmark.workspace import Workspace, clock, versions
from earmark.workspace.keys import canonical, key_of
from earmark.workspace.store import Part
from earmark.workspace.tables import SCHEMAS
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)

_RECIPE = canonical({"made_by": "evaluate --scores"})


def add(workspace: Workspace, name: str, dataset: Version, path: Path, replace: bool) -> Version:
    """Commit a file's scores as a run's evaluation. The same scores again change nothing."""
    from earmark.runs.evaluation import tables_of  # Loads scikit-learn.

    _claim(workspace, name, replace)
    listed = datasets.settled_clips(workspace, dataset)
    clips = testable(dataset, listed)
    if not (labels := selection.labels_on(clips)):
        raise InputError(f"No test clip of {dataset} has a label.")
    given = score_file.read(path, dataset, {clip.clip_id for clip in listed})
    scores = score_file.whole(path, given, [clip.clip_id for clip in clips], labels)
    if unused := sum(map(len, given.values())) - scores.size:
        others = "score[s] [is|are] for other clips or labels than the test's, and [is|are] unused."
        log.info(counted(unused, others))

    tested = [(_identity(clip), clip.labels) for clip in clips]
    key = key_of(tested, sha256(scores.tobytes()).hexdigest())
    busy = f'Another earmark is making "{name}". Wait for it, or choose another name.'
    with workspace.lock(f"run {name}", if_busy=busy):
        _claim(workspace, name, replace)
        same = _same_model(workspace, name, dataset, given)
        run = same or _commit_run(workspace, name, key)
        if not workspace.store.has(part_id := evaluation_id(run, dataset), key):
            not_ready = sum(clip.split == "test" for clip in listed) - len(clips)
            tables = tables_of(clips, labels, scores, Omitted(0, 0, not_ready))
            workspace.store.commit(part_id, tables, run.columns | dataset.columns, key=key)
        if not same:
            warn_of_dropped_labels(workspace, run, catalog.labels_of)
    return run


def testable(dataset: Version, clips: Sequence[SettledClip]) -> list[SettledClip]:
    """The test clips whose audio is here, as for any run. Of a list never fetched, all of them."""
    usable = [c for c in selection.listed(dataset, clips, "test") if c.status != "unusable"]
    here = [clip for clip in usable if clip.status == "ready" or clip.local_path]
    return here or usable or selection.usable(dataset, clips, "test")


def scores_on(
    workspace: Workspace, run: Version, dataset: Version, clips: Sequence[SettledClip]
) -> Given:
    """The run's scores for these clips, from any dataset's version that had them all."""
    lacking = len(clips)
    for tested, part in sorted(evaluations(workspace, run).items(), key=lambda e: e[0] != dataset):
        given = _given(workspace, part)
        had = {
            _identity(c) for c in datasets.settled_clips(workspace, tested) if c.clip_id in given
        }
        if not (lacking := min(lacking, sum(_identity(clip) not in had for clip in clips))):
            return given
    every = counted(len(clips), "test clip[s]")
    raise InputError(
        f"{run} has no scores for {lacking} of the {every} of {dataset}. "
        "Give them with `earmark evaluate NAME DS --scores FILE`."
    )


def _claim(workspace: Workspace, name: str, replace: bool) -> None:
    versions.check_name("run", name)
    latest = max(versions.history(workspace, "run", name), default=None)
    if latest and not (replace or catalog.is_external(workspace, latest)):
        raise InputError(f'"{name}" is a trained run. Choose another name, or add --replace.')


def _same_model(workspace: Workspace, name: str, dataset: Version, given: Given) -> Version | None:
    """The latest version, unless it gave one of this dataset's clips another score."""
    latest = max(versions.history(workspace, "run", name), default=None)
    if not (latest and catalog.is_external(workspace, latest)):
        return None
    agrees = all(
        given.get(clip_id, {}).get(label, score) == score
        for tested, part in evaluations(workspace, latest).items()
        if tested.name == dataset.name
        for clip_id, row in _given(workspace, part).items()
        for label, score in row.items()
    )
    return latest if agrees else None


def _commit_run(workspace: Workspace, name: str, key: str) -> Version:
    """Nothing is known of its training, so those columns are null."""
    run = versions.next_version(workspace, "run", name)
    known = {"model": EXTERNAL, "recipe": _RECIPE, "simulated": False, "created_at": clock.now()}
    row = pa.Table.from_pylist([run.columns | known], SCHEMAS["runs"])
    workspace.store.commit(run.part_id, {"runs": row}, key=key, recipe=_RECIPE)
    return run


def evaluations(workspace: Workspace, run: Version) -> dict[Version, Part]:
    """By the dataset that each was on, the last made first."""
    prefix, found = f"evaluation/{run}/", {}
    for part_id, part in reversed(workspace.store.parts(prefix).items()):
        name, _, number = part_id.removeprefix(prefix).rpartition("@")
        found[Version("dataset", name, int(number))] = part
    return found


def _given(workspace: Workspace, evaluation: Part) -> Given:
    table = workspace.store.read(evaluation, "scores")
    keys = {label: label_key(label) for label in table["label"].unique().to_pylist()}
    given: dict[str, dict[str, float]] = {}
    columns = (table[name].to_pylist() for name in ("clip_id", "label", "score"))
    for clip_id, label, score in zip(*columns, strict=True):
        given.setdefault(clip_id, {})[keys[label]] = score
    return given


def _identity(clip: SettledClip) -> tuple[str, str, float]:
    """Without its end, which moves when its audio is first decoded."""
    return clip.clip_id, clip.item_id, clip.start_s
