"""Near-duplicate detection, on sound that is composed here so that the truth is known."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from kit import files_in

from earmark.audio import features
from earmark.audio.feature_cache import write_shard
from earmark.curation import dedup
from earmark.curation.fingerprint import SPEC
from earmark.datasets import catalog, local_files
from earmark.datasets.overlap import fingerprint_spans
from earmark.runs.training_plan import TrainingInputs, plan_training
from earmark.sandbox import media, synth
from earmark.sandbox.design import Design
from earmark.sandbox.library import Library
from earmark.sandbox.video import Kind, State
from earmark.sandbox.world import Slot, VideoGenerator
from earmark.workspace import WorkspaceDir
from earmark.workspace.schemas.datasets import SPLITS, Clip
from earmark.workspace.settings import TrainSettings

RATE = 44_100
CUTS = [(0, 0.1), (128, 3), (256, 1), (777, 0.3), (1280, 2)]  # 256 samples is half a frame.


def sound(voice, seconds, seed, level=0.05):
    samples = voice(np.random.default_rng(seed), np.arange(round(seconds * RATE)) / RATE)
    return level * samples / samples.std()


def scene(background, *events):
    """Each event is (second, samples)."""
    mixed = background.copy()
    for start_s, samples in events:
        mixed[round(start_s * RATE) :][: len(samples)] += samples
    return mixed


def street(seed, seconds=6):
    return scene(sound(synth.babble, seconds, seed, 0.01), (3, sound(synth.tune, 2, seed)))


def write(folder, **sounds):
    for name, samples in sounds.items():
        soundfile.write(folder / f"{name}.wav", samples, RATE)
    return [clip_of(folder / f"{name}.wav") for name in sounds]


def clip_of(file):
    return Clip(file.stem, file.stem, "file", (), file.stem, "train", path=str(file))


def index(workspace, clips, name="all", parent=None):
    """Save a dataset and fingerprint it. Returns the ids of each clip's duplicates."""
    dataset = catalog.save(
        workspace, catalog.DatasetSpec(name, {"made_by": "import"}, parent), clips
    )
    local_files.check_now(workspace, dataset)
    known = fingerprint_spans(workspace, dataset, catalog.load_clips(workspace, dataset))
    if new := dedup.unindexed(workspace, known.values()):
        dedup.add_to_index(workspace, new, lambda _: None)
    found = dedup.duplicates_in(workspace, dataset)
    return {clip_id: [twin.clip_id for twin in twins] for clip_id, twins in found.items()}


@pytest.mark.slow
def test_a_reupload_is_found_with_the_length_of_its_trim(workspace, rows, tmp_path):
    design = Design(labels=1, video_s=(5, 6), clean_per_label=0)
    planner = VideoGenerator(design, Library(design))
    original = planner.hit(Slot("search", "siren", 0), Kind.RIGHT, State.PUBLIC)
    reupload = planner.reupload(Slot("search", "siren", 1), [original])
    clips = write(tmp_path, other=street(0))
    for name, video in {"original": original, "reupload": reupload}.items():
        file = tmp_path / f"{name}.{media.container_of(video).ext}"
        file.write_bytes(media.encode(video))
        clips.append(clip_of(file))

    assert index(workspace, clips) == {"original": ["reupload"], "reupload": ["original"]}
    assert dict(rows("SELECT clip_id, shift_s FROM copies")) == pytest.approx(
        {"original": -reupload.trim_s, "reupload": reupload.trim_s}, abs=0.03
    )


def test_a_duplicate_is_found_wherever_it_was_cut_and_however_loud(workspace, rows, tmp_path):
    whole = street(0, seconds=12)
    cuts = {f"cut{n}": whole[RATE + n : 7 * RATE + n] * gain for n, gain in CUTS}
    assert index(workspace, write(tmp_path, whole=whole, **cuts))["whole"] == sorted(cuts)
    shifts = rows("SELECT clip_id, shift_s FROM copies WHERE copy_clip_id = 'whole'")
    assert dict(shifts) == pytest.approx({f"cut{n}": 1 + n / RATE for n, _ in CUTS}, abs=0.02)


