"""Slices of one recording share a split, and a split follows its audio."""

import shutil
from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
import soundfile
from kit import write_label_folders, write_tone

from earmark.datasets import grouping


def groups_by_name(names, label="dog"):
    paths = [f"/d/{label}/{name}.wav" for name in names]
    group_of, _ = grouping.group_files({label: paths}, {}, find_slices=True)
    return len(set(group_of.values()))


@pytest.mark.parametrize(
    ("pattern", "recordings"),
    [
        ("yard{r}_{s:03}", 2),
        ("{word}-{s}", 4),
        ("{word}_chunk{s}", 1),
        ("{word} part {s}", 2),
        ("{word}_{s}.5_{e}.5", 4),
        ("{word} ({s})", 3),
        ("rec_{r}_{s}", 4),
        ("{word}_{s:03}", 2),
        ("{word}{s:03}", 3),
        ("{word}_chunk{s}_16k", 3),
        ("{word}_{s:03}_dog", 3),
        ("{word}_start{s}_end{e}", 3),
        ("{word}@{s}-{e}", 2),
        ("{word}_00m{s:02}s", 3),
        ("{s:03}_{word}", 3),
        ("{word}_1{e}", 3),
        ("706{r}-6-{s}-0", 1),
        ("{word}/{s:04}", 4),
        ("{word}/chunk_{s}", 4),
        ("2030010{r}_05{s:02}00", 3),
    ],
)
def test_slices_are_grouped_by_their_names(pattern, recordings):
    words = ["porch", "park", "lane", "barn"]
    names = [
        pattern.format(r=r, word=words[r], s=s, e=s + 4)
        for r in range(recordings)
        for s in range(5)
    ]
    assert groups_by_name(names) == recordings


@pytest.mark.parametrize(
    "patterns",
    [
        *(["{}"], ["dog_{:03}"], ["Dog part {}"], ["chunk{}"], ["bark_{}", "growl_{}"]),
        *(["dog_2023_{:02}", "dog_2024_{:02}"], ["2024-05-{:02}", "2024-06-{:02}"]),
        ["IMG_{:04}", "freesound_{}", "youtube_{}", "dog{}"],
    ],
)
def test_a_number_that_only_counts_the_files_makes_no_group(patterns):
    names = [pattern.format(number) for pattern in patterns for number in range(1, 11)]
    assert groups_by_name([*names, "mine"]) == len(names) + 1


def test_a_short_number_that_is_part_of_a_word_makes_no_group():
    assert groups_by_name([f"{word}{n}" for word in ("v", "re", "pos") for n in range(4)]) == 12


def test_a_labels_own_word_does_not_name_a_slice():
    assert groups_by_name([f"wood_cut_{n}" for n in range(9)], "Wood cut") == 9


@pytest.fixture
def slices(tmp_path):
    """Five recordings of plain noise in slices that overlap, named by nothing but a count."""
    (tmp_path / "d" / "hiss").mkdir(parents=True)
    for number in range(20):
        whole = np.random.default_rng(number % 5).normal(0, 0.1, 5 * 16_000)
        start = number // 5 * 16_000 + 77 * number
        soundfile.write(tmp_path / f"d/hiss/{number}.ogg", whole[start:][: 2 * 16_000], 16_000)
    return tmp_path / "d"


def test_slices_that_overlap_are_grouped_by_their_audio(earmark, clips, slices):
    said = earmark("import", "folder", slices, "--name", "ds").err
    assert "20 files are slices or duplicates of 5 recordings" in said
    placed = {(int(c.clip_id[5:-4]) % 5, c.group_id, c.split) for c in clips()}
    assert sorted(split for *_, split in placed) == ["test", "train", "train", "train", "val"]

    earmark("import", "folder", slices, "--name", "apart", "--no-group")
    assert len({clip.group_id for clip in clips("apart")}) == 20


def test_no_group_undoes_a_grouping_and_its_splits(earmark, clips, tmp_path):
    for take in range(10):
        write_tone(tmp_path / f"d/dog/yard_part{take}.wav", seconds=0.2, seed=take)
    for options, tested in [((), 0), (("--no-group", "--replace"), 2)]:
        earmark("import", "folder", tmp_path / "d", "--name", "ds", *options)
        assert sum(clip.split == "test" for clip in clips()) == tested


