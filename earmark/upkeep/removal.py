"""Removing a dataset or a run, with all that was made from it, in one commit."""

from collections.abc import Iterator
from dataclasses import dataclass

from earmark import sql
from earmark.errors import BusyError, InputError, did_you_mean
from earmark.upkeep.garbage import Collection
from earmark.workspace import Workspace, clock, database, locks, versions
from earmark.workspace.rows.jobs import Removal
from earmark.workspace.store import Part
from earmark.workspace.tables import SCHEMAS
from earmark.workspace.versions import KINDS, Kind, Version

# How a table refers to a version. So a new kind of result is removed with no line added here.
_REFERENCES: tuple[tuple[Kind, str, str], ...] = (
    ("dataset", "dataset", "version"),
    ("dataset", "parent", "parent_version"),
    ("dataset", "val_dataset", "val_version"),
    ("run", "run", "run_version"),
)
_NO_VERSION = 0  # Stands for a dataset's bare name, under which hits and detections are kept.


@dataclass(frozen=True)
class Doomed:
    named: tuple[Version, ...]
    dependants: tuple[Version, ...]
    results: tuple[str, ...]  # The ids of evaluations and the like.
    hits: tuple[str, ...]  # The ids of the parts that hold a crawl's hits.


def doomed(workspace: Workspace, reference: str, kind: Kind | None = None) -> Doomed:
    """What would go. A bare name stands for all of its versions."""
    named = _named(workspace, reference, kind)
    listed = workspace.store.listed()
    known = {v.part_id: v for v in versions.listed(workspace)}
    mentions = {
        part_id: set(_mentioned(workspace, part))
        for part_id, part in listed.items()
        if part.key  # A ledger has none. Its rows tell what happened, and stay.
    }
    going = set(named)
    while more := {v for i, v in known.items() if v not in going and mentions[i] & going}:
        going |= more
    staying = {v.name for v in known.values() if v.kind == "dataset" and v not in going}
    emptied = {v.name for v in going if v.kind == "dataset"} - staying
    gone = going | {Version("dataset", name, _NO_VERSION) for name in emptied}
    results = [i for i, mentioned in mentions.items() if i not in known and mentioned & gone]
    hits = [part_id for part_id, name in _hits(workspace).items() if name in emptied]
    return Doomed(tuple(named), tuple(sorted(going - set(named))), tuple(results), tuple(hits))


def remove(workspace: Workspace, reference: str, agreed: Doomed) -> None:
    busy = "A job is running in this workspace. Remove this when it has ended."
    with locks.exclusive(workspace.locks / "cache", if_busy=busy):
        if doomed(workspace, reference, agreed.named[0].kind) != agreed:
            raise BusyError("The workspace changed meanwhile, so nothing was removed. Try again.")
        going = [*agreed.named, *agreed.dependants]
        studies = {
            Version("run", row["run"], row["run_version"]): row["study"]
            for row in database.rows(workspace, sql.lookup("run_folders"))
        }
        latest = {(v.kind, v.name): v.number for v in versions.listed(workspace)}
        removals = [
            Removal(
                *(v.kind, v.name, v.number),
                was_latest=v.number == latest.get((v.kind, v.name), _NO_VERSION),
                study=studies.get(v),
                removed_at=clock.now(),
            )
            for v in going
        ]
        parts = [*(v.part_id for v in going if v.number), *agreed.results, *agreed.hits]
        workspace.store.drop(parts, removals)
        if not workspace.store.missing_files():
            Collection(workspace).free_unlisted_runs()


def _named(workspace: Workspace, reference: str, kind: Kind | None) -> list[Version]:
    name, at, _ = reference.partition("@")
    listed = versions.listed(workspace)
    found = {each: [v for v in listed if (v.kind, v.name) == (each, name)] for each in KINDS}
    if not (found["dataset"] or at) and name in _hits(workspace).values():
        found["dataset"] = [Version("dataset", name, _NO_VERSION)]  # A crawl that stopped early.
    kinds = [each for each in KINDS if found[each] and kind in (None, each)]
    if len(kinds) > 1:
        raise InputError(f'"{name}" names both a dataset and a run. Add --dataset or --run.')
    if not kinds:
        hint = (
            did_you_mean(name, {v.name for v in listed} - {name}) or " `earmark status` lists them."
        )
        raise InputError(f'No {kind or "dataset or run"} "{name}".{hint}')
    named = [version for version in found[kinds[0]] if reference in (name, str(version))]
    return named or [versions.resolve(workspace, kinds[0], reference)]  # Which says what is wrong.


def _hits(workspace: Workspace) -> dict[str, str]:
    """The dataset that each part of a ledger of hits belongs to."""
    part_ids = (part_id for part_id in workspace.store.listed() if part_id.startswith("hits/"))
    return {part_id: part_id.removeprefix("hits/").rpartition("#")[0] for part_id in part_ids}


def _mentioned(workspace: Workspace, part: Part) -> Iterator[Version]:
    for table, file in part.files.items():
        for kind, name, number in _REFERENCES:
            columns = [column for column in (name, number) if column in SCHEMAS[table].names]
            if name in columns and (workspace.root / file).exists():
                with workspace.store.opened(file) as stored:
                    rows = stored.read(columns).group_by(columns).aggregate([]).to_pylist()
                yield from (Version(kind, row[name], row.get(number, _NO_VERSION)) for row in rows)