def test_only_the_duplicate_is_matched_among_recordings_that_have_much_in_common(
    workspace, tmp_path
):
    talk, silence = sound(synth.babble, 16, 0, 0.01), np.zeros(8 * RATE)
    room, bell = talk[: 8 * RATE], sound(synth.bell, 1, 0)
    loop = np.tile(talk[: RATE // 2 + 99], 20)
    originals = {
        "background": scene(room, (4, bell)),
        "background_with_another_event": scene(room, (4, sound(synth.bell, 1, 1))),
        "background_with_the_event_moved": scene(room, (2, bell)),
        # Where this overlaps the next, neither has an event.
        "event_before": scene(talk[8 * RATE : 15 * RATE], (0, bell)),
        "event_after": scene(talk[9 * RATE :], (6, bell)),
        "event_elsewhere": scene(sound(synth.babble, 8, 1, 0.01), (4, bell)),
        **{f"noise{n}": np.random.default_rng(n).normal(0, 0.05, 8 * RATE) for n in range(2)},
        **{f"silence{n}": scene(silence, (2, sound(synth.babble, 3, 2 + n))) for n in range(2)},
        **{f"loop{n}": scene(loop, (3, sound(synth.tune, 2, n))) for n in range(2)},
    }
    copied = ["background", "loop0", "noise0", "silence0"]
    copies = {f"{name}-copy": originals[name][30_000:] / 2 for name in copied}
    assert index(workspace, write(tmp_path, **originals, **copies)) == {
        **{name: [f"{name}-copy"] for name in copied},
        **{f"{name}-copy": [name] for name in copied},
    }


@pytest.mark.slow
def test_the_order_of_arrival_and_the_cache_make_no_difference(workspace, tmp_path):
    clips = write(tmp_path, a=street(0), b=street(0)[999:], c=street(1), d=street(0)[:-9999] / 2)

    def stored(workspace):
        parts = workspace.store.parts("fingerprints#").values()
        found = (row for part in parts for row in workspace.store.read(part, "copies").to_pylist())
        return sorted(tuple(row.values()) for row in found)

    for count in range(1, 5):
        index(workspace, clips[-count:])
    parts = workspace.store.parts("fingerprints#").values()
    assert [len(workspace.store.read(part, "fingerprints")) for part in parts] == [1, 1, 1, 1]

    at_once = WorkspaceDir.at(tmp_path / "at once")
    settled = catalog.load_clips(workspace, catalog.find(workspace, "all"))
    at_once.create()
    for want in features.missing_blocks(at_once, settled, SPEC):
        write_shard(at_once.cache, SPEC, features.compute(want, SPEC, at_once.cache))
    assert index(at_once, clips) == {"a": ["b", "d"], "b": ["a", "d"], "d": ["a", "b"]}
    assert stored(at_once) == stored(workspace)


def test_a_short_clip_is_a_duplicate_only_of_the_same_bytes(workspace, rows, tmp_path):
    clips = write(tmp_path, short=street(0)[:RATE], softer=street(0)[:RATE] / 2, whole=street(0))
    clips.append(clip_of(shutil.copy(tmp_path / "short.wav", tmp_path / "same.wav")))
    assert index(workspace, clips) == {"same": ["short"], "short": ["same"]}
    assert rows("SELECT clip_id FROM copies ORDER BY 1") == [("same",), ("short",)]


def test_a_clip_of_a_long_recording_is_judged_by_its_own_span(workspace, rows, tmp_path):
    long, short = write(tmp_path, long=street(0, 20), short=street(0, 20)[2 * RATE : 6 * RATE])
    early, late = (replace(long, clip_id=f"{s}", start_s=s, end_s=s + 6) for s in (1, 12))
    assert index(workspace, [early, late, short]) == {"1": ["short"], "short": ["1"]}
    assert rows("SELECT shift_s FROM copies WHERE clip_id = 'short'") == [(pytest.approx(2, 0.01),)]


def test_clips_that_were_narrowed_to_one_event_are_judged_as_they_were(workspace, tmp_path):
    event = sound(synth.applause, 3, 0)
    a, b = (scene(sound(synth.room, 8, seed, 0.001), (2, event)) for seed in (0, 1))
    b[6 * RATE :] += sound(synth.siren, 2, 0)
    clips = write(tmp_path, a=a, b=b, c=a[555:])
    assert index(workspace, clips) == {"a": ["c"], "c": ["a"]}
    pieces = [
        replace(c, clip_id=f"{c.clip_id}1", parent_clip_id=c.clip_id, start_s=2, end_s=5)
        for c in clips
    ]
    parent = catalog.find(workspace, "all")
    assert index(workspace, pieces, "pieces", parent) == {"a1": ["c1"], "c1": ["a1"]}


@pytest.mark.slow
def test_a_reupload_of_a_test_video_is_left_out_of_training_or_else_of_the_test(
    earmark, workspace, rows, tmp_path
):
    def listed(name, *lines):
        (path := tmp_path / f"{name}.csv").write_text("\n".join(["source,labels,split", *lines]))
        earmark("import", "csv", path, "--name", name)

    videos = {f"v{seed}": street(seed, 5) for seed in range(6)}
    write(tmp_path, **videos, **{f"re{n}": videos[f"v{n}"][7000:] / 2 for n in (0, 2, 3)})
    listed(
        "web",
        *("v0.wav,a,train", "v1.wav,b,train", "re2.wav,a,train", "re3.wav,b,train"),
        *("v2.wav,a,val", "v3.wav,b,test"),
    )
    train = ("train", "web", "--name", "m", "--epochs", 1)
    assert "2 training clips share a recording" in earmark(*train).err
    trained_on = rows("SELECT clip_id FROM run_clips WHERE split = 'train' ORDER BY 1")
    assert trained_on == [("v0.wav",), ("v1.wav",)]
    assert rows("SELECT split FROM clips WHERE clip_id LIKE 're%'") == [("train",)] * 2

    (tmp_path / "v0.wav").rename(tmp_path / "away.wav")  # Its fingerprint is enough.
    listed("later", "re0.wav,a,test", "v4.wav,a,test", "v5.wav,b,test")
    assert "1 test clip shares a recording" in earmark("evaluate", "m", "later").out
    assert rows("SELECT DISTINCT clip_id FROM scores ORDER BY 1") == [("v4.wav",), ("v5.wav",)]
    (tmp_path / "away.wav").rename(tmp_path / "v0.wav")
    assert earmark("sql", "leaks", "--format", "csv").out.splitlines() == [
        "dataset,shared_with,split,training_clips,copies",
        *("web,later,test,1,1", "web,web,test,1,1", "web,web,val,1,1"),
    ]

    earmark("status")
    earmark("retry", "--stage", "fingerprint")
    earmark("gc")
    before = files_in(workspace.root)
    earmark(*train)
    earmark("evaluate", "m", "later")
    assert files_in(workspace.root) == before

    earmark("remove", "later", "--yes")
    assert rows("SELECT DISTINCT dataset, copy_dataset FROM copies") == [("web", "web")]


def test_with_official_folds_a_duplicate_is_only_reported(workspace, tmp_path):
    sounds = {"a": street(0), "b": street(1), "val": street(2), "test": street(0)[999:]}
    clips = [
        replace(clip, labels=("x",), split=split)
        for clip, split in zip(write(tmp_path, **sounds), ["train", *SPLITS], strict=True)
    ]
    index(workspace, clips)
    outcomes = []
    for folds in (None, "1/2/3"):
        draft = catalog.DatasetSpec(f"folds {folds}", {"made_by": "import"}, folds=folds)
        dataset = catalog.save(workspace, draft, clips)
        plan = plan_training(workspace, TrainingInputs("m", dataset, dataset, TrainSettings()))
        outcomes.append(([clip.clip_id for clip in plan.train], plan.n_leaked_kept))
    assert outcomes == [(["b"], 0), (["a", "b"], 1)]
