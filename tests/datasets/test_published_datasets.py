"""What is particular to ESC, UrbanSound8K and TUT, on their real lists where there are any."""

import csv
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest

from earmark.workspace.web_video_labels import BY_DATASET

SHARES = {"train": 0.6, "val": 0.2, "test": 0.2}


def listed(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def worst_share(clips):
    """How far from its share the furthest split of any label is."""
    sizes = Counter(clip.labels for clip in clips)
    held = Counter((clip.labels, clip.split) for clip in clips)
    return max(abs(held[x, s] / sizes[x] - share) for x in sizes for s, share in SHARES.items())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("format", "file", "count", "name", "source", "label"),
    [
        ("esc", "esc50/meta/esc50.csv", 2000, "filename", "src_file", "category"),
        (
            "urbansound8k",
            "urbansound8k/metadata/UrbanSound8K.csv",
            8732,
            "slice_file_name",
            "fsID",
            "class",
        ),
    ],
)
def test_a_real_list_imports_whole_with_no_freesound_recording_in_two_splits(
    format, file, count, name, source, label, shared_data, earmark, clips, tmp_path
):
    # The list alone. Where some of the audio is there, that part is split first.
    root = write(tmp_path, {file: (shared_data / file).read_text()}) / Path(file).parts[0]
    ran = earmark("import", format, root, "--name", "ds")
    assert f"ds@1: {count} clips" in ran.out
    real, imported = listed(shared_data / file), clips()
    assert {(clip.clip_id, clip.group_id, *clip.labels) for clip in imported} == {
        (row[name].removesuffix(".wav"), f"freesound-{row[source]}", row[label]) for row in real
    }
    assert len({(c.group_id, c.split) for c in imported}) == len({row[source] for row in real})
    assert worst_share(imported) <= 0.051
    assert {row[label] for row in real} == set(BY_DATASET[format])


@pytest.mark.slow
def test_the_two_folds_of_urbansound8k_that_have_audio_are_split_evenly_by_each_seed(
    shared_data, earmark, clips
):
    tested = []
    for seed in "012":
        root = shared_data / "urbansound8k"
        said = earmark("import", "urbansound8k", root, "--name", f"s{seed}", "--seed", seed).err
        assert "6971 of 8732 clips have no audio file (all of folds 3, 4, 5," in said
        with_audio = [clip for clip in clips(f"s{seed}") if Path(clip.path).exists()]
        assert len(with_audio) == 1761
        assert worst_share([clip for clip in with_audio if clip.labels != ("jackhammer",)]) < 0.05
        assert worst_share(with_audio) < 0.11  # Two recordings hold most of the jackhammers.
        tested.append({clip.clip_id for clip in with_audio if clip.split == "test"})
    assert all(len(one & other) < len(one) / 2 for one, other in combinations(tested, 2))


@pytest.mark.parametrize(
    ("format", "folder", "recordings"),
    [("esc", "esc10", 304), ("esc10", "esc10", 304), ("esc10", "esc50", None)],
)
def test_both_editions_of_esc10_have_80_clips_a_fold(
    format, folder, recordings, shared_data, earmark, clips
):
    ran = earmark("import", format, shared_data / folder, "--name", "ds", "--folds", "1,2,3/4/5")
    assert "400 clips, 10 labels" in ran.out
    assert Counter(clip.split for clip in clips()) == {"train": 240, "val": 80, "test": 80}
    assert {clip.clip_id[0] for clip in clips() if clip.split == "test"} == {"5"}
    if recordings:
        assert len({clip.group_id for clip in clips()}) == recordings
        assert ran.err == ""


def test_part_of_escs_first_edition_imports_from_the_folder_above(tmp_path, earmark, clips):
    names = [f"{fold}-{fold}0{n}-A.ogg" for fold in range(1, 6) for n in range(8)][:-10]
    files = [f"ESC-10-master/001 - Dog bark/{name}" for name in [*names, "1-100-A.wav"]]
    root = write(tmp_path / "downloads", dict.fromkeys([*files, "music/song.mp3"], ""))
    said = earmark("import", "esc", root, "--name", "ds").err
    assert '10 clips are missing from folds 4, 5, such as 2 of "Dog bark" in fold 4' in said
    assert Counter(clip.labels for clip in clips()) == {("Dog bark",): 30}


