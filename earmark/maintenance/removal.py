"""`earmark remove`: a cascading delete of a dataset or a run, in one commit."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow.parquet as pq

from earmark import sql
from earmark.errors import BusyError, InputError, did_you_mean
from earmark.maintenance.garbage_collection import GarbageCollector
from earmark.runs import best_version, event_log
from earmark.workspace import WorkspaceDir, clock, database, locks, versions
from earmark.workspace.schemas import SCHEMAS
from earmark.workspace.schemas.jobs import Removal
from earmark.workspace.store import Part
from earmark.workspace.versions import KINDS, Version, VersionKind

# The foreign keys by which any table refers to a version: its kind, name column and number column.
# A new table that uses these columns is included in the cascade automatically.
_FOREIGN_KEYS: tuple[tuple[VersionKind, str, str], ...] = (
    ("dataset", "dataset", "version"),
    ("dataset", "parent", "parent_version"),
    ("dataset", "val_dataset", "val_version"),
    ("run", "run", "run_version"),
)
_NO_VERSION = 0  # Stands for a dataset's bare name, under which hits and detections are kept.


@dataclass(frozen=True)
class DeletionPlan:
    """The versions that the user named, and everything that depends on them."""

    named: tuple[Version, ...]
    dependants: tuple[Version, ...]
    results: tuple[str, ...]  # The ids of evaluations and the like.
    hits: tuple[str, ...]  # The ids of the parts that hold a crawl's hits.


def plan_deletion(
    workspace: WorkspaceDir, reference: str, kind: VersionKind | None = None
) -> DeletionPlan:
    """Work out what `remove` would delete. A bare name stands for all of its versions."""
    named = _resolve_versions(workspace, reference, kind)
    listed = workspace.store.manifest_parts()
    known = {v.part_id: v for v in versions.all_versions(workspace)}
    references = {
        part_id: set(_referenced_versions(workspace, part))
        for part_id, part in listed.items()
        if part.key  # A ledger's parts have no key. They are history, and are kept.
    }
    to_delete = set(named)
    while more := {v for i, v in known.items() if v not in to_delete and references[i] & to_delete}:
        to_delete |= more
    kept_names = {v.name for v in known.values() if v.kind == "dataset" and v not in to_delete}
    freed_names = {v.name for v in to_delete if v.kind == "dataset"} - kept_names
    deleted = to_delete | {Version("dataset", name, _NO_VERSION) for name in freed_names}
    results = [i for i, refs in references.items() if i not in known and refs & deleted]
    hits = [part_id for part_id, name in _hit_parts(workspace).items() if name in freed_names]
    return DeletionPlan(
        tuple(named), tuple(sorted(to_delete - set(named))), tuple(results), tuple(hits)
    )


def remove(workspace: WorkspaceDir, reference: str, plan: DeletionPlan) -> None:
    """Carry out the plan that the user confirmed, unless the workspace has changed since."""
    busy = "A job is running in this workspace. Remove this when it has ended."
    with locks.exclusive(workspace.locks / "cache", if_busy=busy):
        if plan_deletion(workspace, reference, plan.named[0].kind) != plan:
            raise BusyError("The workspace changed meanwhile, so nothing was removed. Try again.")
        to_delete = [*plan.named, *plan.dependants]
        studies = {
            Version("run", row["run"], row["run_version"]): row["study"]
            for row in database.rows(workspace, sql.query("run_folders"))
        }
        latest = {(v.kind, v.name): v.number for v in versions.all_versions(workspace)}
        removals = [
            Removal(
                *(v.kind, v.name, v.number),
                was_latest=v.number == latest.get((v.kind, v.name), _NO_VERSION),
                study=studies.get(v),
                removed_at=clock.now(),
            )
            for v in to_delete
        ]
        parts = [*(v.part_id for v in to_delete if v.number), *plan.results, *plan.hits]
        workspace.store.drop(parts, removals)
        if not workspace.store.missing_files():
            GarbageCollector(workspace).free_unlisted_runs()


def stored_events(workspace: WorkspaceDir, name: str) -> list[dict[str, Any]]:
    """The totals of what `--store` has kept under a station's or a run's name."""
    return database.rows(workspace, sql.query("stored_event_totals"), name=name)


def remove_events(workspace: WorkspaceDir, name: str) -> None:
    """Stored events outlive their run and go only by name: a stream cannot be scored again."""
    scans = database.query(workspace, sql.query("scans_to_remove"), name=name)["scan"]
    workspace.store.delete_rows(event_log.LEDGER, "scan", set(scans.to_pylist()))


def _resolve_versions(
    workspace: WorkspaceDir, reference: str, kind: VersionKind | None
) -> list[Version]:
    name, at, which = reference.partition("@")
    listed = versions.all_versions(workspace)
    found = {each: [v for v in listed if (v.kind, v.name) == (each, name)] for each in KINDS}
    if not (found["dataset"] or at) and name in _hit_parts(workspace).values():
        found["dataset"] = [Version("dataset", name, _NO_VERSION)]  # A crawl that stopped early.
    kinds = [each for each in KINDS if found[each] and kind in (None, each)]
    if len(kinds) > 1:
        raise InputError(f'"{name}" names both a dataset and a run. Add --dataset or --run.')
    if not kinds:
        hint = (
            did_you_mean(name, {v.name for v in listed} - {name}) or " `earmark status` lists them."
        )
        raise InputError(f'No {kind or "dataset or run"} "{name}".{hint}')
    if (kinds[0], which) == ("run", best_version.BEST):
        return [best_version.choose(workspace, name).version]
    named = [version for version in found[kinds[0]] if reference in (name, str(version))]
    return named or [versions.resolve(workspace, kinds[0], reference)]  # Raises, with the reason.


def _hit_parts(workspace: WorkspaceDir) -> dict[str, str]:
    """The dataset that each part of a ledger of hits belongs to."""
    part_ids = (
        part_id for part_id in workspace.store.manifest_parts() if part_id.startswith("hits/")
    )
    return {part_id: part_id.removeprefix("hits/").rpartition("#")[0] for part_id in part_ids}


def _referenced_versions(workspace: WorkspaceDir, part: Part) -> Iterator[Version]:
    for table, file in part.files.items():
        for kind, name, number in _FOREIGN_KEYS:
            columns = [column for column in (name, number) if column in SCHEMAS[table].names]
            if name in columns and (workspace.root / file).exists():
                with workspace.store.open_parquet(file) as stored:
                    rows = _distinct_rows(stored, columns)
                yield from (Version(kind, row[name], row.get(number, _NO_VERSION)) for row in rows)


def _distinct_rows(file: pq.ParquetFile, columns: list[str]) -> list[dict[str, Any]]:
    """In a version's own file these columns are constant, and its statistics show that."""
    only: dict[str, Any] = {}
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            if (name := chunk.path_in_schema) in columns:
                known = chunk.statistics
                is_constant = known and known.has_min_max and known.min == known.max
                if (
                    not is_constant
                    or known.null_count
                    or only.setdefault(name, known.min) != known.min
                ):
                    return list(file.read(columns).group_by(columns).aggregate([]).to_pylist())
    return [only] if only else []