def test_slices_are_grouped_by_the_chosen_channel(earmark, clips, slices):
    for file in list(slices.rglob("*.ogg")):
        samples, rate = soundfile.read(file)
        hiss = np.random.default_rng(99 + int(file.stem)).normal(0, 0.3, len(samples))
        soundfile.write(file.with_suffix(".wav"), np.stack([hiss, samples], axis=1), rate, "FLOAT")
        file.unlink()
    earmark("import", "folder", slices, "--name", "ds", "--channel", 2)
    assert len({clip.group_id for clip in clips()}) == 5


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seconds"), [("1-10{}-A.wav", 1), ("{}.wav", 62)])
def test_escs_takes_and_long_files_keep_their_splits_too(earmark, clips, tmp_path, name, seconds):
    for take in range(10):
        write_tone(tmp_path / "a/dog" / name.format(take), 50, seconds, rate=800, seed=take)
        earmark("import", "folder", tmp_path / "a", "--name", "ds")
    (tmp_path / "b/dog").mkdir(parents=True)
    for number, clip in enumerate(clips()):
        soundfile.write(tmp_path / f"b/dog/{9 - number}.flac", *soundfile.read(clip.path))
    earmark("import", "folder", tmp_path / "b", "--name", "other")
    assert [clip.split for clip in clips("other")] == [clip.split for clip in clips()][::-1]


@pytest.mark.parametrize("noise", [0, 0.01])
def test_takes_of_one_tone_are_not_taken_for_one_recording(earmark, clips, tmp_path, noise):
    (tmp_path / "d" / "beep").mkdir(parents=True)
    for take in range(10):
        tone = (0.2 + take / 50) * np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000)
        hiss = np.random.default_rng(take).normal(0, noise, 16_000)
        soundfile.write(tmp_path / f"d/beep/{take}.wav", tone + hiss, 16_000)
    earmark("import", "folder", tmp_path / "d", "--name", "ds")
    assert len({clip.group_id for clip in clips()}) == 10


@pytest.mark.slow
def test_splits_follow_the_audio_through_a_copy_and_new_names(earmark, clips, tmp_path):
    def splits(name):
        return {soundfile.read(c.path)[0].tobytes(): c.split for c in clips(name)}

    for count in (3, 7, 12):
        earmark("import", "folder", write_label_folders(tmp_path / "a", count, 0.2), "--name", "ds")
    before, copy = splits("ds"), shutil.copytree(tmp_path / "a", tmp_path / "b")
    (copy / "chirp").rename(copy / "bird")
    for file in list(copy.glob("whistle/*")):
        soundfile.write(file.with_name(f"{11 - int(file.stem)}.flac"), *soundfile.read(file))
        file.unlink()
    write_tone(copy / "bird" / "new.wav", seconds=0.2)
    earmark("import", "folder", copy, "--name", "ds", "--replace")
    earmark("import", "folder", copy, "--name", "other")
    assert before.items() < splits("ds").items()
    assert splits("other") == splits("ds")


def test_an_edited_file_keeps_its_split(earmark, clips, tmp_path):
    root = write_label_folders(tmp_path / "a", seconds=0.2)
    earmark("import", "folder", root, "--name", "ds")
    before = clips()
    write_label_folders(root, seconds=0.3)
    earmark("import", "folder", root, "--name", "ds")
    assert clips() == before


@pytest.mark.slow
def test_urbansounds_slices_are_grouped_with_their_names_and_mostly_without(
    earmark, clips, shared_data, tmp_path
):
    files = sorted(shared_data.glob("urbansound8k/audio/fold1/*-[057]-*.ogg"))
    for number, file in enumerate(files):
        for root, name in {"named": file.name, "anonymous": f"{number}.ogg"}.items():
            (folder := tmp_path / root / f"class{file.name.split('-')[1]}").mkdir(0o777, True, True)
            (folder / name).symlink_to(file)
    together = {}
    for root in ("named", "anonymous"):
        earmark("import", "folder", tmp_path / root, "--name", root)
        groups = defaultdict(list)
        for clip in clips(root):
            groups[(tmp_path / root / clip.clip_id).resolve().name.split("-")[0]].append(clip)
        pairs = [pair for its in groups.values() for pair in combinations(its, 2)]
        together[root] = np.mean([one.group_id == other.group_id for one, other in pairs])
    assert together["named"] == 1
    assert together["anonymous"] > 0.7
