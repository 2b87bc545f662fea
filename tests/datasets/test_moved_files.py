"""A user's files are read in place, so they may be moved, renamed or edited after an import."""

import os
import shutil

import pytest
from kit import write_label_folders, write_tone

from earmark.datasets import catalog, importing, local_files
from earmark.datasets.manifest import ImportOptions
from earmark.workspace.schemas.datasets import Clip


def empty_files(root, takes=range(10)):
    for label in ("dog", "rain"):
        (root / label).mkdir(parents=True, exist_ok=True)
        for take in takes:
            (root / label / f"{take}.wav").touch()
    return root


@pytest.fixture
def imported(workspace):
    """Each clip's split, by its label's folder and its file's name."""

    def run(root, format="folder", name="ds", seed=0):
        if format == "csv":
            rows = [f"{file},{file.parent.name}" for file in root.rglob("*.wav")]
            (root := root / "clips.csv").write_text("\n".join(["source,labels", *rows]))
        spec = importing.import_spec(workspace, name, format, root, ImportOptions(seed=seed))
        version, _ = importing.import_dataset(workspace, spec, root, ImportOptions(seed=seed))
        clips = catalog.stored_clips(workspace, version)
        return {tuple(clip.path.split("/")[-2:]): clip.split for clip in clips}

    return run


@pytest.mark.parametrize("format", ["folder", "csv"])
def test_a_seed_splits_the_same_files_alike_wherever_they_lie(
    format, imported, tmp_path, workspace
):
    places = [tmp_path / "here", tmp_path / "far" / "away", workspace.root / "mine"]
    first, *others = [imported(empty_files(place), format, place.name) for place in places]
    assert others == [first, first]
    assert imported(places[0], format, "reseeded", seed=1) != first


@pytest.mark.parametrize("format", ["folder", "csv"])
def test_files_that_grew_and_then_moved_keep_their_splits(format, imported, tmp_path):
    for count in (3, 7, 20):
        before = imported(empty_files(tmp_path / "here", range(count)), format)
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert imported(moved, format) == before != imported(moved, format, "all at once")


def test_groups_that_an_earlier_earmark_split_stay_and_add_no_version(
    imported, tmp_path, workspace
):
    root = empty_files(tmp_path / "sounds")
    files = {file.relative_to(root).as_posix(): str(file) for file in sorted(root.rglob("*.wav"))}
    clips = [
        Clip(name, file, "local", (name.split("/")[0],), file, "test", path=file)
        for name, file in files.items()
    ]
    first = catalog.save(
        workspace, importing.import_spec(workspace, "ds", "folder", root, ImportOptions()), clips
    )
    assert set(imported(root).values()) == {"test"}
    assert catalog.find(workspace, "ds") == first


def test_a_moved_or_edited_file_is_reported_and_a_new_date_is_not(
    imported, tmp_path, workspace, caplog
):
    root = write_label_folders(tmp_path / "sounds", per_label=1, seconds=0.1)
    imported(root)

    def check():
        dataset = catalog.find(workspace, "ds")
        files = local_files.unchecked(workspace, catalog.load_clips(workspace, dataset))
        caplog.clear()
        local_files.check_now(workspace, dataset)
        return len(files), [message for message in caplog.messages if "last used" in message]

    assert check() == (3, [])
    shutil.move(root / "chirp/0.wav", tmp_path / "elsewhere.wav")
    write_tone(root / "whistle/0.wav", 99, seconds=0.1)  # Of the same size.
    os.utime(root / "low hum/0.wav", (0, 0))
    checked, (gone, edited) = check()
    assert checked == 3
    assert gone.startswith("1 file was moved or deleted")
    assert edited.startswith("1 file was edited")
    assert (f"{root}/chirp/0.wav" in gone, f"{root}/whistle/0.wav" in edited) == (True, True)
    shutil.move(tmp_path / "elsewhere.wav", root / "chirp/0.wav")
    assert check() == (1, [])


def test_a_list_whose_files_are_all_yet_to_come_is_split_too(earmark, clips, tmp_path):
    rows = [f"1-{number}-A-0.wav,dog" for number in range(5)]
    (tmp_path / "esc50.csv").write_text("\n".join(["filename,category", *rows]))
    assert "5 of 5 clips have no audio" in earmark("import", "esc", tmp_path, "--name", "ds").err
    assert sorted(clip.split for clip in clips()) == ["test", "train", "train", "train", "val"]
