import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
USE = """
import numpy as np
from earmark.audio.specs import SPECS
from earmark.nn import models, training
from earmark.nn.clips import Labelled
from earmark.nn.method import Recipe
from earmark.workspace.settings import Train
from pathlib import Path

class Clips:
    lengths = [3] * 8
    def read(self, index):
        return np.full((3, SPECS["linear"].bands), 20 * (-1) ** index, np.float16)

settings, clips = Train(model="linear"), Labelled(Clips(), np.arange(8)[:, None] % 2 == [0, 1])
recipe = Recipe(settings.epochs, settings.batch_size, settings.learning_rate, 0, "cpu")
fit = training.fit(
    models.build("linear", 2), clips, clips, recipe,
    checkpoint=Path("checkpoint"), quality=lambda *_: 0, advance=int,
)
print(len(fit.epochs), fit.epochs[-1].val_loss < fit.epochs[0].val_loss)
from earmark.cli import app
app(["train", "--help"])
"""


def test_the_one_file_in_the_manual_is_a_whole_model(tmp_path):
    shutil.copytree(ROOT / "earmark", tmp_path / "earmark")
    [source] = re.findall(r"```py\n(.*?)```", (ROOT / "docs/contributing.md").read_text(), re.S)
    (tmp_path / "earmark/nn/linear.py").write_text(source)
    ran = subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, capture_output=True, text=True)
    assert ran.stdout.startswith("5 True\n"), ran.stderr
    assert "linear" in ran.stdout
