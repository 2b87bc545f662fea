"""What every format promises, and every published download. Then csv and folder."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import files_in

from earmark.datasets.readers import formats

LABELS = {"dog": 0, "rain": 10}


def touch(path):
    """Importing opens no audio, so an empty file will do."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def recordings(count):
    """Label, and an ESC name: each recording has two takes."""
    return [
        (label, f"{1 + n % 5}-{100 * target + n}-{take}")
        for label, target in LABELS.items()
        for n in range(count)
        for take in "AB"
    ]


def as_folder(root, count):
    for label, name in recordings(count):
        touch(root / label / f"{name}.wav")
    return root


def as_esc(root, count, others=()):
    lines = ["filename,category,esc10", *others]
    for label, name in recordings(count):
        file = touch(root / "audio" / f"{name}-{LABELS[label]}.wav")
        lines.append(f"{file.name},{label},True")
    touch(root / "meta" / "esc50.csv").write_text("\n".join(lines))
    return root


def as_esc10(root, count):
    return as_esc(root, count, others=["1-100038-A-14.wav,chirping_birds,False"])


def as_tut2016(root, count):
    lines, folds = [], {}
    for label, name in recordings(count):
        fold, source, take = name.split("-")
        file, onset = f"audio/living_room/a{source}.wav", 1.5 + "AB".index(take)
        touch(root / file)
        lines.append(f"{file}\tliving_room\t{onset}\t{onset + 2}\t{label}\tm")
        folds.setdefault(fold, set()).add(f"{file}\tliving_room\n")
    (root / "meta.txt").write_text("\n".join(lines))
    for fold, tested in folds.items():
        listed = touch(root / "evaluation_setup" / f"living_room_fold{fold}_test.txt")
        listed.write_text("".join(sorted(tested)))
    return root


def as_csv(root, count):
    as_folder(root, count)
    lines = [f"{label}/{name}.wav,{label}" for label, name in recordings(count)]
    (root / "clips.csv").write_text("\n".join(["source,labels", *lines]))
    return root / "clips.csv"


def as_audioset(root, count):
    touch(root / "class_labels_indices.csv").write_text(
        "mid,display_name\n/m/dog,dog\n/m/rain,rain"
    )
    lists = {"eval_segments.csv": "", "balanced_train_segments.csv": ""}
    for label, name in recordings(count):
        start = 10 if name.endswith("A") else 20
        which = "eval_segments.csv" if name.startswith("1") else "balanced_train_segments.csv"
        lists[which] += f'{name[:-2]:_<11}, {start}, {start + 10}, "/m/{label}"\n'
    for name, text in lists.items():
        (root / name).write_text(text)
    return root


def as_urbansound8k(root, count):
    lines = ["slice_file_name,fsID,start,end,salience,fold,classID,class"]
    for label, name in recordings(count):
        fold, source, take = name.split("-")
        name = f"{source}-{LABELS[label]}-0-{'AB'.index(take)}.wav"
        touch(root / "audio" / f"fold{fold}" / name)
        lines.append(f"{name},{source},58.5,62.5,1,{fold},{LABELS[label]},{label}")
    touch(root / "metadata" / "UrbanSound8K.csv").write_text("\n".join(lines))
    return root


WRITERS = {
    "urbansound8k": as_urbansound8k,
    "audioset": as_audioset,
    "csv": as_csv,
    "esc": as_esc,
    "esc10": as_esc10,
    "folder": as_folder,
    "tut2016": as_tut2016,
}


SCENE = {"tut2016": "living room: "}
LISTS = {
    "esc": "meta/esc50.csv",
    "esc10": "meta/esc50.csv",
    "tut2016": "meta.txt",
    "urbansound8k": "metadata/UrbanSound8K.csv",
}


def test_every_reader_has_a_case():
    assert sorted(WRITERS) == formats()


