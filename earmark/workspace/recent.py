"""Which parts a query about the latest versions can pass over, with their files unopened.

Every version stores all its rows, so after a year of nights nearly all rows are of older ones.
"""

import re
from collections.abc import Iterator, Mapping

from earmark.workspace.store import Part, Store

Numbered = tuple[str, int]

_NUMBERED = r"([^@]+)@(\d+)"
_VERSION = re.compile(rf"(dataset|run|audit)/{_NUMBERED}")
_EVALUATION = re.compile(rf"evaluation/{_NUMBERED}/{_NUMBERED}")
_DETECTION = re.compile(rf"detection/{_NUMBERED}/.*")


def outdated(store: Store, parts: Mapping[str, Part], asked: Mapping[str, object]) -> set[str]:
    """The ids of the parts that nothing of today rests on. A part of any other kind is needed.

    Needed are the latest datasets, audits and runs, each such run's newest evaluation on each
    dataset, the datasets that these or a study stand on, and the versions that a query's
    parameters name.
    """
    ids: dict[str, dict[Numbered, str]] = {"dataset": {}, "run": {}, "audit": {}}
    for found in filter(None, map(_VERSION.fullmatch, parts)):
        ids[found[1]][found[2], int(found[3])] = found[0]
    dataset, run = (
        (asked.get("dataset"), asked.get("version")),
        (asked.get("run"), asked.get("run_version")),
    )
    needed = {kind: _latest(its) for kind, its in ids.items()}
    for kind, named in (("dataset", dataset), ("audit", dataset), ("run", run)):
        needed[kind] |= {version for version in ids[kind] if version == named}
    old_runs = ids["run"].keys() - needed["run"]

    passed = {
        found[0]
        for found in filter(None, map(_DETECTION.fullmatch, parts))
        if (found[1], int(found[2])) in old_runs
    }
    tested: dict[Numbered, dict[Numbered, str]] = {}
    for found in filter(None, map(_EVALUATION.fullmatch, parts)):
        if (test_set := (found[3], int(found[4]))) in ids["dataset"]:
            tested.setdefault((found[1], int(found[2])), {})[test_set] = found[0]
    for its_run, evaluations in tested.items():
        newest = set() if its_run in old_runs else _latest(evaluations)
        needed["dataset"] |= newest
        passed |= {i for on, i in evaluations.items() if on not in newest and on != dataset}

    for version in needed["run"]:
        needed["dataset"].update(_stands_on(store, parts[ids["run"][version]], "runs"))
    for part in parts.values():
        needed["dataset"].update(_stands_on(store, part, "studies"))
    return passed | {i for kind in ids for v, i in ids[kind].items() if v not in needed[kind]}


def _latest(versions: Mapping[Numbered, str]) -> set[Numbered]:
    return set(dict(sorted(versions)).items())


def _stands_on(store: Store, part: Part, table: str) -> Iterator[Numbered]:
    if table in part.files:
        rows = store.read(part, table)
        yield from zip(rows["dataset"].to_pylist(), rows["version"].to_pylist(), strict=True)
