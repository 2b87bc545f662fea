import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile
from encoders import write_whisper
from kit import PITCHES, files_in, write_label_folders, write_tone

from earmark.review import queues
from earmark.workspace.schemas.curation import Vote

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture(autouse=True)
def settings(workspace, whisper):
    workspace.create()
    workspace.settings_file.write_text(f'[train]\nencoder = "{whisper}"\n')


def write_video(path, hz, seed):
    """14 s of noise, with a tone from 6 to 8 s."""
    samples = np.random.default_rng(seed).normal(0, 0.01, 14 * 44_100)
    samples[6 * 44_100 : 8 * 44_100] += 0.3 * np.sin(2 * np.pi * hz * np.arange(88_200) / 44_100)
    soundfile.write(path, samples, 44_100)


def vote(workspace, path, label, present, simulated=False):
    asked = str(path), 0.0, 14.0, label
    votes = [Vote(*asked, who, present, simulated, 1, datetime.now(UTC)) for who in "abc"]
    workspace.store.append("votes", {"votes": votes})


def test_a_crawl_is_audited_cleaned_voted_on_and_removed(earmark, workspace, rows, tmp_path):
    lines = ["id,source,labels,split"]
    for label, hz in PITCHES.items():
        for take in range(6):
            write_video(tmp_path / f"{hz}-{take}.wav", hz * (1 + take / 100), hz + take)
            lines.append(f"{hz}-{take},{hz}-{take}.wav,{label},{'train' if take else 'test'}")
    write_video(tmp_path / "swapped.wav", 3000, seed=1)
    write_video(tmp_path / "also.wav", 220, seed=2)
    shutil.copy(tmp_path / "220-1.wav", tmp_path / "copy.wav")
    lines += ["swapped,swapped.wav,low hum,train", "also,also.wav,chirp,train"]
    lines += ["copy,copy.wav,low hum,train"]
    (listed := tmp_path / "web.csv").write_text("\n".join(lines))
    earmark("import", "csv", listed, "--name", "web")

    earmark("audit", "web")
    worst = rows("SELECT clip_id, better_label FROM audit ORDER BY suspicion DESC")
    assert (len(worst), dict(worst[:2]).keys()) == (18, {"swapped", "also"})
    # An untrained encoder is not always sure enough to name a better label, but never a wrong one.
    named = {clip: better for clip, better in worst if better}
    assert named in ({"swapped": "whistle"}, {"swapped": "whistle", "also": "low hum"})
    [queue] = [
        r for q, r in queues.load(workspace, queues.ReviewScope()).items() if q.name == "suspect"
    ]
    assert [row["clip_id"] for row in sorted(queue, key=lambda row: row["tier"])][:2] == [
        clip for clip, _ in worst[:2]
    ]

    before = rows("FROM clips ORDER BY clip_id")
    earmark("clean", "web", "--name", "better")
    assert rows("FROM clips WHERE dataset = 'web' ORDER BY clip_id") == before
    dropped = "SELECT clip_id, reason FROM decisions WHERE action = 'drop' ORDER BY 1"
    assert rows(dropped) == [
        ("also", '"low hum" fits better' if "also" in named else "its sound was not found"),
        ("copy", "it is a copy of 220-1"),
        ("swapped", '"whistle" fits better'),
    ]
    better = "SELECT start_s, end_s, parent_clip_id, status FROM clips WHERE dataset = 'better'"
    assert rows(f"{better} AND split = 'test'") == [(0, 14, None, "ready")] * 3
    pieces = rows(f"{better} AND split = 'train'")
    assert len({parent for _, _, parent, _ in pieces}) == 15
    assert all(5 <= a < b <= 9 and status == "ready" for a, b, _, status in pieces)
    in_tone_s = sum(min(b, 8) - max(a, 6) for a, b, _, _ in pieces)
    assert in_tone_s > 0.85 * sum(b - a for a, b, _, _ in pieces)
    earmark("report")
    assert "How <b>better</b> was made from <b>web</b>" in workspace.report.read_text()

    vote(workspace, tmp_path / "swapped.wav", "low hum", True, simulated=True)
    files = files_in(workspace.root)
    earmark("audit", "web")
    earmark("clean", "web", "--name", "better")
    assert files_in(workspace.root) == files

    vote(workspace, tmp_path / "swapped.wav", "low hum", True)
    vote(workspace, tmp_path / "3000-1.wav", "whistle", False)
    assert "better@2" in earmark("clean", "web", "--name", "better").out
    assert rows("SELECT clip_id, action FROM decisions WHERE decided_by = 'votes' ORDER BY 1") == [
        ("3000-1", "drop"),
        ("swapped", "keep"),
    ]
    assert rows("SELECT count(*) FROM stages WHERE stage = 'audit'") == [(1,)]

    listed.write_text("\n".join(lines[:-1]))
    earmark("import", "csv", listed, "--name", "web")
    assert "earmark clean web --encoder" in earmark("status", "--format", "json").out
    earmark("remove", "web", "--yes")
    assert rows("FROM audit") == rows("FROM decisions") == rows("FROM datasets") == []


