"""A run's folder is complete in itself, and runs share their encoder's files."""

import json
import os
import shutil
from dataclasses import asdict, replace

import numpy as np
import pytest
import safetensors.numpy
from encoders import write_ast, write_whisper
from kit import files_in, write_tone
from stock import Stock, at, clip

import earmark as api
from earmark.audio import pretrained
from earmark.audio.features import embed
from earmark.audio.specs import EmbeddingSpec
from earmark.maintenance.garbage_collection import GarbageCollector
from earmark.nn import models
from earmark.runs import saved_model
from earmark.workspace.keys import safe_file_name
from earmark.workspace.schemas.runs import RunInfo
from earmark.workspace.settings import TrainSettings


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def whisper(written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tone(tmp_path / "yard.wav", seconds=2)
    return shutil.copytree(written, tmp_path / "whisper")


@pytest.fixture
def probe(workspace, whisper):
    """Commit an untrained probe, which scores everything 0.5, and give its folder."""

    def run(name="m"):
        encoder, folder = pretrained.find(str(whisper), whisper), f"runs/{safe_file_name(name)}"
        its_card = saved_model.ModelConfig(
            settings=TrainSettings(model="probe"),
            labels=("dog", "hen"),
            thresholds=(0.4, 0.6),
            encoder=encoder,
        )
        workspace.create()
        saved_model.write(
            workspace.root / folder, its_card, models.build("probe", 2, width=encoder.width)
        )
        made = RunInfo("probe", 0, "{}", "d", 1, 1, 0, folder, None, False, None, None, at(0))
        owner = {"run": name, "run_version": 1, "dataset": "d", "version": 1}
        workspace.store.commit(f"run/{name}@1", {"runs": [made]}, owner, key="key")
        return workspace.root / folder

    return run


DOG = {"start_s": 0, "end_s": 2, "label": "dog", "score": 0.5}


def detected(earmark, run):
    return json.loads(earmark("detect", run, "yard.wav", "--format", "json").out)


@pytest.mark.slow
def test_a_copy_detects_with_no_workspace_and_no_encoder(earmark, probe, workspace, whisper):
    shutil.copytree(probe(), "away")
    shutil.rmtree(workspace.root)
    shutil.rmtree(whisper)
    assert detected(earmark, "away") == [{"file": "yard.wav", **DOG}]
    assert list(map(asdict, api.load_run("away").tag("yard.wav"))) == [DOG]
    assert not workspace.root.exists()


def test_a_run_tags_a_file_from_python(probe, workspace):
    folder = probe()
    run = api.open(workspace.root).run("m@1")
    assert (run.folder, run.thresholds) == (folder, {"dog": 0.4, "hen": 0.6})
    assert [event.label for event in run.tag("yard.wav", threshold=0.1)] == ["dog", "hen"]
    assert run.tag("yard.wav", threshold=0.9) == []
    with pytest.raises(api.InputError, match=r"gone\.wav is missing"):
        run.tag("gone.wav")
    with pytest.raises(api.InputError, match="from 0 to 1"):
        run.tag("yard.wav", threshold=50)


@pytest.mark.filterwarnings("ignore:At least one mel filter")
@pytest.mark.parametrize("write", [write_whisper, write_ast])
def test_only_the_part_that_is_used_is_kept_and_gives_the_same_numbers(write, tmp_path):
    whole = pretrained.find(str(write(tmp_path / "whole")), tmp_path)
    pretrained.save_copy(whole, tmp_path / "kept")
    names = safetensors.numpy.load_file(tmp_path / "kept/model.safetensors")
    assert not [name for name in names if "decoder" in name or "classifier" in name]
    kept = EmbeddingSpec.for_encoder(replace(whole, kept_in=tmp_path / "kept"))
    samples = np.random.default_rng(0).normal(0, 0.1, 48_000).astype(np.float32)
    assert np.array_equal(
        embed(samples, kept, "cpu"), embed(samples, EmbeddingSpec.for_encoder(whole), "cpu")
    )
    assert kept.key == EmbeddingSpec.for_encoder(whole).key


def test_runs_share_an_encoder_and_outlive_each_other(earmark, probe, whisper):
    first, second = probe("first"), probe("second")
    weights = "encoder/model.safetensors"
    assert (first / weights).samefile(second / weights)
    write_whisper(whisper, seed=1)
    assert not (probe("other") / weights).samefile(second / weights)

    earmark("remove", "first", "--yes")
    earmark("gc")
    assert not first.exists()
    assert detected(earmark, "second")


def test_a_disk_without_hard_links_gets_copies(probe, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    first, second = (sorted(files_in(probe(name)).values()) for name in "ab")
    assert first == second


def test_gc_counts_shared_files_once_and_only_with_their_last_run(probe, workspace):
    folders = [probe(name) for name in "abc"]
    shared = sum(map(len, files_in(folders[0] / "encoder").values()))
    own = sum(map(len, files_in(folders[0]).values())) - shared
    for dropped, freed in [("a", own), ("bc", 2 * own + shared)]:
        workspace.store.drop(f"run/{name}@1" for name in dropped)
        for dry_run in (True, False):
            collection = GarbageCollector(workspace, dry_run)
            collection.collect()
            assert collection.bytes["unlisted runs"] == freed
    assert list(workspace.runs.iterdir()) == []


def test_a_run_without_its_own_encoder_still_works_and_is_exported_with_one(
    earmark, probe, whisper
):
    shutil.rmtree(probe() / "encoder")
    assert detected(earmark, "m")
    assert "--as run" in earmark("export", "m", "away", status=2).err
    earmark("export", "m", "away", "--as", "run")
    shutil.rmtree(whisper)
    assert detected(earmark, "away")


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("run.json", "run.json is damaged"),
        ("weights.safetensors", "weights.safetensors is damaged"),
        ("encoder/model.safetensors", "encoder is damaged"),
    ],
)
def test_a_copy_that_was_cut_short_is_refused(earmark, probe, tmp_path, file, message):
    cut = shutil.copytree(probe(), tmp_path / "away") / file
    cut.write_bytes(cut.read_bytes()[:-20])
    assert message in earmark("detect", "away", "yard.wav", status=2).err