@pytest.mark.parametrize(
    ("command", "files", "said"),
    [
        ("esc", {"audio/1-1-A-0.wav": "", "audio/1-2-A-14.wav": ""}, "neither meta/esc50.csv"),
        ("esc", {"dog/1-1-A.ogg": "", "dog/mine.ogg": ""}, "mine.ogg is not named as ESC's"),
        ("esc10", {f"{n}/1-{n}-A.ogg": "" for n in range(11)}, "not ESC-10"),
        ("esc10", {"esc50.csv": "filename,category,esc10\n1-1-A-0.wav,dog,WAHR"}, "line 2: esc10"),
        ("esc10", {"esc50.csv": "filename,category,esc10\n1-1-A-1.wav,cat,False"}, "No row"),
        (
            "urbansound8k",
            {"UrbanSound8K.csv": "slice_file_name,fsID,fold,class\na.wav,1.2E+05,1,siren"},
            "line 2: fsID (1.2E+05) is not a whole number",
        ),
        ("tut2016", {"meta.txt": "a.wav\thome\t5\t2\tdishes"}, "offset (2) is before onset (5)"),
        ("tut2016", {"meta/home/a.ann": "1\t2\tdishes\n3\t\tdishes"}, "line 2: offset is empty"),
        ("tut2016 --folds 1/2/3", {"meta/home/a.ann": "1\t2\tdishes"}, "no fold for 1 recording,"),
    ],
)
def test_a_faulty_download_is_explained(command, files, said, tmp_path, earmark, workspace):
    root = write(tmp_path / "data", files)
    assert said in earmark("import", *command.split(), root, "--name", "ds", status=2).err
    assert not workspace.root.exists()


def test_tuts_annotations_give_the_same_clips_as_its_list(tmp_path, earmark, clips):
    files = {
        "meta/home/a030.ann": "1.5\t3.25\tpeople walking\r\n1.5\t3.25\t(object) rustling\r\n",
        "meta/home/._a030.ann": "\0",
        "meta/home/a031.ann": "",
        "meta/residential_area/a001.ann": "0.000000\t9\tpeople walking\n" * 2,
        "meta_full/home/a030_full.ann": "4\t5\tfridge",
        "audio/home/a030.wav": "",
        "audio/home/a031.wav": "",
    }
    root = write(tmp_path / "downloads" / "TUT", files)
    said = earmark("import", "tut2016", root.parent, "--name", "ds").err
    assert [(*clip.labels, clip.group_id, clip.start_s, clip.end_s) for clip in clips()] == [
        ("home: (object) rustling", "tut-a030", 1.5, 3.25),
        ("home: people walking", "tut-a030", 1.5, 3.25),
        ("residential area: people walking", "tut-a001", 0, 9),
    ]
    assert {label for clip in clips() for label in clip.labels} < set(BY_DATASET["tut2016"])
    assert "1 row repeats an event" in said
    assert "1 recording has no listed event, such as a031" in said
    assert f"no audio file, such as {root}/audio/residential_area/a001.wav" in said

    (root / "meta.txt").write_text(
        "audio/home/a030.wav\thome\t1.5\t3.25\tpeople walking\tm\n"
        "audio\\home\\a030.wav\thome\t1.5\t3.25\t(object) rustling\tm\n"
        "audio/residential_area/a001.wav\tresidential_area\t0.0\t9.0\tpeople walking\tm\n"
    )
    earmark("import", "tut2016", root, "--name", "listed")
    assert clips("listed") == clips()


def test_each_real_tut_event_that_has_a_length_is_a_clip(shared_data, earmark, clips):
    file = shared_data / "tut-street" / "street_fold1_reference.txt"
    assert "1 event ends as it starts" in earmark("import", "tut2016", file, "--name", "ds").err
    assert sorted((Path(c.path).name, c.start_s, c.end_s, *c.labels) for c in clips()) == sorted(
        (Path(name).name, float(onset), float(offset), f"street: {event}")
        for name, _, onset, offset, event in csv.reader(file.read_text().splitlines(), "excel-tab")
        if onset != offset
    )


def test_the_paper_has_50_and_10_and_18_labels():
    assert [len(set(labels)) for labels in BY_DATASET.values()] == [50, 10, 18]
