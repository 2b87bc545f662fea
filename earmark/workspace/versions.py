"""Names and versions of datasets and runs: `NAME@3`, where a bare name means the latest."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from earmark.errors import InputError, did_you_mean
from earmark.workspace.folder import Workspace
from earmark.workspace.keys import canonical
from earmark.workspace.store import Part

Kind = Literal["dataset", "run"]
KINDS: tuple[Kind, ...] = ("dataset", "run")
Recipe = Mapping[str, Any]
"""How something was asked for, apart from which version of its input it was made from."""


@dataclass(frozen=True, order=True)
class Version:
    kind: Kind
    name: str
    number: int

    def __str__(self) -> str:
        return f"{self.name}@{self.number}"

    @property
    def part_id(self) -> str:
        return f"{self.kind}/{self}"

    @property
    def columns(self) -> dict[str, str | int]:
        """How tables and queries refer to this version."""
        number = "version" if self.kind == "dataset" else "run_version"
        return {self.kind: self.name, number: self.number}


def history(
    workspace: Workspace, kind: Kind, name: str | None = None, *, with_lost: bool = False
) -> dict[Version, Part]:
    """The versions of one name, or of all, oldest first. A lost one misses a table file."""
    found, store, prefix = {}, workspace.store, f"{kind}/{name or ''}"
    for part_id, part in (store.listed() if with_lost else store.parts(prefix)).items():
        its_name, _, number = part_id.removeprefix(f"{kind}/").rpartition("@")
        if part_id.startswith(prefix) and name in (None, its_name):
            found[Version(kind, its_name, int(number))] = part
    return dict(sorted(found.items()))


def listed(workspace: Workspace) -> list[Version]:
    """Every dataset and run, lost or not. Those of one name come oldest first."""
    return [version for kind in KINDS for version in history(workspace, kind, with_lost=True)]


def resolve(workspace: Workspace, kind: Kind, reference: str) -> Version:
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


def next_version(workspace: Workspace, kind: Kind, name: str) -> Version:
    """Never the number of a removed or lost version, so `NAME@N` always means one thing."""
    store = workspace.store
    used = [version.number for version in history(workspace, kind, name, with_lost=True)]
    for part in store.parts("removals#").values():
        removed = store.read(part, "removals").to_pylist()
        used += [row["number"] for row in removed if (row["kind"], row["name"]) == (kind, name)]
    return Version(kind, name, 1 + max(used, default=0))


def latest_if_made_from(workspace: Workspace, kind: Kind, name: str, key: str) -> Version | None:
    """The latest version, when making it again from these inputs would change nothing."""
    versions = history(workspace, kind, name)
    latest = max(versions, default=None)
    return latest if latest and versions[latest].key == key else None


def claim(workspace: Workspace, kind: Kind, name: str, recipe: Recipe, replace: bool) -> None:
    """Refuse a name that is malformed, or that so far has stood for another recipe."""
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
    before, now = json.loads(stored), json.loads(canonical(recipe))
    changed = [key for key in {**now, **before} if before.get(key) != now.get(key)]
    if changed:
        key = "made_by" if "made_by" in changed else changed[0]
        raise InputError(
            f'The {kind} "{name}" was made with {key} = {canonical(before.get(key))}, not '
            f"{canonical(now.get(key))}. Choose another name, or add --replace."
        )
