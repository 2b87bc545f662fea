"""What a probe learns from, and the thresholds that it gets, with a small untrained encoder."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from encoders import write_whisper
from kit import PITCHES
from stock import at

from earmark import load_run
from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.nn.segment_labels import POSITIVE, UNKNOWN
from earmark.runs import probe_training, saved_model, selection
from earmark.runs.probe_clips import ProbeClips
from earmark.runs.training_plan import TrainingInputs, plan_training
from earmark.workspace.schemas.curation import Vote
from earmark.workspace.settings import TrainSettings
from earmark.workspace.settings_file import write_settings

pytestmark = pytest.mark.slow

SR = 16_000


def write_video(path, hz, seed, gain=1.0):
    """12 s of noise, with a tone from 3 to 5 s."""
    samples = np.random.default_rng(seed).normal(0, 0.01, 12 * SR)
    samples[3 * SR : 5 * SR] += 0.3 * np.sin(2 * np.pi * hz * np.arange(2 * SR) / SR)
    soundfile.write(path, gain * samples, SR, subtype="FLOAT")
    return path


@pytest.fixture
def settings(earmark, workspace, tmp_path, monkeypatch):
    """For a crawl of two labels, one of whose hits is wrong."""
    monkeypatch.setattr(probe_training, "_MAX_REMIXES", 64)
    lines = ["id,source,labels,split"]
    for label in ("low hum", "whistle", ""):
        for take, split in enumerate(["train"] * 5 + ["val", "test"]):
            name, hz = f"{label or 'none'}-{take}", PITCHES.get(label, 0)
            write_video(tmp_path / f"{name}.wav", hz * (1 + take / 100), hz + take)
            lines.append(f"{name},{name}.wav,{label},{split}")
    write_video(tmp_path / "wrong.wav", 0, 99)
    (tmp_path / "web.csv").write_text("\n".join([*lines, "wrong,wrong.wav,whistle,train"]))
    earmark("import", "csv", tmp_path / "web.csv", "--name", "web")
    train = {"model": "probe", "encoder": str(write_whisper(tmp_path / "whisper")), "epochs": 8}
    write_settings(workspace, {"train": train, "pipeline": {"clean": True}})
    return train


def test_a_night_learns_from_whole_videos_and_says_what_to_expect(
    earmark, workspace, rows, settings, tmp_path
):
    for name, present in (("wrong", False), ("whistle-0", True), ("none-0", True)):
        asked = str(tmp_path / f"{name}.wav"), 0.0, 12.0, "whistle"
        votes = [Vote(*asked, rater, present, False, 1, at(0)) for rater in "abc"]
        workspace.store.append("votes", {"votes": votes})
    said = earmark("pipeline").out
    assert "tagger@1 is set for 15 false alarms an hour" in said
    assert "too few recordings of it" in said
    assert "What to expect" in workspace.report.read_text()
    assert "% of events detected" in earmark("evaluate", "tagger", "web").out
    assert "behind" not in earmark("status").out
    assert rows("SELECT action FROM decisions WHERE clip_id = 'wrong'") == [("drop",)]
    used = "SELECT DISTINCT item_id FROM run_clips WHERE split = 'train' ORDER BY 1"
    not_test = "SELECT item_id FROM clips WHERE dataset = 'web' AND split <> 'test' ORDER BY 1"
    assert rows(used) == rows(not_test)

    [folder] = workspace.runs.iterdir()
    run = load_run(folder)
    for gain in (0.01, 1, 10):
        [event] = run.tag(write_video(tmp_path / "new.wav", 3050, 7, gain), threshold=0.5)
        assert event.label == "whistle"
        assert (event.start_s, event.end_s) == pytest.approx((3, 5), abs=0.8)
    for gain in (0.01, 1):
        samples = np.random.default_rng(1).normal(0, 0.01 * gain, 8 * SR)
        soundfile.write(hiss := tmp_path / "hiss.wav", samples, SR, subtype="FLOAT")
        assert run.tag(hiss, threshold=0.5) == []

    config = saved_model.read(folder)
    assert config.thresholds_for(15) == pytest.approx((config.thresholds[0],) * 2)
    detect = "detect", "tagger", tmp_path / "new.wav", "--format", "json"
    by_rate = json.loads(earmark(*detect, "--false-alarms-per-hour", 0.1).out)
    assert by_rate == json.loads(earmark(*detect, "--threshold", config.thresholds_for(0.1)[0]).out)
    assert len(by_rate) == len(run.tag(tmp_path / "new.wav", false_alarms_per_hour=0.1))
    assert (
        "not both" in earmark(*detect, "--false-alarms-per-hour", 1, "--threshold", 1, status=2).err
    )
    for rate in (0, -1, "nan"):
        assert "above 0" in earmark(*detect, "--false-alarms-per-hour", rate, status=2).err
    with pytest.raises(InputError, match="Give it a threshold instead"):
        config.model_copy(update={"curves": ()}).thresholds_for(1)


def test_the_whole_clips_behind_a_cleaned_dataset_are_checked_and_a_lost_one_is_left_out(
    earmark, workspace, rows, settings, tmp_path
):
    asked = str(tmp_path / "wrong.wav"), 0.0, 12.0, "whistle"
    workspace.store.append(
        "votes", {"votes": [Vote(*asked, r, False, False, 1, at(0)) for r in "abc"]}
    )
    earmark("clean", "web", "--name", "better")
    (tmp_path / "wrong.wav").unlink()
    assert (
        "1 file was moved or deleted"
        in earmark("train", "better", "--name", "m", "--epochs", 1).err
    )
    assert rows("FROM run_clips WHERE clip_id = 'wrong'") == []


def test_segment_labels_agree_with_clean_and_with_listeners(earmark, workspace, settings):
    earmark("fetch", "web")
    web = catalog.find(workspace, "web")
    plan = plan_training(workspace, TrainingInputs("m", web, web, TrainSettings(**settings)))
    # A validation clip of another dataset may have a training clip's id.
    clips = [*plan.train, replace(plan.val[0], clip_id="whistle-0")]
    ids = [clip.clip_id for clip in clips]
    known = ProbeClips(
        clips,
        learns_from_val=False,
        rejected=[("whistle-1", "whistle")],
        heard=[("whistle-0", "whistle")],
        spans={("whistle-0", "whistle"): [(9, 11)], ("none-0", "whistle"): [(2, 4)]},
    )
    given = selection.targets(clips, plan.labels)
    segments = [torch.randn(23, 8, generator=torch.Generator().manual_seed(i)) for i in range(17)]
    found = probe_training._label(segments, given, np.arange(17), clips, plan, known)
    rejected, confirmed, cut = (
        found.targets[ids.index(name)][:, 1] for name in ("whistle-1", "whistle-0", "none-0")
    )
    assert POSITIVE not in rejected
    assert POSITIVE in confirmed[17:22]
    assert POSITIVE not in confirmed[:17]
    assert set(cut[3:8]) == {UNKNOWN}


def test_an_experiment_does_not_learn_from_its_validation_clips(earmark, workspace, settings):
    earmark("corrupt", "web", "--rate", 40, "--name", "noisy")
    earmark("fetch", "web")
    web, noisy = catalog.find(workspace, "web"), catalog.find(workspace, "noisy")

    def plan(dataset, study=None, **changes):
        train = TrainSettings(**settings, **changes)
        return plan_training(workspace, TrainingInputs("m", dataset, web, train, study=study))

    plans = plan(web), plan(noisy), plan(web, study="density")
    assert [each.probe.learns_from_val for each in plans] == [True, False, False]
    stricter = plan(web, false_alarms_per_hour=1)
    assert stricter.key != plans[0].key
    assert stricter.inputs.recipe == plans[0].inputs.recipe  # So it needs no --replace.


def test_too_many_clips_are_sampled_evenly_over_labels(earmark, workspace, settings, monkeypatch):
    earmark("fetch", "web")
    web = catalog.find(workspace, "web")
    plan = plan_training(workspace, TrainingInputs("m", web, web, TrainSettings(**settings)))
    monkeypatch.setattr(probe_training, "_MAX_SEGMENTS", 8 * 24)
    sample = probe_training._within_memory(list(plan.train), plan.spec, 2)
    assert sorted(clip.labels for clip in sample) == [
        *[()] * 4,
        *[("low hum",)] * 2,
        *[("whistle",)] * 2,
    ]
