"""`detect`, with a toy run and real Prefect."""

import json
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from kit import PITCHES, files_in, write_label_folders, write_tone

from earmark.runs import detection

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("trained")]

SEGMENT_S, HOP_S = 128 * 512 / 44_100, 64 * 512 / 44_100
TIMES_SCORED = "SELECT clip_id, count(*) FROM stored.scans GROUP BY ALL ORDER BY ALL"


@pytest.fixture(scope="module")
def module_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trained")


@pytest.fixture
def trained(earmark, workspace, module_folder, tmp_path, monkeypatch):
    """A workspace with the run `m`, which only the module's first test waits for."""
    monkeypatch.chdir(tmp_path)
    if (module_folder / "workspace").exists():
        shutil.copytree(module_folder / "workspace", workspace.root)
    else:
        earmark(
            "import", "folder", write_label_folders(module_folder / "sounds"), "--name", "tones"
        )
        earmark("train", "tones", "--name", "m", "--epochs", 2)
        shutil.copytree(workspace.root, module_folder / "workspace")


@pytest.fixture
def listed(earmark, tmp_path):
    """Import rows of source, start, end and split as the dataset `d`."""

    def run(*rows):
        lines = ["source,start,end,split,labels", *(f"{row},Low_Hum" for row in rows)]
        (tmp_path / "d.csv").write_text("\n".join(lines))
        earmark("import", "csv", "d.csv", "--name", "d")

    for seed, name in enumerate("abc"):
        write_tone(tmp_path / f"{name}.wav", 220, seconds=5, seed=seed)
    return run


def events(earmark, *arguments):
    return json.loads(earmark("detect", "m", *arguments, "--format", "json").out)


def test_segments_are_timed_from_the_items_start_and_end_with_the_clip(earmark, rows, listed):
    listed("a.wav,2,4.8,test", "b.wav,0,0.3,test")
    found = events(earmark, "d", "--threshold", 0)

    spans = "SELECT start_s, end_s FROM detections WHERE label = 'Low_Hum' ORDER BY ALL"
    three = [(2 + i * HOP_S, min(2 + i * HOP_S + SEGMENT_S, 4.8)) for i in range(3)]
    assert np.array(rows(spans)) == pytest.approx(np.array([(0, 0.3), *three]), abs=0.012)
    assert [(e["start_s"], e["end_s"]) for e in found] == [(2, 4.8)] * 3 + [(0, 0.3)] * 3


def test_only_the_split_that_is_scored_is_fingerprinted(earmark, rows, listed):
    listed("a.wav,0,3,test", "b.wav,0,4,train")
    events(earmark, "d", "--split", "test")
    assert rows("SELECT end_s FROM stored.fingerprints") == [(3,)]


def test_each_clip_is_scored_once_over_splits_and_versions(earmark, rows, listed, workspace):
    listed("a.wav,,,test", "b.wav,,,val")
    first = events(earmark, "d", "--split", "test")
    assert rows(TIMES_SCORED) == [("a.wav", 1)]
    before = workspace.store.manifest_parts()
    assert events(earmark, "d", "--split", "test") == first
    assert workspace.store.manifest_parts() == before

    listed("a.wav,,,test", "c.wav,,,val")
    printed = events(earmark, "d")
    assert rows(TIMES_SCORED) == [("a.wav", 1), ("c.wav", 1)]
    assert rows("SELECT DISTINCT clip_id FROM detections ORDER BY 1") == [("a.wav",), ("c.wav",)]
    viewed = "SELECT clip_id, start_s, end_s, label, score FROM detected_events"
    assert sorted(rows(viewed)) == sorted(tuple(event.values()) for event in printed)


