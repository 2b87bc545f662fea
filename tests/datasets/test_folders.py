"""`import folder` on folders as people really have them."""

import shutil
import subprocess

import pytest
from kit import write_tone


@pytest.fixture
def imported(earmark, rows, tmp_path):
    """Import a file in each of some folders. Returns each one's label and split, or the refusal."""

    def run(folders, status=0):
        for number, folder in enumerate(folders.split(",")):
            (tmp_path / "d" / folder).mkdir(parents=True, exist_ok=True)
            (tmp_path / "d" / folder / f"take{number}.wav").touch()
        ran = earmark("import", "folder", tmp_path / "d", "--name", "d", status=status)
        found = rows("SELECT labels[1], split FROM clips ORDER BY clip_id[-5]")
        return ran.err if status else found

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    "folders",
    [
        "train/dog,val/dog,test/rain",
        "Train set/dog,02_validation/dog,test-data/rain",
        "train2017/dog,valset/dog,holdout/rain",
        "archive-main/data/train/dog,archive-main/data/val/dog,archive-main/data/test/rain",
        "train/audio/dog,val/audio/dog,test/audio/rain",
        "train/clips/dog,val/clips/dog,test/clips/rain",
        "train_curated/dog,val_small/dog,public test/rain",
        "dog/train,dog/val,rain/test",
        "train/001\N{NO-BREAK SPACE}- dog,val/001 \N{EN DASH} dog,test/\ufeff02 - rain",
    ],
)
def test_split_folders_are_splits_under_their_usual_names(imported, folders):
    assert imported(folders) == [("dog", "train"), ("dog", "val"), ("rain", "test")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        ("audio/dog,audio/rain", ["dog", "rain"]),
        ("sounds-main/wav/dog,sounds-main/wav/rain", ["dog", "rain"]),
        ("dog,dog/more", ["dog", "dog"]),
        ("dog/train,dog/test", ["dog", "dog"]),
        ("train,dog,train horn", ["train", "dog", "train horn"]),
        ("transport/train,transport/car,animals/dog", ["transport", "transport", "animals"]),
        ("train/night,dog/yard", ["train", "dog"]),
    ],
)
def test_a_wrapper_is_no_label_and_a_train_can_be_one(imported, folders, labels):
    assert [label for label, _ in imported(folders)] == labels


@pytest.mark.parametrize(
    ("folders", "named"),
    [
        ("train/dog,val/dog,test/dog,spare/dog", "d/spare is beside"),
        ("train/dog,spare/dog", "d/spare is beside"),
        ("dog,rain,test/dog", "d/dog is beside test/"),
        ("train/dog,train/cat,unlabelled", "d/unlabelled is beside"),
        ("dog/test,dog/spare,rain/train", "dog/spare is beside"),
        ("clips/dog,clips/cat,examples", 'the label "clips"'),
        ("fold1/dog,fold2/dog", 'the label "fold1"'),
        ("audio/dog,examples", 'the label "audio"'),
        ("audio", "in no label's folder"),
    ],
)
def test_a_folder_that_is_neither_a_label_nor_a_split_is_refused(
    imported, workspace, folders, named
):
    assert named in imported(folders, status=2)
    assert not workspace.exists


def test_whatever_can_be_decoded_is_taken_and_the_rest_is_counted(earmark, rows, tmp_path):
    tone, root = write_tone(tmp_path / "a.wav", seconds=0.2), tmp_path / "d"
    names = ["cam/a.mts", "dog/b.bwf", "dog/c.rf64", "dog/d.m4b", "owl/e.rec", "owl/no suffix"]
    for name in [*names, "dog/notes.txt", "dog/a.reapeaks", "photos/a.jpg"]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tone, root / name) if name in names else (root / name).write_text("no audio")
    subprocess.run(["ffmpeg", "-y", "-v", "error", "-i", tone, root / names[0]], check=True)
    said = earmark("import", "folder", root, "--name", "d").err
    assert rows("SELECT clip_id FROM clips ORDER BY ALL") == [(name,) for name in names]
    assert "3 files are not audio, and were skipped" in said
    assert "No audio was found in: photos." in said
