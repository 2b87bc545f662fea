"""Write format-1.tar.xz. It needs the earmark of commit 7f4e960, and is not part of the tests.

    PYTHONPATH=tests OLD_CHECKOUT/.venv/bin/python tests/released/write_format_1.py

All the audio is synthesised, and the votes are made up.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import safetensors.numpy
import soundfile
from earmark.workspace.rows.votes import ReviewRule, Vote, VoteQueue
from encoders import write_whisper
from kit import tiny_design

import earmark
from earmark import sql
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.workspace import Workspace
from earmark.workspace.settings_file import write_settings

ARCHIVE = Path(__file__).resolve().with_name("format-1.tar.xz")
RATE = 8000


def run(*arguments, status=0):
    command = [Path(sys.executable).with_name("earmark"), *map(str, arguments)]
    assert subprocess.run(command).returncode == status


def tone(hz, seconds, seed):
    noise = np.random.default_rng(seed).normal(0, 0.002, round(seconds * RATE))
    return 0.3 * np.sin(2 * np.pi * hz * np.arange(len(noise)) / RATE) + noise


def write_tones(root):
    for label, hz in {"hum": 220, "whistle": 3000}.items():
        (root / label).mkdir(parents=True)
        for take in range(5):
            soundfile.write(
                root / label / f"{take}.flac", tone(hz + 9 * take, 0.4, hz + take), RATE
            )


def write_misread(root):
    """Each lasts 3 s, with a beep in its last second. That release misreads or refuses them."""
    root.mkdir()
    beep = np.concatenate([tone(0, 2, 0), tone(1000, 1, 1)])
    soundfile.write("beep.wav", beep, RATE)
    soundfile.write(root / "hot.wav", (beep * 1280).round() / 128, RATE, "FLOAT")
    ffmpeg = "ffmpeg -nostdin -v error -f lavfi -i"
    for command in (
        f"{ffmpeg} color=s=16x16:r=2:d=3 -itsoffset 1 -ss 1 -i beep.wav {root}/late.mp4",
        f"{ffmpeg} sine=300:d=3:r=8000 -i beep.wav -map 0 -map 1 -c:a flac "
        f"-disposition:a:0 0 -disposition:a:1 default {root}/track.mkv",
        f"ffmpeg -nostdin -v error -i beep.wav -f flac - > {root}/no-length.flac",
    ):
        subprocess.run(command, shell=True, check=True)
    rows = [f"{file.name},beep,test" for file in sorted(root.iterdir())]
    (root / "list.csv").write_text("\n".join(["source,labels,split", *rows]))


def make_compressible(weights):
    """Repeat the start of each large tensor, so that millions of weights take a few kB."""
    tensors = safetensors.numpy.load_file(weights)
    repeated = {name: np.resize(t.ravel()[:251], t.shape) for name, t in tensors.items()}
    safetensors.numpy.save_file(repeated, weights)


os.chdir(tempfile.mkdtemp())
workspace = Workspace.at("workspace")
root, world = workspace.root, World(tiny_design(videos_per_label=5, video_s=(3.1, 3.3)))
write_whisper(root / "encoder")
write_tones(root / "tones")
write_misread(root / "misread")
for file in root.glob("**/*.*"):
    os.utime(file, (1e9, 1e9))  # An archive keeps whole seconds.

with serve(world) as site:
    write_settings(
        workspace,
        {
            "crawl": {"labels": world.labels, "source": site.url, "limit": 5},
            "train": {"model": "probe", "encoder": "encoder"},
            "pipeline": {"clean": True},
        },
    )
    run("pipeline")
    late = shutil.copy(root / "misread" / "late.mp4", "served.mp4")
    server = subprocess.Popen([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "48211"])
    Path("links.csv").write_text(f"source,labels,split\nhttp://127.0.0.1:48211/{late},beep,test")
    run("import", "csv", "links.csv", "--name", "links")
    run("fetch", "links")
    server.kill()

run("import", "folder", root / "tones", "--name", "tones")
run("corrupt", "tones", "--rate", 60, "--name", "noisy")
run("expand", "web", "--pad", 1, "--name", "wide")
for model in ("walnet", "piczak"):
    run("train", "tones", "--model", model, "--name", model, "--epochs", 1)
    make_compressible(next(workspace.runs.glob(f"{model}-*/weights.safetensors")))
run("compare", "walnet", "piczak", "--on", "tones")
run("evaluate", "walnet", "tones")
run("detect", "tagger", "web")
run("export", "tagger", "exported-run", "--as", "run")

opened = earmark.open(root)
tested = opened.sql("FROM clips WHERE dataset = 'web' AND split = 'test'").to_pylist()
workspace.store.commit("review_rules", {"review_rules": [ReviewRule(1, 30)]})
for turn, clip in enumerate(tested, start=1):
    span = clip["item_id"], clip["start_s"], clip["end_s"], clip["labels"][0]
    vote = Vote(*span, "rater", True, False, turn, datetime.now(UTC))
    workspace.store.append(
        "dealt_votes", {"votes": [vote], "vote_queues": [VoteQueue(turn, "held_out")]}
    )

shutil.rmtree(workspace.cache)
run("import", "csv", root / "misread" / "list.csv", "--name", "misread")
run("features", "misread", "--spec", "piczak")
run("features", "links", "--spec", "piczak")

settings = workspace.settings_file.read_text()
workspace.settings_file.write_text(settings.replace("# min_free_gb = 1", "min_free_gb = 1e9"))
run("train", "noisy", "--name", "unfinished", status=1)
workspace.settings_file.write_text(settings)

views = {name: opened.sql(f"FROM {name}") for name in sql.folder("views")}
expected = {
    "views": {name: {"rows": len(t), "columns": t.column_names} for name, t in views.items()},
    "events": {
        name: [vars(event) for event in opened.run(name).tag("beep.wav", threshold=0)]
        for name in ("tagger", "walnet", "piczak")
    },
}
Path("expected.json").write_text(json.dumps(expected))
for leftover in (workspace.prefect_home, workspace.cache / "audio"):
    shutil.rmtree(leftover)
workspace.store.sweep(Path.unlink)
with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
    for name in ("workspace", "exported-run", "beep.wav", "expected.json"):
        archive.add(name)
