"""The design of a study, its conditions and seeds, and the checks that it can be run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Literal

import pyarrow.compute as pc

from earmark.datasets import catalog, clip_table, corruption
from earmark.errors import InputError
from earmark.nn.registry import AUTO_ENCODER
from earmark.runs import kept_encoder, model_source, selection
from earmark.runs.model_source import ModelSource
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.datasets import SPLITS, Split
from earmark.workspace.settings import TrainSettings
from earmark.workspace.versions import Recipe, Version

StudyKind = Literal["density", "corruption", "wild"]
PADS_S = (0, 10, 25)
RATES = (0, 1, 2, 4, 5, 10, 20, 30, 40, 50)


def plan_id(name: str) -> str:
    """The id of the part that stores a study's snapshot."""
    return f"study/{name}"


def parse_rates(text: str | None) -> list[float]:
    """Corruption rates in percent, by default the paper's. The baseline, 0, is always added."""
    parts = re.split(r"[,\s]+", text.strip(", ")) if text is not None else map(str, RATES)
    rates = [float(part) if re.fullmatch(r"\d+(\.\d+)?", part) else -1 for part in parts]
    # Fractions such as 0.1,0.3 would train every run on almost the same labels.
    if min(rates) < 0 or not 1 <= max(rates) <= 100:
        raise InputError(
            f'--rates "{text}" should be percentages up to 100, the highest at least 1, '
            "such as 0,10,30,50."
        )
    return sorted({0.0, *rates})


@dataclass(frozen=True)
class Condition:
    """One arm of a study: a training set, perhaps padded or with corrupted labels.

    Its `repr` is part of a stored key, so renaming it or a field would outdate stored studies.
    """

    name: str
    dataset: Version
    pad_s: float | None = None
    rate: float | None = None

    @property
    def level(self) -> float | None:
        """The value of the variable that the study varies."""
        return self.rate if self.pad_s is None else self.pad_s


@dataclass(frozen=True)
class Study:
    """A run for every condition and seed."""

    name: str
    kind: StudyKind
    dataset: Version
    """The baseline trains on it, and every run is validated and tested on it."""
    conditions: Sequence[Condition]
    seeds: Sequence[int]
    settings: TrainSettings
    source: ModelSource | None
    """The code of a user's own model, read once for all the runs."""

    @classmethod
    def of(
        cls,
        workspace: WorkspaceDir,
        settings: TrainSettings,
        reference: str,
        design: Mapping[str, Any],
    ) -> "Study":
        """From a job's stored `design`: the name, kind and seeds, and the rates or the crawl."""
        kind, dataset = design["kind"], catalog.find(workspace, reference)
        if kind == "density":
            conditions = [Condition(f"pad{pad_s}", dataset, pad_s=pad_s) for pad_s in PADS_S]
        elif kind == "corruption":
            conditions = [Condition(f"r{rate:g}", dataset, rate=rate) for rate in design["rates"]]
        else:
            crawl = catalog.find(workspace, design["crawl"])
            conditions = [Condition("curated", dataset), Condition("wild", crawl)]
        seeds = range(settings.seed, settings.seed + design["seeds"])
        if settings.encoder == AUTO_ENCODER:
            plan = workspace.store.manifest_parts().get(plan_id(design["name"]))
            kept = kept_encoder.of_parts([plan]) or AUTO_ENCODER
            settings = settings.model_copy(update={"encoder": kept})
        source = model_source.find(settings, workspace.root)
        return cls(design["name"], kind, dataset, conditions, seeds, settings, source)

    @property
    def inputs(self) -> list[Version]:
        return list(dict.fromkeys(condition.dataset for condition in self.conditions))

    @property
    def recipe(self) -> Recipe:
        """Seeds and rates are not part of it: a study may gain more of either."""
        return {
            "kind": self.kind,
            "datasets": [dataset.name for dataset in self.inputs],
            **{name: value for name, value in self.settings.run_params.items() if name != "seed"},
        }

    def trials(self) -> list[tuple[Condition, int]]:
        """Ordered by seed, so that a first comparison of all the conditions is ready early."""
        return [(condition, seed) for seed in self.seeds for condition in self.conditions]

    def name_of(self, condition: Condition, seed: int | None = None) -> str:
        """The name of a run, or of a dataset that the study derives."""
        return f"{self.name}-{condition.name}" + ("" if seed is None else f"-seed{seed}")


def validate(workspace: WorkspaceDir, study: Study, may_fetch: bool) -> None:
    """Check that the datasets suit the study, before anything is fetched or trained."""
    if study.kind == "wild" and len(study.inputs) == 1:
        raise InputError("The wild study compares two different datasets.")
    for dataset in study.inputs:
        splits = SPLITS if dataset == study.dataset else SPLITS[:1]
        require_audio(workspace, dataset, splits, may_fetch)

    training = catalog.stored_table(workspace, study.dataset).filter(pc.field("split") == "train")
    if study.kind == "density":
        if not training.filter((pc.field("start_s") != 0) | pc.field("end_s").is_valid()):
            raise InputError(
                f"The training clips of {study.dataset} are whole items, and cannot be widened. "
                "The density study needs clips with a start and an end inside longer recordings."
            )
    elif rate := study.conditions[-1].rate:  # If the highest rate is impossible, say so now.
        corruption.move_labels(clip_table.labels(training), rate, Random(study.seeds[0]))


def require_audio(
    workspace: WorkspaceDir, dataset: Version, splits: Sequence[Split], may_fetch: bool
) -> None:
    """Check that each split has clips, and that it has audio or may fetch it."""
    clips = catalog.load_clips(workspace, dataset)
    for split in splits:
        selected = selection.in_split(dataset, clips, split)
        if not may_fetch and all(c.status == "pending" and not c.local_path for c in selected):
            raise InputError(
                f"The {split} split of {dataset} has no audio yet. Add --fetch to download "
                "it, or --dry-run to see what that takes."
            )
