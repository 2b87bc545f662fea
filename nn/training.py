"""The loop over epochs: train, validate, write a checkpoint, and keep the best epoch."""

import hashlib
import io
import os
import time
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from . import devices
from .clips import LabelledClips
from .inference import clip_logits
from .models import Tagger, trainer_class
from .trainers import TrainConfig, Trainer, require_finite

ValidationMetric = Callable[[NDArray[np.bool_], NDArray[np.float32]], float]
"""Maps (clips, labels) targets and scores to a validation metric. Higher is better."""


@dataclass(frozen=True)
class EpochMetrics:
    epoch: int
    train_loss: float
    val_loss: float
    val_map: float
    seconds: float


@dataclass(frozen=True)
class FitResult:
    epochs: list[EpochMetrics]
    best_epoch: int


def fit(
    model: Tagger,
    train: LabelledClips,
    val: LabelledClips,
    config: TrainConfig,
    *,
    checkpoint: Path,
    quality: ValidationMetric,
    advance: Callable[[int], None],
) -> FitResult:
    """Train a new model, and leave it holding the weights of its best validation epoch.

    `checkpoint` is rewritten after every epoch, and resuming from it gives the same weights.
    `quality` picks the best epoch.
    `advance` counts training frames, out of `epochs * sum(lengths)`.
    """
    _validate(model, train, val, config)
    devices.keep_freed_memory()
    model.to(devices.choose(config.device))
    trainer: Trainer = trainer_class(model)(model, train, config)
    history: list[EpochMetrics] = []
    best_weights: dict[str, Tensor] = {}

    key = _checkpoint_key(model, train, val, config)
    if saved := load_checkpoint(checkpoint, key):
        model.load_state_dict(saved["weights"])
        trainer.optimiser.load_state_dict(saved["optimiser"])
        history = [EpochMetrics(**epoch) for epoch in saved["history"]]
        best_weights = saved["best_weights"]
        advance(len(history) * sum(train.clips.lengths))

    for number in range(len(history) + 1, config.epochs + 1):
        started = time.perf_counter()
        train_loss = trainer.epoch(number, advance)
        logits = clip_logits(model, val.clips, config.device)
        val_loss = require_finite(trainer.loss(logits, val.targets), number)
        val_map = float(quality(val.targets, logits.sigmoid().numpy()))
        history.append(
            EpochMetrics(number, train_loss, val_loss, val_map, time.perf_counter() - started)
        )
        if _best_epoch(history) == number:
            best_weights = {name: value.clone() for name, value in model.state_dict().items()}
        state = {
            "weights": model.state_dict(),
            "optimiser": trainer.optimiser.state_dict(),
            "history": [asdict(epoch) for epoch in history],
            "best_weights": best_weights,
        }
        save_checkpoint(checkpoint, key, state)

    model.load_state_dict(best_weights)
    model.eval()
    return FitResult(history, _best_epoch(history))


def save_checkpoint(path: Path, key: str, state: dict[str, Any]) -> None:
    """Replace the checkpoint atomically, so that a crash leaves the old one or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    # Through memory, because torch's own writer turns a full disk into an obscure RuntimeError.
    content = io.BytesIO()
    torch.save({"key": key, "state": state}, content)
    try:
        with partial.open("wb") as file:
            file.write(content.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_checkpoint(path: Path, key: str) -> dict[str, Any] | None:
    """The saved state, or None if the file is missing or truncated, or has another key."""
    if not zipfile.is_zipfile(path):
        return None
    saved = torch.load(path, map_location="cpu", weights_only=True)
    return saved["state"] if saved["key"] == key else None


def _best_epoch(history: list[EpochMetrics]) -> int:
    """The epoch with the highest mAP, then the lowest loss. An undefined mAP ranks last."""
    return max(history, key=lambda e: (np.nan_to_num(e.val_map, nan=-np.inf), -e.val_loss)).epoch


def _checkpoint_key(
    model: Tagger, train: LabelledClips, val: LabelledClips, config: TrainConfig
) -> str:
    """A hash of the model, the config and the data, but not the device, which may change."""
    # Checkpoints that are already on disk were keyed with the config under this name.
    hyperparameters = repr(replace(config, device="")).replace(type(config).__name__, "Recipe")
    digest = hashlib.sha256(f"{model} {model.pooling} {hyperparameters}".encode())
    for split in (train, val):
        digest.update(np.asarray(split.clips.lengths, np.int64).tobytes())
        digest.update(split.targets.tobytes())
    return digest.hexdigest()


def _validate(model: Tagger, train: LabelledClips, val: LabelledClips, config: TrainConfig) -> None:
    if config.epochs < 1 or config.batch_size < 1:
        raise ValueError("Training needs at least one epoch, and at least one clip per batch.")
    for name, split in (("training", train), ("validation", val)):
        clips, labels = split.targets.shape
        if clips == 0:
            raise ValueError(f"There are no {name} clips.")
        if labels != model.n_labels:
            raise ValueError(f"The model has {model.n_labels} labels, the {name} clips {labels}.")
