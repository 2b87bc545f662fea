"""The file in a probe's folder that teaching starts from: its untaught head, and its replay."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from earmark.errors import InputError
from earmark.nn.models import Tagger
from earmark.nn.teaching import Replay
from earmark.runs.saved_model import TEACHING, can_fine_tune
from earmark.workspace import filesystem

_HEAD = ("hidden.weight", "hidden.bias", "output.weight", "output.bias")


def write(folder: Path, untaught: Tagger, replay: Replay) -> None:
    head = {name: untaught.state_dict()[name].cpu().contiguous() for name in _HEAD}
    with filesystem.atomic_write(folder / TEACHING) as tmp:
        tmp.write_bytes(safetensors.torch.save(head | vars(replay)))


def restore(folder: Path, model: Tagger) -> Replay | None:
    """Give a run's model its untaught head. Other models, and older probes, have no such file."""
    if not can_fine_tune(folder):
        return None
    try:
        stored = safetensors.torch.load_file(folder / TEACHING)
        model.n_labels = len(stored["output.bias"])
        model.load_weights(model.state_dict() | {name: stored[name] for name in _HEAD})
        return Replay(stored["segments"], stored["targets"])
    except (SafetensorError, RuntimeError, KeyError):
        raise InputError(f"{folder / TEACHING} is damaged. Train the run again.") from None