def test_new_audio_or_a_lower_threshold_replaces_a_clips_rows(earmark, rows, listed, tmp_path):
    listed("a.wav,,,test", "b.wav,,,test")
    events(earmark, "d")
    write_tone(tmp_path / "a.wav", 3000, seconds=1)
    events(earmark, "d", "--threshold", 0.9)
    assert rows(TIMES_SCORED) == [("a.wav", 2), ("b.wav", 1)]
    events(earmark, "d", "--threshold", 0)
    stored = "SELECT clip_id, count(*) FROM detections GROUP BY ALL ORDER BY ALL"
    assert rows(stored) == [("a.wav", 1 * len(PITCHES)), ("b.wav", 6 * len(PITCHES))]


def test_retry_scores_only_the_shards_that_are_left(earmark, rows, listed, monkeypatch):
    listed("a.wav,,,test", "b.wav,,,test")
    score = detection.score

    def fill_the_disk_at_b(workspace, asked, clips, *rest):
        if clips[0].clip_id == "b.wav":
            raise OSError(28, "No space left on device")
        score(workspace, asked, clips, *rest)

    monkeypatch.setattr(detection, "_SHARD_S", 6)
    monkeypatch.setattr(detection, "score", fill_the_disk_at_b)
    earmark("detect", "m", "d", status=1)
    assert rows(TIMES_SCORED) == [("a.wav", 1)]
    monkeypatch.setattr(detection, "score", score)
    assert "`earmark detect m@1 d@1` now prints the events" in earmark("retry").out
    assert rows(TIMES_SCORED) == [("a.wav", 1), ("b.wav", 1)]


def test_a_video_file_gets_a_datasets_numbers_and_leaves_no_trace(earmark, listed, workspace):
    parts = [write_tone(workspace.root.parent / f"{hz}.wav", hz, 20) for hz in PITCHES.values()]
    soundfile.write("long.wav", np.concatenate([soundfile.read(p)[0] for p in parts]), 48_000)
    film = "ffmpeg -v error -f lavfi -i color=s=16x16:r=1:d=2 -i long.wav -ac 2 long.mp4"
    subprocess.run(film.split(), check=True)
    before = files_in(workspace.root)
    loose = [events(earmark, "long.mp4", *more) for more in ([], ["--threshold", 0])]
    assert files_in(workspace.root) == before

    listed("long.mp4,,,test")
    for found, more in zip(loose, ([], ["--threshold", 0]), strict=True):
        stored = events(earmark, "d", *more)
        assert sorted((e["start_s"], e["end_s"], e["score"]) for e in found) == sorted(
            (e["start_s"], e["end_s"], e["score"]) for e in stored
        )
    assert [event["end_s"] for event in loose[1]] == pytest.approx([55.125] * 3, abs=0.05)


def test_unreadable_files_are_named_and_the_rest_go_on(earmark, listed, tmp_path):
    (tmp_path / "text.mp3").write_text("not audio")
    files = ["text.mp3", "gone.wav", "a.wav"]
    ran = earmark("detect", "m", *files, "--threshold", 0, "--format", "dcase")
    assert ran.out.splitlines() == [f"a.wav\t0.000\t5.000\t{label}" for label in sorted(PITCHES)]
    assert "text.mp3 cannot be decoded" in ran.err
    assert "gone.wav is missing" in ran.err
    earmark("detect", "m", *files[:2], status=2)

    [said] = earmark("detect", "m", "a.wav", "--threshold", 1).out.splitlines()
    assert said.startswith("No event was found")
    assert events(earmark, "a.wav", "--threshold", 1) == []


def test_one_channel_can_be_chosen_and_a_damaged_end_is_told_of(earmark, listed, tmp_path):
    tone = soundfile.read("a.wav")[0]
    hiss = np.random.default_rng(0).uniform(-0.9, 0.9, len(tone))
    soundfile.write("two.wav", np.stack([hiss, tone], axis=1), 44_100)

    def scores(*arguments):
        return [event["score"] for event in events(earmark, *arguments, "--threshold", 0)]

    assert scores("two.wav", "--channel", 2) == scores("a.wav") != scores("two.wav")
    assert "no channel 3, only 2" in earmark("detect", "m", "two.wav", "--channel", 3, status=2).err
    (tmp_path / "torn.wav").write_bytes((tmp_path / "a.wav").read_bytes()[:-88_200])
    said = earmark("detect", "m", "torn.wav").err
    assert "torn.wav is cut off. The 4.0 s that can be read are used." in said


