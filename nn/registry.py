"""The models by name, and what planning a run needs to know about each.

Networks and trainers are named as strings and imported on first use, so that the settings and
`--help` can read the registry without loading torch.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

ModelName = str
"""A key of `MODELS`, or a user's own model as "package.module:Class"."""


@dataclass(frozen=True)
class MelParams:
    n_mels: int
    sr: int = 44_100
    n_fft: int = 1024
    hop_length: int = 512


@dataclass(frozen=True)
class Segmentation:
    """How a model divides frames into segments, and which frames a segment's scores depend on."""

    frames: int
    hop: int
    hops_before: int
    frames_after: int
    is_exclusive: bool = False
    """Whether only a segment's best label can be part of an event."""


@dataclass(frozen=True)
class ModelSpec:
    network: str
    """A `Tagger`, as "module:Class" within this package."""
    trainer: str | None
    """Its `Trainer`, named in the same way. The probe has none: it is trained by cross-fitting."""
    log_mels: MelParams | None
    """Its input. None means a pretrained encoder's embeddings."""
    recipes: dict[str, dict[str, float]]
    """Default hyperparameters, for each value of the setting `train.recipe`."""
    weight_bytes: float
    """The rough size of its weights, for checking disk space."""
    fewest_labels: int = 1
    samples_by_group: bool = False
    """Whether its trainer samples by the clips' groups, which then belong in a run's key."""
    segmentation: Segmentation | None = None
    """Its network's, for scoring a stream without torch. With None, the network is asked."""


MODELS = {
    "piczak": ModelSpec(
        network="piczak:Piczak",
        trainer="trainers:SegmentTrainer",
        log_mels=MelParams(n_mels=60, sr=22_050),
        recipes={
            "default": {"epochs": 20, "batch_size": 128, "learning_rate": 0.03},
            "paper": {"epochs": 150, "batch_size": 1000, "learning_rate": 0.01},
        },
        weight_bytes=120e6,
        fewest_labels=2,
        samples_by_group=True,
        segmentation=Segmentation(101, 10, hops_before=1, frames_after=10, is_exclusive=True),
    ),
    "probe": ModelSpec(
        network="probe:Probe",
        trainer=None,
        log_mels=None,
        recipes={"default": {"epochs": 20, "batch_size": 16, "learning_rate": 3e-4}},
        weight_bytes=40e6,
        segmentation=Segmentation(2, 1, hops_before=61, frames_after=1),
    ),
    "walnet": ModelSpec(
        network="walnet:WalNet",
        trainer="trainers:MILTrainer",
        log_mels=MelParams(n_mels=128),
        recipes={"default": {"epochs": 20, "batch_size": 8, "learning_rate": 3e-4}},
        weight_bytes=20e6,
        segmentation=Segmentation(128, 64, hops_before=2, frames_after=96),
    ),
}

CUSTOM = ModelSpec(
    network="custom:CustomTagger",
    trainer="custom:CustomTrainer",
    log_mels=MODELS["walnet"].log_mels,
    recipes={"default": {"epochs": 20, "batch_size": 8, "learning_rate": 1e-3}},
    weight_bytes=20e6,
)
"""Every model of a user's own. They share one spec, so planning never imports a user's code."""

CHOICES = (
    f"{', '.join(map(repr, MODELS))} or your own, as package.module:Class. "
    "The class Cnn in nets/cnn.py is nets.cnn:Cnn"
)
"""The valid names, for messages."""


def is_custom(model: ModelName) -> bool:
    """Whether the name has the form "package.module:Class"."""
    module, _, attribute = model.partition(":")
    return all(part.isidentifier() for part in (*module.split("."), attribute))


def is_valid(model: ModelName) -> bool:
    return model in MODELS or is_custom(model)


def model_spec(model: ModelName) -> ModelSpec:
    return CUSTOM if is_custom(model) else MODELS[model]


AUTO_ENCODER = "auto"
"""The setting that leaves the choice of an encoder to earmark."""


def takes_encoder(model: ModelName) -> bool:
    return model in MODELS and MODELS[model].log_mels is None


def import_class(path: str) -> Any:
    """Import a spec's `network` or `trainer`."""
    return resolve_name(f"{__package__}.{path}")