@pytest.mark.parametrize("format", WRITERS)
class TestEveryFormat:
    @pytest.fixture
    def written(self, format, tmp_path):
        return lambda count=10: WRITERS[format](tmp_path / "it's [data]", count)

    @pytest.mark.slow
    def test_every_clip_arrives_labelled_and_no_recording_is_split(
        self, format, written, earmark, clips
    ):
        assert (
            "ds@1: 40 clips, 2 labels" in earmark("import", format, written(), "--name", "ds").out
        )
        assert len({clip.clip_id for clip in clips()}) == 40
        assert len({(clip.group_id, clip.split) for clip in clips()}) == 20
        assert {(clip.labels, clip.split) for clip in clips()} == {
            ((SCENE.get(format, "") + label,), split)
            for label in LABELS
            for split in ("train", "val", "test")
        }

    @pytest.mark.slow
    def test_the_same_request_changes_nothing(self, format, written, earmark, workspace):
        path = written()
        earmark("import", format, path, "--name", "ds")
        before = files_in(workspace.root), files_in(path if path.is_dir() else path.parent)
        earmark("import", format, path, "--name", "ds")
        assert (
            files_in(workspace.root),
            files_in(path if path.is_dir() else path.parent),
        ) == before

    @pytest.mark.slow
    def test_newer_input_adds_a_version_and_moves_no_clip(self, format, written, earmark, clips):
        earmark("import", format, written(), "--name", "ds")
        assert "ds@2: 60 clips" in earmark("import", format, written(15), "--name", "ds").out
        assert set(clips("ds@1")) < set(clips("ds@2"))

    @pytest.mark.slow
    def test_another_recipe_needs_replace(self, format, written, earmark):
        command = ("import", format, written(), "--name", "ds")
        earmark(*command)
        assert "--replace" in earmark(*command, "--seed", 1, status=2).err
        assert "ds@2" in earmark(*command, "--seed", 1, "--replace").out

    @pytest.mark.parametrize("name", ["missing", "empty"])
    def test_a_wrong_path_is_named_and_no_workspace_is_made(
        self, format, name, tmp_path, earmark, workspace
    ):
        (tmp_path / "empty").mkdir()
        ran = earmark("import", format, tmp_path / name, "--name", "ds", status=2)
        assert str(tmp_path / name) in ran.err
        assert not workspace.root.exists()


