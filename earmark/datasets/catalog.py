"""The dataset catalog: loading and committing versions of datasets, and their provenance."""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from earmark import sql
from earmark.datasets import clip_table
from earmark.errors import InputError
from earmark.progress import pluralise
from earmark.workspace import WorkspaceDir, clock, database, versions
from earmark.workspace.keys import canonical_json, key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import Rows, from_arrow
from earmark.workspace.schemas.datasets import Clip, Provenance, ResolvedClip, Split
from earmark.workspace.versions import Recipe, Version

_AUDIO_TABLES = ("fetches", "file_checks", "decodings")

BACKGROUND_SUFFIX = "-background"  # Names the crawl of a pipeline's background searches.

# Caveats that a dataset passes on to its derived datasets, runs and exports.
SIMULATED, LABELLED_BY_QUERY = "simulated", "labelled by query"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetSpec:
    """What to build: a dataset's name, recipe and parent version.

    The recipe holds the parameters, and under `made_by` the command that they belong to.
    """

    name: str
    recipe: Recipe
    parent: Version | None = None
    folds: str | None = None
    inputs: str | None = None  # A hash of any inputs besides the parent.
    labelled_by_query: bool = False  # Set by an import of an exported crawl.

    def check_name_available(self, workspace: WorkspaceDir, replace: bool) -> None:
        """Raise `InputError` if the name is an ancestor's, or is taken and not to be replaced."""
        # Otherwise each rerun would pad or corrupt its own output again.
        if self.parent and any(self.name == each.name for each in lineage(workspace, self.parent)):
            raise InputError(
                f'"{self.name}" is what this dataset would be made from. Choose another name.'
            )
        versions.check_name_available(workspace, "dataset", self.name, self.recipe, replace)

    def is_done(self, workspace: WorkspaceDir, clips: Rows = ()) -> bool:
        """Whether the name's latest version was built from this spec.

        A derived dataset is determined by its inputs. One with no parent must also hold `clips`.
        """
        if not versions.latest_with_key(workspace, "dataset", self.name, self.key):
            return False
        if self.parent:
            return True
        stored = latest_clips_with_recipe(workspace, self)
        return stored is not None and stored.equals(clip_table.from_rows(clips))

    def version(self, workspace: WorkspaceDir) -> Version:
        """The version that was built, once `is_done`."""
        history, key = versions.history(workspace, "dataset", self.name), self.key
        return max(version for version, part in history.items() if part.key == key)

    def get_or_make(
        self,
        workspace: WorkspaceDir,
        replace: bool,
        make: Callable[[WorkspaceDir, "DatasetSpec"], Version],
    ) -> Version:
        """The derived dataset's version. `make` is called only if it is not up to date."""
        self.check_name_available(workspace, replace)
        return self.version(workspace) if self.is_done(workspace) else make(workspace, self)

    @property
    def key(self) -> str:
        """The cache key: a hash of the recipe and of every input."""
        return key_of(
            self.recipe, self.parent, *filter(None, [self.inputs, self.labelled_by_query])
        )


def find(workspace: WorkspaceDir, reference: str) -> Version:
    """The version that `NAME` or `NAME@VERSION` refers to."""
    return versions.resolve(workspace, "dataset", reference)


def check_made_by(workspace: WorkspaceDir, name: str, made_by: str) -> None:
    """Refuse a name whose dataset was made in another way, as by an import in place of a crawl."""
    if history := versions.history(workspace, "dataset", name):
        stored = history[max(history)].recipe
        versions.check_recipe("dataset", name, stored, json.loads(stored) | {"made_by": made_by})


def stored_table(workspace: WorkspaceDir, dataset: Version) -> pa.Table:
    """The clips as they were committed, without their recordings."""
    part = workspace.store.manifest_parts()[dataset.part_id]
    return clip_table.from_rows(workspace.store.read(part, "clips"))


def stored_clips(workspace: WorkspaceDir, dataset: Version) -> list[Clip]:
    return from_arrow(Clip, stored_table(workspace, dataset))


