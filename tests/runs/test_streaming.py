"""Scoring a block at a time, with torch or ONNX, against scoring a whole clip as datasets are."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from encoders import write_ast, write_clap, write_whisper
from tone_runs import HUM, WHISTLE, scene, write_cnn, write_probe, write_scene

from earmark.audio import features, pretrained
from earmark.audio.specs import EmbeddingSpec, FeatureSpec
from earmark.nn import devices, encoders, inference
from earmark.nn.embedding_method import FORMAT_1, WHISPER
from earmark.nn.onnx_graph import Session
from earmark.nn.registry import Segmentation
from earmark.runs import detect_files, networks, onnx_export, saved_model
from earmark.runs.detector import ClipSpan, SegmentGrid, merge_into_events
from earmark.runs.streaming import EventDetector, SegmentScorer

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:At least one mel filter")]

SOUNDS = [(HUM, 2, 4), (WHISTLE, 6.5, 8)]
WRITERS = {
    "probe": write_probe,
    "walnet": partial(write_cnn, name="walnet"),
    "piczak": partial(write_cnn, name="piczak"),
}


@pytest.fixture(scope="module")
def run_and_export(tmp_path_factory):
    @cache
    def write(model):
        run = WRITERS[model](tmp_path_factory.mktemp(model) / "run")
        onnx_export.write(run, export := tmp_path_factory.mktemp("onnx"), ())
        return run, export

    return write


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    """bfloat16's rounding would hide small differences."""
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: False)


def whole_clip_scores(run, samples):
    spec = saved_model.read(run).spec
    frames = spec.frames(0, len(samples) / spec.rate)
    start, stop = spec.samples(frames)
    padded = np.pad(samples, (-start, spec.window))[: stop - start]
    clip = features.from_samples(padded, spec, "cpu")[: len(frames)]
    return inference.score_clip(saved_model.load_model(run), clip, "cpu")


def streamed_scores(folder, samples):
    scorer = SegmentScorer(network := networks.load(folder, "cpu"))
    cuts = np.sort(np.random.default_rng(0).integers(0, len(samples), 6))
    blocks = np.split(np.pad(samples, (network.spec.lead, 0)), cuts)
    return np.concatenate(
        [*map(scorer.feed, blocks), scorer.rest(len(samples) / network.spec.rate)]
    )