@pytest.mark.parametrize("format", LISTS)
class TestEveryDownload:
    @pytest.fixture
    def root(self, format, tmp_path):
        return WRITERS[format](tmp_path / "downloads" / "it's [data]", 10)

    @pytest.fixture
    def run(self, format, root, earmark):
        return lambda *more, status=0: earmark(
            "import", format, root, "--name", "ds", *more, status=status
        )

    @pytest.mark.slow
    def test_its_list_or_the_folder_above_gives_the_same_clips(
        self, format, root, run, earmark, clips, monkeypatch
    ):
        assert run().err == ""
        above = earmark("import", format, root.parent, "--name", "above")
        assert "pending until a command first reads it" in above.out
        monkeypatch.chdir((root / LISTS[format]).parent)
        earmark("import", format, (root / LISTS[format]).name, "--name", "list")
        assert clips("above") == clips("list") == clips()

    def test_two_downloads_in_one_folder_are_not_chosen_between(self, format, root, earmark):
        shutil.copytree(root, root.with_name("copy"))
        ran = earmark("import", format, root.parent, "--name", "ds", status=2)
        assert "Give one of them" in ran.err

    def test_audio_is_found_by_stem_and_the_listed_file_comes_first(self, root, run, clips):
        kept, *converted = sorted(root.rglob("*.wav"))
        touch(kept.with_suffix(".flac"))
        moved = {file.rename(touch(root / "audio" / f"{file.stem}.OGG")) for file in converted}
        assert run().err == ""
        assert {clip.path for clip in clips()} == set(map(str, {kept, *moved}))

    @pytest.mark.slow
    def test_missing_audio_is_reported_and_found_later_with_no_clip_moving(self, run, clips):
        run("--folds", "1,2,3/4/5")
        lacking = {Path(clip.path) for clip in clips() if clip.split != "train"}
        lacking -= {Path(clip.path) for clip in [c for c in clips() if c.split == "val"][:2]}
        for file in lacking:
            file.unlink()
        said = run("--replace").err
        assert "14 of 40 clips have no audio file (all of fold 5; 6 in fold 4)" in said
        assert any(str(file) in said for file in lacking)
        for file in lacking:
            touch(file.with_suffix(".ogg"))
        assert run().err == ""
        assert all(Path(clip.path).exists() for clip in clips())
        assert [clip.split for clip in clips("ds@3")] == [clip.split for clip in clips("ds@2")]

    def test_official_folds_decide_the_splits(self, run, clips):
        assert "8 clips are in folds that --folds does not name" in run("--folds", "1,2/3/5").err
        # `recordings` puts the recording n in the fold 1 + n % 5.
        assert {(1 + int(clip.group_id[-1]) % 5, clip.split) for clip in clips()} == {
            (1, "train"),
            (2, "train"),
            (3, "val"),
            (5, "test"),
        }

    def test_a_list_that_is_cut_off_is_refused_by_line(self, format, root, run, workspace):
        lines = (root / LISTS[format]).read_text().split("\n")
        (root / LISTS[format]).write_text("\n".join([*lines[:6], lines[6][:5]]))
        assert f"{Path(LISTS[format]).name}, line 7" in run(status=2).err
        assert not workspace.root.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("import CSV clips.csv --name x", 'Did you mean "csv"?'),
        ("import csv clips.csv --name x --audio .", "does not take --audio"),
        ("import folder . --name x --classes clips.csv", "does not take --classes"),
        ("import audioset . --name x --split train", "does not take --split"),
        ("import audioset . --name x --folds 1/2/3", "does not take --folds"),
        ("import csv clips.csv --name x --folds 1/2/3", "no official folds"),
        ("import esc . --name x --folds 1/2/3 --split val", "Give one of them"),
        ("import esc . --name x --folds 1/2/6", "no fold 6"),
        ("import esc . --name x --folds 1,2/2/3", "fold 2 in two splits"),
        ("import esc . --name x --folds 1/2", "such as 1,2,3/4/5"),
        ("import csv clips.csv --name x@2", "cannot name a dataset"),
        ("expand dss --pad 10 --name x", 'Did you mean "ds"?'),
        ("expand ds@2 --pad 10 --name x", "The latest is ds@1"),
        ("expand ds --pad -1 --name x", "0 or more"),
        ("expand ds --pad nan --name x", "0 or more"),
        ("expand ds --pad 10 --name ds --replace", "would be made from"),
        ("corrupt ds --rate 10 --name ds", "would be made from"),
        ("corrupt ds --rate 101 --name x", "0 to 100"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(
    command, said, tmp_path, monkeypatch, earmark, workspace
):
    monkeypatch.chdir(as_csv(tmp_path / "data", 5).parent)
    earmark("import", "csv", "clips.csv", "--name", "ds")
    before = files_in(workspace.root)
    assert said in earmark(*command.split(), status=2).err
    assert files_in(workspace.root) == before


@pytest.mark.slow
def test_import_expand_and_corrupt_load_neither_prefect_nor_torch(tmp_path, workspace):
    script = """
import sys
from earmark.cli import app
workspace, data = sys.argv[1:]
for command in (["import", "audioset", data, "--name", "a"],
                "expand a --pad 10 --name b".split(), "corrupt b --rate 50 --name c".split()):
    app([*command, "-w", workspace], standalone_mode=False)
print("loaded:", sorted({"prefect", "torch"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, workspace.root, as_audioset(tmp_path / "data", 10)]
    out = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    assert "c@1: 40 clips" in out
    assert "loaded: []" in out


@pytest.fixture
def import_csv(tmp_path, earmark):
    def run(text, status=0):
        (tmp_path / "clips.csv").write_text(text)
        return earmark("import", "csv", tmp_path / "clips.csv", "--name", "ds", status=status)

    return run


def test_links_to_one_video_are_one_clip_and_spellings_one_label(import_csv, clips):
    ran = import_csv(
        "source,labels\n-a_cdefghij,Dog bark\nhttps://youtu.be/-a_cdefghij?t=3,dog_bark|Rain\n"
        "https://www.youtube.com/watch?v=-A_cdefghij,"
    )
    assert [(clip.clip_id, clip.labels) for clip in clips()] == [
        ("-A_cdefghij", ()),
        ("-a_cdefghij", ("Dog bark", "Rain")),
    ]
    assert "1 row repeats a clip" in ran.err
    assert "1 clip has no label" in ran.err


def test_a_lists_own_splits_are_kept_and_a_split_group_is_reported(import_csv, clips):
    ran = import_csv(
        "id,source,labels,start,end,split,group\n"
        "a,aaaaaaaaaaa,dog,0:05,0:12,Validation,g\nb,bbbbbbbbbbb,dog,,,,g\n"
        "c,ccccccccccc,dog,0,5,train,\nd,ccccccccccc,dog,5,9,test,\n"
    )
    assert [(clip.split, clip.start_s, clip.end_s) for clip in clips()] == [
        ("val", 5, 12),
        ("val", 0, None),
        ("train", 0, 5),
        ("test", 5, 9),
    ]
    assert "1 group has clips in more than one split, such as ccccccccccc" in ran.err


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("b,bbbbbbbbbbb,dog,0:12,0:05,,", "end (0:05) is before start (0:12)"),
        ("b,bbbbbbbbbbb,dog,30,45,10,", "start (30) is not within duration (10)"),
        ("b,bbbbbbbbbbb,dog,,,,holdout", 'split is "holdout"'),
        ("b,gone.wav,dog,,,,", "no file"),
        ("b,,dog,,,,", "source is empty"),
        ("a,bbbbbbbbbbb,dog,,,,", 'an earlier row has the clip "a"'),
    ],
)
def test_a_bad_row_of_a_csv_is_refused_by_line(row, said, import_csv, workspace):
    text = f"id,source,labels,start,end,duration,split\na,aaaaaaaaaaa,dog,,,,\n{row}\n"
    assert f"clips.csv, line 3: {said}" in import_csv(text, status=2).err
    assert not workspace.root.exists()


def test_a_file_is_found_as_windows_and_macos_spell_its_name(import_csv, clips, tmp_path):
    files = [touch(tmp_path / "field" / name) for name in ("caf\xe9.wav", "the\u0301.wav")]
    import_csv("source,labels\nfield\\cafe\u0301.wav,dog\nfield/th\xe9.wav,dog")
    assert [clip.path for clip in clips()] == list(map(str, files))


def test_folders_may_be_split_and_hold_other_files(tmp_path, earmark, clips):
    audio = ["test/001 - Dog/-é: 1.WAV", "train/dog/deep/a.mp4"]
    for name in [*audio, "train/dog/._a.wav", "train/README", "__MACOSX/b.wav"]:
        touch(tmp_path / "data" / name)
    (tmp_path / "data/train/dog/loop").symlink_to(tmp_path / "data/train/dog")
    earmark("import", "folder", tmp_path / "data", "--name", "ds")
    assert [(clip.clip_id, clip.split, clip.labels) for clip in clips()] == [
        (audio[0], "test", ("Dog",)),
        (audio[1], "train", ("Dog",)),
    ]


def test_a_file_outside_the_labels_folders_is_refused(tmp_path, earmark):
    stray = touch(as_folder(tmp_path / "data", 1) / "stray.wav")
    assert str(stray) in earmark("import", "folder", stray.parent, "--name", "ds", status=2).err
