"""Names and versions of datasets and runs: `NAME@3`, where a bare name means the latest."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from earmark.errors import InputError, did_you_mean
from earmark.nn.registry import AUTO_ENCODER
from earmark.workspace.directory import WorkspaceDir
from earmark.workspace.keys import canonical_json
from earmark.workspace.store import Part, Store

VersionKind = Literal["dataset", "run"]
KINDS: tuple[VersionKind, ...] = ("dataset", "run")
Recipe = Mapping[str, Any]
"""The parameters that a dataset or run was made with, except the version of its input."""

_NameAndNumber = tuple[str, int]
_NAME_AT_NUMBER = r"([^@]+)@(\d+)"
_VERSION_ID = re.compile(rf"(dataset|run|audit)/{_NAME_AT_NUMBER}")
_EVALUATION_ID = re.compile(rf"evaluation/{_NAME_AT_NUMBER}/{_NAME_AT_NUMBER}")
_DETECTION_ID = re.compile(rf"detection/{_NAME_AT_NUMBER}/.*")


@dataclass(frozen=True, order=True)
class Version:
    kind: VersionKind
    name: str
    number: int

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"

    @property
    def part_id(self) -> str:
        return f"{self.kind}/{self}"

    @property
    def columns(self) -> dict[str, str | int]:
        """The column values, and query parameters, that identify this version."""
        number = "version" if self.kind == "dataset" else "run_version"
        return {self.kind: self.name, number: self.number}


def history(
    workspace: WorkspaceDir, kind: VersionKind, name: str | None = None, *, with_lost: bool = False
) -> dict[Version, Part]:
    """The versions of one name, or of all names, oldest first.

    `with_lost` includes those with a missing table file.
    """
    found, store, prefix = {}, workspace.store, f"{kind}/{name or ''}"
    for part_id, part in (store.manifest_parts() if with_lost else store.parts(prefix)).items():
        part_name, _, number = part_id.removeprefix(f"{kind}/").rpartition("@")
        if part_id.startswith(prefix) and name in (None, part_name):
            found[Version(kind, part_name, int(number))] = part
    return dict(sorted(found.items()))


def all_versions(workspace: WorkspaceDir) -> list[Version]:
    """Every dataset and run, even with a missing file. Those of one name come oldest first."""
    return [version for kind in KINDS for version in history(workspace, kind, with_lost=True)]


def resolve(workspace: WorkspaceDir, kind: VersionKind, reference: str) -> Version:
    """The version that `NAME` or `NAME@N` refers to."""
    name, at, number = reference.partition("@")
    versions = list(history(workspace, kind, name))
    if not versions:
        names = sorted({version.name for version in history(workspace, kind)})
        known = f" There are: {', '.join(names)}." if names else f" {workspace.root} has none yet."
        raise InputError(f'No {kind} "{name}".{did_you_mean(name, names) or known}')
    for version in reversed(versions):
        if not at or number == str(version.number):
            return version
    raise InputError(f'No version {number} of {kind} "{name}". The latest is {versions[-1]}.')


def next_version(workspace: WorkspaceDir, kind: VersionKind, name: str) -> Version:
    """Never reuses the number of a removed or lost version, so `NAME@N` has only one meaning."""
    store = workspace.store
    used = [version.number for version in history(workspace, kind, name, with_lost=True)]
    for part in store.parts("removals#").values():
        removed = store.read(part, "removals").to_pylist()
        used += [row["number"] for row in removed if (row["kind"], row["name"]) == (kind, name)]
    return Version(kind, name, 1 + max(used, default=0))


def latest_with_key(
    workspace: WorkspaceDir, kind: VersionKind, name: str, key: str
) -> Version | None:
    """The latest version, if its cache key is `key`. An older version with that key is ignored."""
    versions = history(workspace, kind, name)
    latest = max(versions, default=None)
    return latest if latest and versions[latest].key == key else None


def check_name_available(
    workspace: WorkspaceDir, kind: VersionKind, name: str, recipe: Recipe, replace: bool
) -> None:
    """Refuse a malformed name or, unless `replace`, one that is in use with another recipe."""
    check_name(kind, name)
    if (versions := history(workspace, kind, name)) and not replace:
        check_recipe(kind, name, versions[max(versions)].recipe, recipe)


def check_name(kind: str, name: str) -> None:
    if not name or name != name.strip() or "@" in name or not name.isprintable():
        raise InputError(
            f'"{name}" cannot name a {kind}. A name is printable, has no "@", '
            "and neither starts nor ends with a space."
        )


def check_recipe(kind: str, name: str, stored: str, recipe: Recipe) -> None:
    old, new = json.loads(stored), json.loads(canonical_json(recipe))
    if new.get("encoder") == AUTO_ENCODER:  # It will be the stored one.
        new["encoder"] = old.get("encoder")
    changed = [key for key in {**new, **old} if old.get(key) != new.get(key)]
    if changed:
        # The first of these set the other parameters' defaults, so they are the real difference.
        key = next((k for k in ("made_by", "kind", "model", "recipe") if k in changed), changed[0])
        raise InputError(
            f'The {kind} "{name}" was made with {key} = {canonical_json(old.get(key))}, not '
            f"{canonical_json(new.get(key))}. Choose another name, or add --replace."
        )


def outdated_parts(
    store: Store, parts: Mapping[str, Part], parameters: Mapping[str, object]
) -> set[str]:
    """The ids of the parts whose files a query on the `recent` schemas need not open.

    Every version stores all its rows, so after a year of nightly runs nearly all rows are old.
    These parts are needed: the latest datasets, audits and runs; each such run's newest evaluation
    on each dataset; the datasets that these or a study use; the versions that the query's
    `parameters` name; and parts of any other kind.
    """
    ids: dict[str, dict[_NameAndNumber, str]] = {"dataset": {}, "run": {}, "audit": {}}
    for match in filter(None, map(_VERSION_ID.fullmatch, parts)):
        ids[match[1]][match[2], int(match[3])] = match[0]
    dataset = (parameters.get("dataset"), parameters.get("version"))
    run = (parameters.get("run"), parameters.get("run_version"))
    needed = {kind: _latest(versions) for kind, versions in ids.items()}
    for kind, named in (("dataset", dataset), ("audit", dataset), ("run", run)):
        needed[kind] |= {version for version in ids[kind] if version == named}
    old_runs = ids["run"].keys() - needed["run"]

    outdated = {
        match[0]
        for match in filter(None, map(_DETECTION_ID.fullmatch, parts))
        if (match[1], int(match[2])) in old_runs
    }
    evaluations_by_run: dict[_NameAndNumber, dict[_NameAndNumber, str]] = {}
    for match in filter(None, map(_EVALUATION_ID.fullmatch, parts)):
        if (test_set := (match[3], int(match[4]))) in ids["dataset"]:
            evaluations_by_run.setdefault((match[1], int(match[2])), {})[test_set] = match[0]
    for evaluated_run, evaluations in evaluations_by_run.items():
        newest = set() if evaluated_run in old_runs else _latest(evaluations)
        needed["dataset"] |= newest
        outdated |= {i for on, i in evaluations.items() if on not in newest and on != dataset}

    for version in needed["run"]:
        needed["dataset"].update(_input_datasets(store, parts[ids["run"][version]], "runs"))
    for part in parts.values():
        needed["dataset"].update(_input_datasets(store, part, "studies"))
    return outdated | {i for kind in ids for v, i in ids[kind].items() if v not in needed[kind]}


def _latest(versions: Mapping[_NameAndNumber, str]) -> set[_NameAndNumber]:
    """The highest number of each name."""
    return set(dict(sorted(versions)).items())


def _input_datasets(store: Store, part: Part, table: str) -> Iterator[_NameAndNumber]:
    if table in part.files:
        rows = store.read(part, table)
        yield from zip(rows["dataset"].to_pylist(), rows["version"].to_pylist(), strict=True)
