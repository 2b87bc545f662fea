"""Reading and committing versions of datasets."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from earmark import sql
from earmark.datasets import clip_table
from earmark.datasets.dropped_labels import warn_of_dropped_labels
from earmark.errors import InputError
from earmark.workspace import Workspace, clock, database, versions
from earmark.workspace.keys import canonical, key_of
from earmark.workspace.rows.datasets import Clip, Provenance, Split
from earmark.workspace.tables import Rows, from_arrow
from earmark.workspace.versions import Recipe, Version

_AUDIO_TABLES = ("fetches", "file_checks", "decodings")


@dataclass(frozen=True)
class Draft:
    """A dataset that has been asked for. Its recipe names the command under `made_by`."""

    name: str
    recipe: Recipe
    parent: Version | None = None
    folds: str | None = None
    inputs: str | None = None  # The key of whatever shapes it besides its parent.
    labelled_by_query: bool = False  # Though it has no crawl among its ancestors.

    def claim(self, workspace: Workspace, replace: bool) -> None:
        # Run twice, such a command would pad or corrupt its own result, and a nightly one for ever.
        if self.parent and self.name in _lineage(workspace, self.parent):
            raise InputError(
                f'"{self.name}" is what this dataset would be made from. Choose another name.'
            )
        versions.claim(workspace, "dataset", self.name, self.recipe, replace)

    def made(self, workspace: Workspace, clips: Rows = ()) -> Version | None:
        """The version that this draft has already become, if any.

        A derived dataset follows from its inputs, so its clips need not be known.
        """
        same_inputs = versions.latest_if_made_from(workspace, "dataset", self.name, self.key)
        if self.parent:
            return same_inputs
        stored = latest_like(workspace, self)
        is_same = stored is not None and stored.equals(clip_table.of(clips))
        return same_inputs if is_same else None

    @property
    def key(self) -> str:
        return key_of(
            self.recipe, self.parent, *filter(None, [self.inputs, self.labelled_by_query])
        )


@dataclass(frozen=True, slots=True)
class SettledClip:
    """A clip with its window settled and, once it is ready, the recording that holds it."""

    clip_id: str
    item_id: str
    source: str
    url: str | None
    local_path: str | None
    split: Split
    group_id: str
    labels: tuple[str, ...]
    status: str
    reason: str | None
    start_s: float
    end_s: float
    recording: str
    recording_path: str
    recording_s: float
    recording_offset_s: float
    recording_channel: int | None
    recording_channels: int | None = None  # None where only format 1 has decoded it.
    recording_damage: str | None = None


def find(workspace: Workspace, reference: str) -> Version:
    return versions.resolve(workspace, "dataset", reference)


def listed_clips(workspace: Workspace, dataset: Version) -> list[Clip]:
    part = workspace.store.listed()[dataset.part_id]
    return from_arrow(Clip, workspace.store.read(part, "clips"))


def settled_clips(workspace: Workspace, dataset: Version) -> list[SettledClip]:
    """Every stage asks, so they are read again only after a commit that may change them."""
    with workspace.store.snapshot() as contents:
        part = contents.parts.get(dataset.part_id)
        files = tuple(file for table in _AUDIO_TABLES for file in contents.own_files(table))
    return list(_reader(workspace, files)(dataset, part and part.files["clips"]))


@lru_cache(maxsize=1)
def _reader(
    workspace: Workspace, _audio_files: tuple[str, ...]
) -> Callable[..., list[SettledClip]]:
    """Caches clips for one state of the audio, so that none stays in memory once it is stale."""

    @lru_cache(maxsize=8)
    def read(dataset: Version, _clips_file: str | None) -> list[SettledClip]:
        table = database.query(workspace, sql.lookup("settled_clips"), **dataset.columns)
        return from_arrow(SettledClip, table)

    return read


def provenance(workspace: Workspace, dataset: Version) -> Provenance:
    part = workspace.store.listed()[dataset.part_id]
    return from_arrow(Provenance, workspace.store.read(part, "datasets"))[0]


def _lineage(workspace: Workspace, dataset: Version) -> set[str]:
    """The names of a dataset and of all that it was made from, as far as they still exist."""
    names, unvisited = set(), workspace.store.parts("dataset/")
    while unvisited.pop(dataset.part_id, None):
        names.add(dataset.name)
        origin = provenance(workspace, dataset)
        if origin.parent and origin.parent_version:
            dataset = Version("dataset", origin.parent, origin.parent_version)
    return names


def latest_labels(workspace: Workspace, name: str) -> list[str]:
    """The labels of a dataset's latest version. Empty if there is no such dataset yet."""
    latest = max(versions.history(workspace, "dataset", name), default=None)
    return labels_of(workspace, latest) if latest else []


def labels_of(workspace: Workspace, dataset: Version) -> list[str]:
    clips = workspace.store.read(workspace.store.listed()[dataset.part_id], "clips")
    return sorted(clip_table.distinct(pc.list_flatten(clips["labels"])))


def latest_like(
    workspace: Workspace, draft: Draft, apart_from: Collection[str] = ()
) -> pa.Table | None:
    """The clips of the name's latest version, if that has the draft's recipe."""
    if not (history := versions.history(workspace, "dataset", draft.name)):
        return None
    latest = history[max(history)]
    if not _is_like(latest.recipe, draft, apart_from):
        return None
    return clip_table.of(workspace.store.read(latest, "clips"))


def dealt_before(
    workspace: Workspace, draft: Draft, apart_from: Collection[str] = ()
) -> dict[str, Split]:
    """The split of every group that an earlier version of this recipe held."""
    history = versions.history(workspace, "dataset", draft.name).values()
    recipes = sorted({each.recipe for each in history if _is_like(each.recipe, draft, apart_from)})
    dealt = database.query(
        workspace, sql.lookup("dealt_groups"), dataset=draft.name, recipes=recipes
    )
    return dict(zip(dealt["group_id"].to_pylist(), clip_table.splits(dealt), strict=True))


def _is_like(recipe: str, draft: Draft, apart_from: Collection[str]) -> bool:
    before, now = json.loads(recipe), json.loads(canonical(draft.recipe))
    return all(before.get(key) == now.get(key) for key in {*before, *now}.difference(apart_from))


def save(
    workspace: Workspace,
    draft: Draft,
    clips: Rows,
    more_tables: Mapping[str, Rows] | None = None,
) -> Version:
    """Commit the clips as the next version, unless the latest already is exactly this."""
    table, recipe = clip_table.of(clips), canonical(draft.recipe)
    workspace.create()
    with workspace.lock(f"dataset {draft.name}"):
        if same := draft.made(workspace, table):
            return same
        version = versions.next_version(workspace, "dataset", draft.name)
        origin = Provenance(
            made_by=draft.recipe["made_by"],
            recipe=recipe,
            parent=draft.parent.name if draft.parent else None,
            parent_version=draft.parent.number if draft.parent else None,
            folds=provenance(workspace, draft.parent).folds if draft.parent else draft.folds,
            simulated="sandbox" in clip_table.distinct(table["source"]),
            created_at=clock.now(),
        )
        tables = {"datasets": [origin], "clips": table, **(more_tables or {})}
        if draft.labelled_by_query:
            tables["query_labelled"] = [version]
        workspace.store.commit(
            version.part_id, tables, version.columns, key=draft.key, recipe=recipe
        )
        warn_of_dropped_labels(workspace, version, labels_of)
        return version
