"""What a study compares."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.workspace import Workspace
from earmark.workspace.settings import Train
from earmark.workspace.versions import Recipe, Version

Kind = Literal["density", "corruption", "wild"]
PADS_S = (0, 10, 25)
RATES = (0, 1, 2, 4, 5, 10, 20, 30, 40, 50)


def parse_rates(text: str | None) -> list[float]:
    """The paper's grid, unless told otherwise. The baseline, 0, is always added."""
    parts = re.split(r"[,\s]+", text.strip(", ")) if text is not None else map(str, RATES)
    rates = [float(part) if re.fullmatch(r"\d+(\.\d+)?", part) else -1 for part in parts]
    if not all(0 <= rate <= 100 for rate in rates) or not any(rates):
        raise InputError(f'--rates "{text}" should be percentages up to 100, such as 0,10,30,50.')
    return sorted({0.0, *rates})


@dataclass(frozen=True)
class Condition:
    """One way to make the training clips."""

    name: str
    dataset: Version
    pad_s: float | None = None
    rate: float | None = None

    @property
    def level(self) -> float | None:
        return self.rate if self.pad_s is None else self.pad_s


@dataclass(frozen=True)
class Study:
    name: str
    kind: Kind
    dataset: Version
    """The baseline trains on it, and every run is validated and tested on it."""
    conditions: Sequence[Condition]
    seeds: Sequence[int]
    settings: Train

    @classmethod
    def of(
        cls, workspace: Workspace, settings: Train, reference: str, design: Mapping[str, Any]
    ) -> "Study":
        """As a job records it. `design` has its name, kind and seeds, and its rates or crawl."""
        kind, dataset = design["kind"], catalog.find(workspace, reference)
        if kind == "density":
            conditions = [Condition(f"pad{pad_s}", dataset, pad_s=pad_s) for pad_s in PADS_S]
        elif kind == "corruption":
            conditions = [Condition(f"r{rate:g}", dataset, rate=rate) for rate in design["rates"]]
        else:
            crawl = catalog.find(workspace, design["crawl"])
            conditions = [Condition("curated", dataset), Condition("wild", crawl)]
        seeds = range(settings.seed, settings.seed + design["seeds"])
        return cls(design["name"], kind, dataset, conditions, seeds, settings)

    @property
    def inputs(self) -> list[Version]:
        return list(dict.fromkeys(condition.dataset for condition in self.conditions))

    @property
    def recipe(self) -> Recipe:
        """Seeds and rates are not part of it: a study may gain more of either."""
        return {
            "kind": self.kind,
            "datasets": [dataset.name for dataset in self.inputs],
            **{name: value for name, value in self.settings.shaping.items() if name != "seed"},
        }

    def trials(self) -> list[tuple[Condition, int]]:
        """Seed by seed, so that the first comparison is there early."""
        return [(condition, seed) for seed in self.seeds for condition in self.conditions]

    def name_of(self, condition: Condition, seed: int | None = None) -> str:
        """For a run, or for a dataset that the study derives."""
        return f"{self.name}-{condition.name}" + ("" if seed is None else f"-seed{seed}")