@pytest.mark.parametrize("model", WRITERS)
def test_blocks_and_exports_give_the_scores_of_a_whole_clip(run_and_export, model):
    run, export = run_and_export(model)
    rate, whole = saved_model.read(run).spec.rate, Session(export / "model.onnx")
    # The probe's running median looks 30 s back.
    long = scene(71.3 if model == "probe" else 8.3, [*SOUNDS, (HUM, 20, 45)], rate)
    clips = [long, long[: round(3.71 * rate)], long[: rate // 5]]
    expected = [whole_clip_scores(run, clip) for clip in clips]
    assert np.ptp(expected[0], axis=0).min() > 0.05
    for score in (partial(streamed_scores, run), partial(streamed_scores, export), whole):
        for clip, its in zip(clips, expected, strict=True):
            assert score(clip) == pytest.approx(its, abs=2e-3)


@pytest.mark.parametrize("model", ["walnet", "piczak"])
def test_blocks_and_exports_score_zero_in_digital_silence(run_and_export, model):
    run, export = run_and_export(model)
    rate = saved_model.read(run).spec.rate
    clip = scene(14.3, SOUNDS, rate)
    clip[3 * rate : 7 * rate] = clip[10 * rate :] = 0
    expected = whole_clip_scores(run, clip)
    is_audible = expected.any(axis=1)
    assert is_audible[0]
    assert np.count_nonzero(np.diff(is_audible)) == 3
    whole = Session(export / "model.onnx")(clip)
    for scores in (streamed_scores(run, clip), streamed_scores(export, clip), whole):
        assert scores.any(axis=1).tolist() == is_audible.tolist()
        assert scores == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("method", "width"), [(WHISPER, 2 * 64), (FORMAT_1, 2 * 4 * 16)])
def test_whisper_in_onnx_is_whisper_in_torch(tmp_path, method, width):
    found = pretrained.find(str(write_whisper(tmp_path, layers=3)), tmp_path)
    spec = EmbeddingSpec.for_encoder(replace(found, method=method, width=width))
    windows = scene(9, SOUNDS).reshape(3, -1) * np.float32([[1], [1e-3], [0]])
    expected = encoders.Whisper(tmp_path, spec.window, method, "cpu").embed(windows, 6)[:, 1:-1]
    assert features.embed_windows(windows, spec) == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize("write", [write_ast, write_clap])
def test_a_probe_on_another_encoder_is_exported(tmp_path, write):
    run = write_probe(tmp_path / "run", write)
    (export := tmp_path / "onnx").mkdir()
    onnx_export.write(run, export, ())
    expected = whole_clip_scores(run, samples := scene(5, SOUNDS))
    assert np.ptp(expected) > 0.5
    assert Session(export / "model.onnx")(samples) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("length", [1, 2, 5])
def test_events_are_those_of_the_sql_macro(length):
    """Each sample is a frame, and a segment's score is its first frame."""
    network = networks.Network(
        labels=("dog",),
        spec=FeatureSpec("samples", window=2, hop=1, bands=1, rate=10),
        segments=Segmentation(length, 1, hops_before=0, frames_after=1),
        features=lambda samples: samples[1:, None],
        classify=lambda frames: frames[: len(frames) - length + 1].astype(float),
    )
    rng = np.random.default_rng(0)
    scores = rng.choice(np.float32([0.1, 0.5, 0.9]), 500, p=[0.7, 0.15, 0.15])
    samples, detector = np.pad(scores, (1, length - 1)), EventDetector(network, [0.5])
    blocks = np.split(samples, np.sort(rng.integers(0, 500, 100)))
    found = [event for block in blocks for event in detector.feed(block)]
    found += detector.finish((len(samples) - 1) / 10)

    scores = np.append(scores, 0)  # A frame is centred on the end of the audio too.
    times = SegmentGrid(length, 1, 10).times(ClipSpan("c", 0, 60, 0), len(scores))
    same = {"clip_id": "c", "label": "dog", "threshold": 0.5}
    table = pa.table(times | {"score": scores} | {k: [v] * len(scores) for k, v in same.items()})
    expected = merge_into_events(table).drop_columns("clip_id").to_pylist()
    assert len(expected) > 20
    assert [vars(event) for event in found[1::2]] == expected
    assert [(e.start_s, e.end_s) for e in found[::2]] == [(e["start_s"], None) for e in expected]


def test_one_pass_gives_the_events_of_each_set_of_thresholds(run_and_export, tmp_path, monkeypatch):
    monkeypatch.setattr(detect_files, "_BATCH_S", 3)
    run, audio = run_and_export("probe")[0], str(write_scene(tmp_path / "a.wav", 10, SOUNDS))
    sets = [(0.5, 1), (1, 0.5), (0.5, 0.5)]
    together = detect_files.scan_at_thresholds(audio, run, sets, None, "cpu")
    assert [len(scanned.found) for scanned in together] == [1, 1, 2]
    assert together == [detect_files.scan_file(audio, run, each, None, "cpu") for each in sets]


def test_an_export_gives_the_same_events_with_neither_torch_nor_prefect(
    earmark, run_and_export, tmp_path
):
    run, audio = run_and_export("probe")[0], write_scene(tmp_path / "a.wav", 10, SOUNDS, 44_100)
    assert "Exported" in earmark("export", run, tmp_path / "onnx", "--as", "onnx").out
    expected = json.loads(earmark("detect", run, audio, "--format", "json").out)
    assert [event["label"] for event in expected] == [HUM, WHISTLE]
    absent = "import sys; sys.modules.update(torch=None, prefect=None, transformers=None)"
    command = [sys.executable, "-c", f"{absent}; from earmark.cli import main; main()"]
    found = subprocess.check_output([*command, "detect", tmp_path / "onnx", audio, "--format=json"])
    assert json.loads(found) == expected
    with audio.open("rb") as stdin:  # Nor does a probe on Whisper need them.
        lines = subprocess.check_output([*command, "listen", run, "-"], stdin=stdin)
    ends = [json.loads(line)["end_s"] for line in lines.splitlines()]
    assert ends[1::2] == [event["end_s"] for event in expected]
    assert "already" in earmark("export", tmp_path / "onnx", "x", "--as", "onnx", status=2).err


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("weights.bin", lambda data: data[:-20], "weights.bin is not as it was written"),
        ("features.onnx", lambda data: data[::-1], "features.onnx is not as it was written"),
        ("classifier.onnx", None, "classifier.onnx is missing"),
        ("run.json", None, "has no run.json"),
        ("run.json", lambda data: data[:-20], "run.json is damaged"),
    ],
)
def test_a_damaged_export_is_refused(earmark, run_and_export, tmp_path, file, damage, message):
    path = shutil.copytree(run_and_export("probe")[1], tmp_path / "copy") / file
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    audio = write_scene(tmp_path / "a.wav", 1, [])
    assert message in earmark("detect", path.parent, audio, status=2).err


def test_the_manuals_script_needs_only_onnxruntime_and_numpy(run_and_export, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    [site] = tmp_path.glob("venv/lib/*/site-packages")
    for package in ("numpy", "numpy.libs", "onnxruntime"):
        (site / package).symlink_to(Path(np.__file__).parents[1] / package)
    page = (Path(__file__).parents[2] / "docs/listening.md").read_text()
    (script := tmp_path / "tag.py").write_text(re.findall(r"```py\n(.*?)```", page, re.S)[0])
    for model in WRITERS:
        run, export = run_and_export(model)
        config = saved_model.read(run)
        audio = write_scene(tmp_path / "a.wav", 5, SOUNDS, config.spec.rate)
        command = [tmp_path / "venv/bin/python", "-I", script, export, audio]
        lines = subprocess.check_output(command, text=True, env={"PATH": os.defpath}).splitlines()
        scores = whole_clip_scores(run, scene(5, SOUNDS, config.spec.rate))
        expected = [config.labels[label] for _, label in np.argwhere(scores >= 0.5)]
        assert [line.split("\t")[1] for line in lines] == expected != []
        if model == "probe":
            times = [float(line.split("\t")[0]) for line in lines]
            assert 2 <= min(times) <= max(times) <= 4