def test_a_labels_sound_is_cut_out_of_background(earmark, workspace, rows, tmp_path):
    lines = ["id,source,labels,split"]
    videos = [(label, hz, take) for label, hz in PITCHES.items() for take in range(4)]
    for label, hz, take in [*videos, ("", 7000, 4), ("", 0, 5)]:
        write_video(tmp_path / f"{hz}-{take}.wav", hz * (1 + take % 4 / 100), hz + take)
        lines.append(f"{hz}-{take},{hz}-{take}.wav,{label},train")
    (listed := tmp_path / "web.csv").write_text("\n".join(lines))
    earmark("import", "csv", listed, "--name", "web")
    earmark("clean", "web", "--name", "better")
    cuts = "SELECT clip_id, label, start_s, end_s, decided_by FROM decisions WHERE action = 'cut'"
    [(clip_id, label, start_s, end_s, _)] = rows(cuts)
    assert (clip_id, label) == ("7000-4", "chirp")
    assert 4 <= start_s <= 6 < 8 <= end_s <= 10
    left = "SELECT start_s, end_s FROM clips WHERE dataset = 'better' AND labels = [] ORDER BY ALL"
    assert rows(left) == [(0, start_s), (0, 14), (end_s, 14)]

    vote(workspace, tmp_path / "7000-4.wav", "chirp", False)
    vote(workspace, tmp_path / "0-5.wav", "whistle", True)
    earmark("clean", "web", "--name", "better")
    assert rows(cuts) == [("0-5", "whistle", 0, 14, "votes")]
    assert rows(left) == [(0, 14)]


def test_the_pipeline_leaves_a_clean_dataset_as_it_is(earmark, workspace, rows, tmp_path):
    write_label_folders(tmp_path, 8)
    splits = list(enumerate(["train", "train", "val", "train", "train", "test", "train", "train"]))
    lines = [f"{tone}/{n}.wav,{tone},{split}" for tone in PITCHES for n, split in splits]
    (listed := tmp_path / "tones.csv").write_text("\n".join(["source,labels,split", *lines]))
    earmark("import", "csv", listed, "--name", "tones")
    with workspace.settings_file.open("a") as file:
        file.write('model = "probe"\nepochs = 1\n[pipeline]\ndataset = "tones"\nclean = true\n')
    earmark("pipeline")
    assert rows("SELECT dataset FROM runs") == [("tones-clean",)]
    clips = (
        "SELECT clip_id, labels, start_s, end_s, split FROM clips WHERE dataset = '{}' ORDER BY 1"
    )
    assert rows(clips.format("tones-clean")) == rows(clips.format("tones"))


def test_curated_clips_let_a_tiny_dataset_be_judged(earmark, rows, tmp_path):
    tiny = write_label_folders(tmp_path / "tiny", per_label=1, seconds=1.5)
    write_tone(tiny / "chirp" / "wrong.wav", 3000, seed=5)
    earmark("import", "folder", tiny, "--name", "tiny", "--split", "train")
    assert "no label could be judged" in earmark("audit", "tiny").out
    good = write_label_folders(tmp_path / "good")
    earmark("import", "folder", good, "--name", "good", "--split", "train")
    earmark("clean", "tiny", "--name", "better", "--curated", "good")
    assert rows("SELECT label, reason FROM decisions WHERE action <> 'keep'") == [
        ("chirp", '"whistle" fits better')
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["audit", "tests"], "has no training clips"),
        (["audit", "one"], "has the same labels"),
        (["audit", "tones", "--curated", "one"], "no label in common"),
        (["audit", "tones", "--curated", "tones"], "cannot be its own --curated dataset"),
        (["clean", "tones", "--name", "tones"], "Choose another name"),
        (["clean", "tones", "--name", "one"], "--replace"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(earmark, workspace, tmp_path, command, message):
    tones = write_label_folders(tmp_path / "tones", per_label=1)
    write_tone(tmp_path / "one" / "bell" / "0.wav")
    earmark("import", "folder", tones, "--name", "tones", "--split", "train")
    earmark("import", "folder", tones, "--name", "tests", "--split", "test")
    earmark("import", "folder", tmp_path / "one", "--name", "one", "--split", "train")
    files = files_in(workspace.root)
    assert message in earmark(*command, status=2).err
    assert files_in(workspace.root) == files