def test_a_card_whose_encoder_does_not_fit_is_refused(earmark, probe, tmp_path):
    path = shutil.copytree(probe(), tmp_path / "away") / "run.json"
    sound = json.loads(path.read_text())
    for change in (
        {"encoder": None},
        {"encoder": sound["encoder"] | {"kind": "of next year"}},
        {"settings": sound["settings"] | {"model": "walnet"}},
    ):
        path.write_text(json.dumps(sound | change))
        assert "run.json is damaged" in earmark("detect", "away", "yard.wav", status=2).err


def test_a_damaged_encoder_is_not_passed_on_to_the_next_run(earmark, probe):
    (probe("first") / "encoder/model.safetensors").write_text("damaged")
    probe("second")
    assert detected(earmark, "second")


def test_a_name_or_a_folder_that_could_mislead_is_refused(earmark, probe):
    shutil.copytree(probe(), "m")
    assert "Write m@1 for the run" in earmark("detect", "m", "yard.wav", status=2).err
    assert detected(earmark, "m@1") == detected(earmark, "./m")
    assert "not a run's folder" in earmark("detect", "whisper", "yard.wav", status=2).err
    assert "no such folder" in earmark("detect", "runs/typo", "yard.wav", status=2).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "made_by", "marks"),
    [
        ("sandbox", "crawl", ["simulated", "labelled by query"]),
        ("youtube", "crawl", ["labelled by query"]),
        ("youtube", "import", []),
    ],
)
def test_an_exported_run_carries_its_datasets_marks(
    earmark, probe, workspace, tmp_path, source, made_by, marks
):
    Stock(workspace, source).dataset("d", [clip("a", "dog")], made_by)
    probe()
    exported = earmark("export", "m", "away", "--as", "run").err
    assert json.loads((tmp_path / "away/run.json").read_text())["marks"] == marks
    shutil.rmtree(workspace.root)
    for said in (exported, earmark("detect", "away", "yard.wav").err):
        assert [mark for mark in ("simulated", "labelled by query") if mark in said] == marks


@pytest.mark.slow
@pytest.mark.parametrize("format", ["csv", "dcase", "audacity", "tracks"])
def test_import_and_events_read_what_detect_writes(earmark, probe, tmp_path, rows, format):
    probe()
    files = [write_tone(tmp_path / name / "take.wav", seconds=2) for name in ("a", "b")]
    if format == "tracks":
        earmark("detect", "m", "a/take.wav", files[1], "--format=audacity", "--out=saved/tracks")
        saved = tmp_path / "saved/tracks"
    else:
        files = [tmp_path / "yard.wav"] if format == "audacity" else files
        names = [file.relative_to(tmp_path) for file in files]
        (saved := tmp_path / "saved/yard.txt").parent.mkdir()
        saved.write_text(earmark("detect", "m", *names, "--format", format).out)
    earmark("import", "csv", saved, "--name", "back")
    earmark("events", saved)
    expected = [(str(file), 0, 2, "dog") for file in files]
    assert rows("SELECT item_id, start_s, end_s, labels[1] FROM clips ORDER BY ALL") == expected
    assert rows("FROM events ORDER BY ALL") == expected