def load_clips(workspace: WorkspaceDir, dataset: Version) -> list[ResolvedClip]:
    """The clips joined to their recordings. Cached until a commit that may change them."""
    with workspace.store.snapshot() as contents:
        part = contents.parts.get(dataset.part_id)
        files = tuple(file for table in _AUDIO_TABLES for file in contents.part_files(table))
    return list(_clip_loader(workspace, files)(dataset, part and part.files["clips"]))


@lru_cache(maxsize=1)
def _clip_loader(
    workspace: WorkspaceDir, _audio_files: tuple[str, ...]
) -> Callable[..., list[ResolvedClip]]:
    """A caching loader for one state of the audio tables. A new state evicts the stale clips."""

    @lru_cache(maxsize=8)
    def read(dataset: Version, _clips_file: str | None) -> list[ResolvedClip]:
        table = database.query(workspace, sql.query("resolved_clips"), **dataset.columns)
        return from_arrow(ResolvedClip, table)

    return read


def provenance(workspace: WorkspaceDir, dataset: Version) -> Provenance:
    part = workspace.store.manifest_parts()[dataset.part_id]
    return from_arrow(Provenance, workspace.store.read(part, "datasets"))[0]


def parent_of(origin: Provenance) -> Version | None:
    """The version that a dataset was made from, which may since have been removed."""
    if origin.parent and origin.parent_version:
        return Version("dataset", origin.parent, origin.parent_version)
    return None


def lineage(workspace: WorkspaceDir, dataset: Version) -> list[Version]:
    """A dataset, and its ancestors that still exist."""
    found, unvisited = [], workspace.store.parts("dataset/")
    while unvisited.pop(dataset.part_id, None):
        found.append(dataset)
        dataset = parent_of(provenance(workspace, dataset)) or dataset
    return found


def latest_labels(workspace: WorkspaceDir, name: str) -> list[str]:
    """The labels of a dataset's latest version. Empty if there is no such dataset yet."""
    latest = max(versions.history(workspace, "dataset", name), default=None)
    return labels_of(workspace, latest) if latest else []


def labels_of(workspace: WorkspaceDir, dataset: Version) -> list[str]:
    file = workspace.store.manifest_parts()[dataset.part_id].files["clips"]
    with workspace.store.open_parquet(file) as clips:
        return sorted(clip_table.distinct(pc.list_flatten(clips.read(["labels"])["labels"])))


def latest_clips_with_recipe(
    workspace: WorkspaceDir, spec: DatasetSpec, ignoring: Collection[str] = ()
) -> pa.Table | None:
    """The clips of the name's latest version, if its recipe is the same but for `ignoring`."""
    if not (history := versions.history(workspace, "dataset", spec.name)):
        return None
    latest = history[max(history)]
    if not _same_recipe(latest.recipe, spec, ignoring):
        return None
    return clip_table.from_rows(workspace.store.read(latest, "clips"))


def crawls_behind(workspace: WorkspaceDir, run: str) -> list[str]:
    """The names of the crawls that a run's versions were trained on, the latest's last."""
    if not versions.history(workspace, "run", run):
        return []
    found = database.rows(workspace, sql.query("crawls_behind_run"), run=run)
    return [row["dataset"] for row in found]


def previous_splits(
    workspace: WorkspaceDir,
    spec: DatasetSpec,
    ignoring: Collection[str] = (),
    former_names: Iterable[str] = (),
) -> dict[str, Split]:
    """The split of every group in an earlier version with this name and recipe.

    A crawled video keeps its split whatever else changes, short of `split` itself, and also when it
    moves between a crawl and its background, or comes from a crawl in `former_names`. So no change
    of settings trains on a test clip.
    """
    if spec.recipe["made_by"] != "crawl":
        return _splits_of(workspace, spec.name, lambda old: _same_recipe(old, spec, ignoring))

    def is_split_alike(recipe: str) -> bool:
        return all(json.loads(recipe).get(k) == spec.recipe.get(k) for k in ("made_by", "split"))

    main = spec.name.removesuffix(BACKGROUND_SUFFIX)
    crawls = [*(name for name in former_names if name != main), main]
    inherited: dict[str, Split] = {}
    for name in (crawl + suffix for crawl in crawls for suffix in (BACKGROUND_SUFFIX, "")):
        if name != spec.name:
            inherited |= _splits_of(workspace, name, is_split_alike)
    return inherited | _splits_of(workspace, spec.name, is_split_alike)


