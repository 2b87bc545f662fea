"""Rows committed straight into a workspace, for tests of what reads them."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from statistics import mean

from earmark.workspace.schemas.datasets import (
    Clip,
    DecodeInfo,
    FetchAttempt,
    Hit,
    Provenance,
    Search,
)
from earmark.workspace.schemas.runs import (
    ClipScore,
    EpochRow,
    EvaluationInfo,
    MetricRow,
    RunClip,
    RunInfo,
)

NIGHT = [date(2026, 3, 1) + timedelta(days) for days in range(60)]


def at(night):
    return datetime.combine(NIGHT[night], datetime.min.time(), UTC)


def clip(item, *labels, split="train"):
    url = f"https://example.org/{item}"
    return Clip(item, item, "youtube", labels, item, split, url=url)


class Stock:
    """Stocks a workspace with made-up datasets, downloads, runs and evaluations."""

    def __init__(self, workspace, source="youtube"):
        workspace.create()
        self.store, self.source, self.attempts = workspace.store, source, Counter()
        self.simulated = source == "sandbox"

    def dataset(self, name, clips, made_by="import", version=1, parent=None):
        made = Provenance(made_by, "{}", parent, parent and 1, None, self.simulated, at(0))
        rows = {"datasets": [made], "clips": clips}
        self.store.commit(f"dataset/{name}@{version}", rows, {"dataset": name, "version": version})

    def search(self, name, label, items, night=0, skipped=None):
        asked = (name, "recipe", label, f"{label} sound", NIGHT[night], at(night))
        hits = [
            Hit(*asked, rank, item, self.source, "", item, None, None, None, skipped, "1")
            for rank, item in enumerate(items, start=1)
        ]
        search = Search(*asked, len(hits), False)
        self.store.append(f"hits/{name}", {"searches": [search], "hits": hits})

    def fetch(self, items, outcome="ok", reason=None, night=0, path=None):
        """One attempt at each item. Every recording lasts half an hour."""
        if outcome == "ok" and not path:
            (self.store.root / (path := "empty.webm")).touch()
        self.attempts.update(items)
        ended = (NIGHT[night], at(night), outcome, reason, outcome in ("gone", "restricted"))
        attempts = [
            FetchAttempt(
                *(item, self.source, self.attempts[item], *ended),
                path=path,
                **({"sha256": item, "duration_s": 1800.0} if outcome == "ok" else {}),
            )
            for item in items
        ]
        decoded = [
            DecodeInfo(path, item, False, 1800.0, None, 1) for item in items if outcome == "ok"
        ]
        self.store.append("fetches", {"fetches": attempts, "decodings": decoded})

    def download(self, items):
        """Fetched, and with a file for those who look for one."""
        (self.store.root / "empty.webm").touch()
        self.fetch(items, path="empty.webm")

    def run(self, name, dataset, version=1, val_maps=(0.2, 0.6, 0.5), study=None):
        best = 1 + val_maps.index(max(val_maps))
        recipe = ("walnet", 0, "{}", dataset, 1, best, 0, "", None, self.simulated, study, None)
        rows = {
            "runs": [RunInfo(*recipe, at(version))],
            "epochs": [EpochRow(n, 1 / n, 1 - v, v, 1) for n, v in enumerate(val_maps, start=1)],
            "run_clips": [RunClip(f"{n}", "train", "", "", "") for n in range(10 * version)],
        }
        owner = {"run": name, "run_version": version, "dataset": dataset, "version": 1}
        self.store.commit(f"run/{name}@{version}", rows, owner)

    def evaluation(self, run, dataset, aps, run_version=1, version=1):
        """Four test clips. For each label, the first and third by score are the positive ones."""
        figures = [("ap", label, ap) for label, ap in aps.items()]
        figures += [("map", None, mean(aps.values())), ("mauc", None, 0.75)]
        rows = {
            "evaluations": [EvaluationInfo(4, 0, 0, 0, (), (), at(run_version))],
            "metrics": [MetricRow(*figure, 4) for figure in figures],
            "scores": [
                ClipScore(f"{n}", label, 1 / n, n % 2 == 1) for label in aps for n in (1, 2, 3, 4)
            ],
        }
        owner = {"run": run, "run_version": run_version, "dataset": dataset, "version": version}
        self.store.commit(f"evaluation/{run}@{run_version}/{dataset}@{version}", rows, owner)
