import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from earmark.nn.registry import CUSTOM, MODELS, import_class, is_custom

ROOT = Path(__file__).parents[2]
NETWORK = """
import torch
from .models import Tagger

class Linear(Tagger):
    segment_frames, segment_hop, context_hops = 1, 1, 0

    def __init__(self, n_labels, pooling):
        super().__init__(n_labels, pooling)
        self.output = torch.nn.Linear(64, n_labels)

    def forward(self, logmels):
        return [self.output(logmel.float() / 100).float() for logmel in logmels]
"""
ENTRY = """MODELS = {
    "linear": ModelSpec(
        network="linear:Linear",
        trainer="trainers:MILTrainer",
        log_mels=MelParams(n_mels=64),
        recipes={"default": {"epochs": 5, "batch_size": 8, "learning_rate": 0.01}},
        weight_bytes=1e6,
    ),
"""
USE = """
import numpy as np
from earmark.audio.specs import SPECS
from earmark.nn import models, training
from earmark.nn.clips import LabelledClips
from earmark.nn.trainers import TrainConfig
from earmark.workspace.settings import TrainSettings
from pathlib import Path

class Clips:
    lengths = [3] * 8
    def read(self, index):
        return np.full((3, SPECS["linear"].bands), 20 * (-1) ** index, np.float16)

settings = TrainSettings(model="linear")
clips = LabelledClips(Clips(), np.arange(8)[:, None] % 2 == [0, 1])
config = TrainConfig(settings.epochs, settings.batch_size, settings.learning_rate, 0, "cpu")
fit = training.fit(
    models.build("linear", 2), clips, clips, config,
    checkpoint=Path("checkpoint"), quality=lambda *_: 0, advance=int,
)
print(len(fit.epochs), fit.epochs[-1].val_loss < fit.epochs[0].val_loss)
from earmark.cli import app
app(["train", "--help"])
"""


@pytest.mark.slow
def test_a_built_in_model_is_one_file_and_one_entry(tmp_path):
    shutil.copytree(ROOT / "earmark", tmp_path / "earmark")
    (tmp_path / "earmark/nn/linear.py").write_text(NETWORK)
    registry = tmp_path / "earmark/nn/registry.py"
    registry.write_text(registry.read_text().replace("MODELS = {\n", ENTRY))
    ran = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.startswith("5 True\n"), ran.stderr
    assert "linear" in ran.stdout


def test_the_registry_loads_neither_torch_nor_numpy():
    code = "import sys, earmark.nn.registry; sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("spec", [*MODELS.values(), CUSTOM], ids=lambda spec: spec.network)
def test_each_entry_names_classes_that_exist(spec):
    assert isinstance(import_class(spec.network), type)
    assert isinstance(import_class(spec.trainer), type) if spec.trainer else not spec.log_mels


@pytest.mark.parametrize("name", ["a", "a:", ":B", "a..b:C", ".a:B", "../a:B", "a:B.c", "a:B:C"])
def test_only_a_module_and_a_class_name_a_custom_model(name):
    assert is_custom("a.b:C")
    assert not is_custom(name)