def test_audacity_gets_one_track_printed_or_several_written(earmark, listed, tmp_path):
    options = ["--threshold", 0, "--format", "audacity"]
    track = "".join(f"0.000\t5.000\t{label}\n" for label in sorted(PITCHES))
    assert earmark("detect", "m", "a.wav", *options).out == track
    written = earmark("detect", "m", "a.wav", "b.wav", *options, "--out", "out").out.split()
    assert written == ["out/a.wav.labels.txt", "out/b.wav.labels.txt"]
    assert [(tmp_path / path).read_text() for path in written] == [track, track]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tones", "Write tones@1 for the dataset, or ./tones for the file"),
        ("tonez", 'No file "tonez". No dataset "tonez". Did you mean "tones"?'),
        ("tones@1 a.wav", "Give one dataset, or only files"),
        ("workspace", "There is no audio or video file in workspace"),
        ("a.wav --split test", "Leave it out for files"),
        ("a.wav --threshold 50", "from 0 to 1"),
        ("a.wav --threshold nan", "from 0 to 1"),
        ("a.wav --threshold low=0,7", 'write "dog bark=0.7"'),
        ("a.wav --threshold nothing=0.7", 'no label "nothing"'),
        ("a.wav b.wav --format audacity", "Add --out DIR"),
        ("tones@1 --store", "are for files"),
        ("a.wav --station garden", "Give both"),
        ("a.wav --timezone Europe/Pariss", 'Did you mean "Europe/Paris"?'),
        ("a.wav --format csv --out b.wav", "Name another file"),
        ("a.wav --out tracks", "--out is for --format audacity"),
        ("a.wav --format audacity --out b.wav/x", "is a file"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(earmark, listed, tmp_path, arguments, message):
    (tmp_path / "tones").touch()
    before = files_in(tmp_path)
    assert message in earmark("detect", "m", *arguments.split(), status=2).err
    assert files_in(tmp_path) == before


def test_the_report_draws_from_the_recording_once_the_cache_is_gone(earmark, listed, workspace):
    def section():
        earmark("report")
        return workspace.report.read_text().partition('id="detections"')[2].split("</section>")[0]

    def picture():
        return section().partition("data:image/png")[2].partition('"')[0]

    [card] = workspace.runs.glob("*/run.json")
    card.write_text(json.dumps(json.loads(card.read_text()) | {"thresholds": [0, 0, 0]}))
    listed("a.wav,3.5,4.8,test")
    events(earmark, "d")
    cached = picture()
    shutil.rmtree(workspace.cache)
    assert picture() == cached != ""
    assert not workspace.cache.exists()
    (workspace.root.parent / "a.wav").unlink()
    assert "is not drawn. Its recording is missing." in section()


@pytest.mark.parametrize("name", ["m", "d"])
def test_detections_go_with_their_run_or_dataset(earmark, listed, workspace, name):
    listed("a.wav,,,test")
    events(earmark, "d")
    assert workspace.store.parts("detection/m@1/d")
    earmark("remove", name, "--yes")
    assert not workspace.store.parts("detection/")


@pytest.mark.parametrize("source", ["d", "a.wav"])
def test_one_labels_threshold_is_set_by_option_or_in_the_settings(
    earmark, workspace, listed, source
):
    listed("a.wav,0,5,test")

    def labels(*options):
        return {event["label"] for event in events(earmark, source, *options)}

    first, second, third = sorted(labels("--threshold", 0))
    assert labels("--threshold", 1, "--threshold", f"{first.upper()} = 0") == {first}
    table = f'{{ "{first}" = 1, "{second}" = 0, "{third}" = 1 }}'
    workspace.settings_file.write_text(f"[detect]\nthresholds = {table}")
    assert labels() == {second}
    assert labels("--threshold", f"{third}=0") == {second, third}
    assert labels("--threshold", 1) == set()
