"""`export --as audio` and `--as paths`."""

import csv
import json
import os
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
from kit import files_in, write_label_folders, write_tone
from stock import Stock

from earmark.export import audio_folder

RATE = 44_100
LOAD = """
import datasets, json, sys
def described(row):
    samples = row["audio"].get_all_samples()
    return [row["labels"], samples.sample_rate, list(samples.data.shape)]
loaded = datasets.load_dataset("audiofolder", data_dir=sys.argv[1])
print(json.dumps({s: {r["clip_id"]: described(r) for r in rows} for s, rows in loaded.items()}))
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def listed(earmark, tmp_path):
    """Import rows of source, labels, id, start, end and split as the dataset `d`."""

    def run(*rows):
        with (tmp_path / "d.csv").open("w") as file:
            csv.writer(file).writerows([["source", "labels", "id", "start", "end", "split"], *rows])
        earmark("import", "csv", "d.csv", "--name", "d")

    for seed, name in enumerate("abc"):
        write_tone(tmp_path / f"{name}.wav", seconds=3, seed=seed)
    return run


@pytest.fixture
def tones(earmark, tmp_path):
    earmark("import", "folder", write_label_folders(tmp_path / "tones"), "--name", "tones")


def samples_by_id(folder):
    return {
        row["clip_id"]: soundfile.read(table.parent / row["file_name"], dtype="int16")[0]
        for table in folder.glob("*/metadata.parquet")
        for row in pq.read_table(table).to_pylist()
    }


@pytest.mark.slow
def test_the_datasets_library_loads_it_whatever_the_ids(earmark, listed, tmp_path):
    listed(
        ["a.wav", "=1+1|<b>dog</b>", "../../test/x", 0, 1, "train"],
        ["a.wav", "../up", "-eval-" + "x" * 300, 0.5, 2.5, "train"],
        ["b.wav", "", "train_1", "", "", "val"],
        ["c.wav", "007", "1", 1, 1.5, "test"],
    )
    earmark("export", "d", "my test set/dev")
    offline = os.environ | {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    loaded = subprocess.check_output([sys.executable, "-c", LOAD, "my test set/dev"], env=offline)
    assert json.loads(loaded) == {
        "train": {
            "../../test/x": [["<b>dog</b>", "=1+1"], RATE, [1, RATE]],
            "-eval-" + "x" * 300: [["../up"], RATE, [1, 2 * RATE]],
        },
        "validation": {"train_1": [[], RATE, [1, 3 * RATE]]},
        "test": {"1": [["007"], RATE, [1, RATE // 2]]},
    }


def test_clips_are_cut_to_the_sample_and_widened_ones_slide_inward(earmark, listed, tmp_path):
    listed(["a.wav", "x", "late", 2.5, 3, "train"], ["b.wav", "x", "held", 1, 1.25, "test"])
    earmark("expand", "d", "--pad", 0.5, "--name", "wide")
    earmark("export", "wide", "out")
    a, b = (soundfile.read(name, dtype="int16")[0] for name in ("a.wav", "b.wav"))
    cut = samples_by_id(tmp_path / "out")
    assert np.array_equal(cut["late"], a[round(1.5 * RATE) :])
    assert np.array_equal(cut["held"], b[RATE : round(1.25 * RATE)])


def test_other_rates_and_channels_become_mono_at_one_rate(earmark, listed, tmp_path):
    time = np.arange(4 * 16_000) / 16_000
    tone = 0.3 * np.sin(2 * np.pi * 500 * time) * (time >= 2)
    soundfile.write("stereo.wav", np.stack([tone, tone], axis=1), 16_000)
    listed(["stereo.wav", "x", "onset", 1.5, 2.5, "train"])
    earmark("export", "d", "out")
    cut = samples_by_id(tmp_path / "out")["onset"]
    assert cut.shape == (RATE,)
    assert np.flatnonzero(abs(cut) > 1000)[0] / RATE == pytest.approx(0.5, abs=0.001)


def test_it_names_no_local_path_and_imports_again(earmark, tones, tmp_path, rows):
    earmark("export", "tones", "out")
    tables = [pq.read_table(file).to_pylist() for file in tmp_path.glob("out/*/*.parquet")]
    texts = [(tmp_path / "out" / name).read_text() for name in ("README.md", "clips.csv")]
    assert tmp_path.name not in str([tables, texts])
    earmark("import", "csv", "out/clips.csv", "--name", "back")
    same = "SELECT clip_id, labels, split FROM clips WHERE dataset = '{}' ORDER BY ALL"
    assert rows(same.format("back")) == rows(same.format("tones"))


def test_clips_without_audio_are_counted_by_reason(earmark, listed, tmp_path):
    (tmp_path / "b.wav").write_text("no sound")
    sources = ["a.wav", "b.wav", "aaaaaaaaaaa", "bbbbbbbbbbb"]
    listed(*([source, "x", "", "", "", "train"] for source in sources))
    ran = earmark("export", "d", "out")
    assert "1 of 4 clips" in ran.out
    for told in (ran.err, (tmp_path / "out/README.md").read_text()):
        assert "2 left out: not fetched yet" in told
        assert "1 left out: gone or unusable" in told


def test_a_recording_that_no_longer_decodes_costs_only_its_own_clips(earmark, listed, tmp_path):
    damaged = write_tone(tmp_path / "other.wav", rate=8000)
    listed(["a.wav", "x", "kept", "", "", "train"], ["other.wav", "x", "", "", "", "test"])
    earmark("export", "d", "first", "--as", "paths")
    stat = damaged.stat()
    damaged.write_bytes(bytes(stat.st_size))
    os.utime(damaged, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert "1 left out: no longer decodes" in earmark("export", "d", "out").err
    assert list(samples_by_id(tmp_path / "out")) == ["kept"]


def test_paths_copies_nothing_and_gives_times_within_each_file(earmark, listed, tmp_path):
    listed(["a.wav", "x|y", "part", 1, 2.5, "train"], ["b.wav", "", "whole", "", "", "val"])
    earmark("export", "d", "out", "--as", "paths")
    assert sorted(file.name for file in files_in(tmp_path / "out")) == ["README.md", "clips.csv"]
    with (tmp_path / "out/clips.csv").open() as file:
        assert [row[:6] for row in csv.reader(file)][1:] == [
            [str(tmp_path / "a.wav"), "x|y", "part", "1", "2.5", "train"],
            [str(tmp_path / "b.wav"), "", "whole", "0", "3", "val"],
        ]


@pytest.mark.parametrize(
    ("folder", "message"),
    [
        ("tones", "already holds chirp"),
        ("tones/chirp/0.wav", "is a file"),
        ("tones/chirp/0.wav/out", "is a file"),
        ("workspace/cache/out", "gc"),
    ],
)
def test_a_place_that_is_taken_is_refused_untouched(earmark, tones, tmp_path, folder, message):
    before = files_in(tmp_path)
    assert message in earmark("export", "tones", folder, status=2).err
    assert files_in(tmp_path) == before


def test_an_empty_working_directory_is_filled_in_place(earmark, tones, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir("empty")
    earmark("export", "tones", ".")
    assert sorted(os.listdir()) == ["README.md", "clips.csv", "test", "train", "validation"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left"), 1)]
)
def test_an_export_that_stops_leaves_nothing(earmark, tones, tmp_path, monkeypatch, fault, status):
    cut, done = audio_folder.cut_spans, []

    def cut_a_few(*arguments):
        if len(done) > 3:
            raise fault
        done.append(cut(*arguments))

    monkeypatch.setattr(audio_folder, "cut_spans", cut_a_few)
    earmark("export", "tones", "new/out", status=status)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["tones", "workspace"]


def test_a_file_that_appears_meanwhile_is_kept(earmark, tones, tmp_path, monkeypatch):
    cut = audio_folder.cut_spans

    def cut_and_intrude(*arguments):
        cut(*arguments)
        (tmp_path / "out/README.md").write_text("mine")

    (tmp_path / "out").mkdir()
    monkeypatch.setattr(audio_folder, "cut_spans", cut_and_intrude)
    earmark("export", "tones", "out", status=2)
    assert files_in(tmp_path / "out") == {tmp_path / "out/README.md": b"mine"}


def test_a_password_in_an_address_is_in_no_file(earmark, listed, workspace, tmp_path):
    private, public = "https://me:hunter2@example.org/a.wav", "https://example.org/b.wav"
    listed(*([url, "dog", "", 0, 0.5, "train"] for url in (private, public)))
    write_tone(workspace.root / "tone.wav")
    Stock(workspace).fetch([private, public], path="tone.wav")
    assert "1 clip: given another id" in earmark("export", "d", "out").err

    described = pq.read_table(tmp_path / "out/train/metadata.parquet").to_pylist()
    texts = [(tmp_path / "out" / name).read_text() for name in ("clips.csv", "README.md")]
    assert "hunter2" not in repr([described, texts])
    assert f"{public}@0-0.5" in {row["clip_id"] for row in described}

    assert "1 clip: given another id" in earmark("export", "d", "paths", "--as", "paths").err
    assert "hunter2" not in "".join(file.read_text() for file in (tmp_path / "paths").iterdir())
