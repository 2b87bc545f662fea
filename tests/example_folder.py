"""What a reader of the manual is taken to have: some files, and a workspace in use."""

import csv
import shutil
import socket
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import soundfile
from encoders import write_whisper
from kit import tiny_design, write_tone

from earmark.workspace import database
from earmark.workspace.schemas.curation import Vote

PITCHES = {"dishes": 6000, "siren": 3000, "dog bark": 500, "cutlery": 1400}
TAKES = [(label, take) for label in PITCHES for take in range(5)]
NAMES = {"web", "web-mixed", "mine", "rooms", "streets", "tagger"}
CRAWLED = ["home: dishes", "home: cutlery", "siren", "dog bark"]  # Two are labels of TUT's.
AUDIOSET = {"balanced_train": 12, "eval": 3, "unbalanced_train": 120}

SETTINGS = """
[crawl]
source = "{site}"

[train]
model = "probe"
encoder = "{encoder}"
epochs = 3

[fetch]
workers = 1

[machine]
workers = 1

[schedule]
port = {port}
"""


def write_files():
    """Into the working directory. Returns the design of a sandbox with these sounds."""
    for label, take in TAKES:
        _tone(f"esc10/{label}/{take}.wav", label, take, seconds=2)
    Path("esc50").symlink_to("esc10")
    for take in range(5):
        write_tone(Path(f"backgrounds/{take}.wav"), 60, 2, seed=take)
        write_tone(Path(f"rooms/room/{take}.wav"), 70, 2, seed=10 + take)
        write_tone(Path(f"streets/street/{take}.wav"), 90, 2, seed=20 + take)
    quiet = np.random.default_rng(0).normal(0, 0.005, 44_100)
    heard = np.concatenate([quiet, soundfile.read("esc10/siren/0.wav")[0] / 4, quiet])
    for name in ("kitchen.wav", "night.flac", "yard.mp4", "garden.mp4"):
        soundfile.write(name, heard, 44_100, format="FLAC")  # Files are known by their content.
    write_tone(Path("card/S4A01234_20240601_230000.wav"), PITCHES["dog bark"], seconds=2)
    write_whisper(Path("path/to/checkpoint"))
    _table("answers.csv", "file,start_s,end_s,label,correct", [("kitchen.wav", 1, 3, "siren", "y")])
    Path("labels.txt").write_text("siren\ndog bark\n")
    _table("clips.csv", "source,labels", [(f"esc10/{x}/{n}.wav", x) for x, n in TAKES])
    spans = [(f"esc10/{x}/{n}.wav", x, 0.5, 1.5) for x, n in TAKES]
    _table("mine.csv", "source,labels,start,end", spans)
    _write_published_datasets()
    _write_audioset()
    sounds = Path("esc10").resolve()
    return tiny_design(sounds=sounds, labels=4, videos_per_label=6, dead=0.15, density=0.9)


def fill(workspace, earmark, site):
    """Make each of `NAMES`, and rows for every query that is shown."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        ours = {"encoder": Path("path/to/checkpoint").resolve(), "port": free.getsockname()[1]}
    workspace.create()
    workspace.settings_file.write_text(SETTINGS.format(site=site.url, **ours))
    earmark("import", "csv", "mine.csv", "--name", "mine")
    for name in ("rooms", "streets"):
        earmark("import", "folder", name, "--name", name)
    earmark("crawl", *CRAWLED, "--name", "web")
    earmark("train", "web", "--name", "tagger", "--seed", 1)
    earmark("train", "web", "--name", "tagger", "--replace")
    earmark("evaluate", "tagger", "web")
    earmark("mix", "web", "--background", "rooms", "--background", "streets", "--name", "web-mixed")
    earmark("evaluate", "tagger", "web-mixed")
    earmark("compare", "tagger", "--on", "web")
    earmark("detect", "tagger", "web")
    earmark("audit", "web")
    _vote_a_label_down(workspace)

    shutil.copy(site.write_lists(Path("sandbox-lists")).events, "events.csv")
    tested = database.rows(workspace, "FROM clips WHERE dataset = 'web' AND split = 'test'")
    scores = [(c["clip_id"], x, int(x in c["labels"])) for c in tested for x in CRAWLED]
    _table("ast.csv", "clip_id,label,score", scores)


def _vote_a_label_down(workspace):
    [clip] = database.rows(
        workspace,
        "FROM clips WHERE dataset = 'web' AND split = 'train' AND status = 'ready' LIMIT 1",
    )
    asked = clip["item_id"], clip["start_s"], clip["end_s"], clip["labels"][0]
    votes = [Vote(*asked, f"rater {n}", n == 0, False, n, datetime.now(UTC)) for n in range(3)]
    workspace.store.append("votes", {"votes": votes})


def _write_published_datasets():
    esc, urban, tut = [], [], []
    for n, (label, take) in enumerate(TAKES):
        esc.append((f"{take + 1}-{n}-A-0.wav", label, True))
        _tone(f"ESC-50-master/audio/{esc[-1][0]}", label, 100 + n)
        urban.append((f"{100 + n}-0-0-0.wav", 100 + n, take + 1, label))
        _tone(f"UrbanSound8K/audio/fold{take + 1}/{urban[-1][0]}", label, 200 + n)
        tut.append(f"audio/home/a{n}.wav\thome\t0\t1\t{label}\tm\n")
        _tone(f"TUT-sound-events-2016-development/audio/home/a{n}.wav", label, 300 + n)
    _table("ESC-50-master/meta/esc50.csv", "filename,category,esc10", esc)
    _table("UrbanSound8K/metadata/UrbanSound8K.csv", "slice_file_name,fsID,fold,class", urban)
    Path("TUT-sound-events-2016-development/meta.txt").write_text("".join(tut))
    shutil.copytree("ESC-50-master", "ESC-10")


def _write_audioset():
    _table("lists/class_labels_indices.csv", "mid,display_name", enumerate(PITCHES))
    lists = {f"lists/{name}_segments.csv": rows for name, rows in AUDIOSET.items()}
    for place, (file, rows) in enumerate({**lists, "validation.csv": 3}.items()):
        segments = [(f"video{place}{n:05}", 30, 40, n % 3) for n in range(rows)]
        _table(file, "YTID,start_seconds,end_seconds,positive_labels", segments)
    Path("classes-40.csv").write_text("siren\ndog bark\n")
    write_tone(Path("audioset-audio/Yvideo000000.wav"), seconds=10, rate=8000)


def _tone(path, label, take, seconds=1):
    write_tone(
        Path(path), PITCHES[label] * (1 + take % 5 / 50), seconds, seed=PITCHES[label] + take
    )


def _table(path, header, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w") as file:
        csv.writer(file).writerows([header.split(","), *rows])