def _splits_of(
    workspace: WorkspaceDir, name: str, accepts_recipe: Callable[[str], bool]
) -> dict[str, Split]:
    history = versions.history(workspace, "dataset", name).values()
    if not (recipes := sorted(filter(accepts_recipe, {part.recipe for part in history}))):
        return {}
    select = sql.query("previous_splits")
    assigned = database.query(workspace, select, dataset=name, recipes=recipes)
    return dict(zip(assigned["group_id"].to_pylist(), clip_table.splits(assigned), strict=True))


def _same_recipe(recipe: str, spec: DatasetSpec, ignoring: Collection[str]) -> bool:
    before, now = json.loads(recipe), json.loads(canonical_json(spec.recipe))
    return all(before.get(key) == now.get(key) for key in {*before, *now}.difference(ignoring))


def save(
    workspace: WorkspaceDir,
    spec: DatasetSpec,
    clips: Rows,
    more_tables: Mapping[str, Rows] | None = None,
) -> Version:
    """Commit the clips as the next version, or return the latest version if it is identical."""
    table, recipe = clip_table.from_rows(clips), canonical_json(spec.recipe)
    workspace.create()
    with workspace.lock(f"dataset {spec.name}"):
        if spec.is_done(workspace, table):
            return spec.version(workspace)
        version = versions.next_version(workspace, "dataset", spec.name)
        origin = Provenance(
            made_by=spec.recipe["made_by"],
            recipe=recipe,
            parent=spec.parent.name if spec.parent else None,
            parent_version=spec.parent.number if spec.parent else None,
            folds=provenance(workspace, spec.parent).folds if spec.parent else spec.folds,
            simulated="sandbox" in clip_table.distinct(table["source"]),
            created_at=clock.now(),
        )
        tables = {"datasets": [origin], "clips": table, **(more_tables or {})}
        if spec.labelled_by_query:
            tables["query_labelled"] = [version]
        workspace.store.commit(
            version.part_id, tables, version.columns, key=spec.key, recipe=recipe
        )
        warn_of_dropped_labels(workspace, version, labels_of)
        return version


def provenance_marks(workspace: WorkspaceDir, *datasets: Version) -> tuple[str, ...]:
    """The caveats, `SIMULATED` and `LABELLED_BY_QUERY`, that apply to any of the datasets."""
    [row] = database.rows(workspace, sql.query("dataset_flags"), datasets=list(map(str, datasets)))
    marks = {SIMULATED: row["simulated"], LABELLED_BY_QUERY: row["labelled_by_query"]}
    return tuple(mark for mark, applies in marks.items() if applies)


def warn_of_dropped_labels(
    workspace: WorkspaceDir,
    new: Version,
    labels_of: Callable[[WorkspaceDir, Version], Iterable[str]],
) -> None:
    """Log the labels that a new version of a dataset or a run lacks, and its previous one had."""
    earlier = (old for old in versions.history(workspace, new.kind, new.name) if old < new)
    if not (previous := max(earlier, default=None)):
        return
    kept = set(map(label_key, labels_of(workspace, new)))
    dropped = [label for label in labels_of(workspace, previous) if label_key(label) not in kept]
    if dropped:
        count, names = pluralise(len(dropped), "label[s]"), ", ".join(f'"{x}"' for x in dropped)
        log.warning("%s drops %s that %s has: %s.", new, count, previous, names)
