from collections import Counter

import pytest
from kit import write_tone

from earmark.datasets import catalog, local_files
from earmark.datasets.manifest import ImportOptions
from earmark.datasets.readers import audioset
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.datasets import SPLITS, Clip

HEADER = "# YTID, start_seconds, end_seconds, positive_labels\n"
SIZES = "SELECT split, count(*) FROM clips GROUP BY split"


def listed(path, **options):
    return from_arrow(Clip, audioset.read(path, ImportOptions(**options)).clips)


def row(video, mids="/m/dog", start=30):
    return f'{video:_>11}, {start}.000, {start + 10}.000, "{mids}"\n'


@pytest.fixture
def lists(tmp_path):
    """Google's folder in small: 20 training clips, and 2 test clips."""
    root = tmp_path / "lists"
    root.mkdir()
    (root / audioset.CLASSES).write_text(
        'index,mid,display_name\n0,/m/dog,"Dog"\n1,/m/man,"Male speech, man speaking"\n'
        '2,/m/sing,"Male singing"\n'
    )
    (root / audioset.BALANCED).write_text(HEADER + "".join(row(f"train{n}") for n in range(20)))
    (root / audioset.EVALUATION).write_text(
        HEADER + row("test0", "/m/dog,/m/man") + row("test1", "/m/sing")
    )
    return root


@pytest.fixture
def run(lists, earmark):
    def run(*options, status=0):
        return earmark("import", "audioset", lists, "--name", "ds", *options, status=status)

    return run


@pytest.mark.slow
def test_the_real_lists_with_the_papers_validation_set(shared_data, earmark, rows):
    validation = shared_data / "walnet-lists" / "validation_segments.csv"
    ran = earmark(
        "import", "audioset", shared_data / "audioset", "--name", "ds", "--validation", validation
    )
    assert ("527 labels" in ran.out, ran.err) == (True, "")
    assert dict(rows(SIZES)) == {"train": 22_160, "val": 12_676, "test": 20_371}
    positives = dict(rows("SELECT split, sum(len(labels)) FROM clips GROUP BY split"))
    assert (positives["train"], positives["test"]) == (52_882, 51_804)  # As their headers say.
    assert rows("SELECT start_s, end_s, labels FROM clips WHERE item_id = '--PJHxphWEs'") == [
        (30, 40, ["Gush", "Speech"])
    ]
    assert rows("SELECT count(DISTINCT label) FROM labels WHERE label LIKE '%,%'") == [(75,)]
    assert rows("SELECT recipe ->> 'format' FROM datasets") == [("audioset",)]


@pytest.mark.slow
def test_the_real_lists_alone_hold_out_a_tenth_with_every_class(shared_data, earmark, rows):
    ran = earmark("import", "audioset", shared_data / "audioset", "--name", "ds")
    assert "held out for validation" in ran.err
    sizes = dict(rows(SIZES))
    assert (sizes["train"] + sizes["val"], sizes["test"]) == (22_160, 20_371)
    assert sizes["val"] == pytest.approx(2_216, rel=0.05)
    classes = "SELECT count(DISTINCT label) FROM labels JOIN clips USING (clip_id) GROUP BY split"
    assert rows(classes) == [(527,)] * 3


def test_audioset_40_has_20_test_videos_of_youtube_wild(shared_data):
    walnet = shared_data / "walnet-lists"
    clips = listed(shared_data / "audioset", classes=walnet / "classes-40.csv")
    wild = {line[:11] for line in (walnet / "youtube-wild.csv").read_text().splitlines()}
    assert len({label for clip in clips for label in clip.labels}) == 40
    assert sum(clip.item_id in wild for clip in clips if clip.split == "test") == 20


@pytest.mark.parametrize(
    "text",
    [
        "/m/man\n",
        "male_speech, man speaking\n",
        'mid,display_name\n/m/man,"Male speech, man speaking"\n',
    ],
)
def test_classes_keep_their_clips_and_only_their_labels(text, run, tmp_path, rows):
    (tmp_path / "keep").write_text(text)
    run("--classes", tmp_path / "keep")
    assert rows("SELECT item_id, labels FROM clips") == [
        ("______test0", ["Male speech, man speaking"])
    ]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("dogs", "Dog"), ("Male speech", "Male speech, man speaking"), ("/m/dgo", "/m/dog")],
)
def test_an_unknown_class_gets_a_suggestion(typed, meant, run, tmp_path):
    (tmp_path / "keep").write_text(f"Dog\n{typed}\n")
    said = run("--classes", tmp_path / "keep", status=2).err
    assert f'keep, line 2: no class "{typed}". Did you mean "{meant}"?' in said


@pytest.mark.parametrize(
    ("line", "said"),
    [
        (row("a", "/m/dog,/m/cat"), '"/m/cat" is not a class id'),
        ('aaaaaaaaaaa, 40.000, 30.000, "/m/dog"', "end_seconds (30.000) is before start_seconds"),
        ('aaaaaaaaaaa, 30.000, , "/m/dog"', "needs both"),
        ('aaaaaaaaaaa, N/A, 30.000, "/m/dog"', "start_seconds (N/A) is not a time"),
        ('#NAME?,30,40," ""/m/dog","/m/man"""', "YTID is #NAME?: a spreadsheet"),
        ('short, 30.000, 40.000, "/m/dog"', '"short" is not a YouTube id'),
    ],
)
def test_a_bad_row_is_refused_with_its_file_and_line(line, said, lists, run, workspace):
    (lists / audioset.EVALUATION).write_text(HEADER + row("test0") + line)
    assert f"eval_segments.csv, line 3: {said}" in run(status=2).err
    assert not workspace.root.exists()


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        (HEADER, '"/m/dog", 40, 30, __________a', "columns are out of order"),
        ("", '__________a, "/m/dog", 30, 40', "columns are out of order"),
        ("", '7, __________a, 30, 40, "/m/dog"', "columns are out of order"),
        (HEADER, '__________a, 30, 40, "/m/dog", checked', "in an extra column"),
        (HEADER, "__________a;30;40;/m/dog,/m/man", "separated by ';', and the header's by ','"),
    ],
)
def test_columns_that_belie_the_header_are_named_as_the_cause_once(header, line, cause, lists, run):
    (lists / audioset.EVALUATION).write_text(header + f"{line}\n" * 3)
    [said] = run(status=2).err.splitlines()
    assert cause in said


def test_labels_that_run_on_under_another_title_are_not_dropped(lists, run):
    split = '__________a,30,40," ""/m/dog","/m/man"""'
    (lists / audioset.EVALUATION).write_text(HEADER.replace("\n", ",Notes\n") + split)
    assert "run on into a column with another title" in run(status=2).err


def test_a_list_cut_off_anywhere_in_a_line_is_refused(lists, run):
    last = row("test1", "/m/dog,/m/man").rstrip()
    for kept in range(1, len(last)):
        (lists / audioset.EVALUATION).write_text(HEADER + row("test0") + last[:kept])
        said = run(status=2).err
        assert ("eval_segments.csv, line 3" in said, "cut off" in said) == (True, True)


def test_a_list_shorter_than_its_header_says_gets_a_note(lists, run):
    (lists / audioset.EVALUATION).write_text("# num_ytids=9, num_segs=9\n" + HEADER + row("test0"))
    assert "has 1 row, and its header says 9" in run().err


@pytest.mark.parametrize(
    "text",
    [
        row("a", "/m/dog,/m/man"),
        HEADER + "# joined, here\n" + HEADER + row("a", "/m/man,/m/dog"),
        HEADER.replace("\n", ",\n") + '__________a,30,40," ""/m/dog","/m/man"""',
        "YTID;start_seconds;end_seconds;positive_labels\n__________a;30,000;40,000;/m/dog,/m/man",
        '# positive_labels, end_seconds, start_seconds, YTID\n"/m/dog,/m/man", 40, 30, __________a',
        HEADER.replace("\n", ",,,Notes\n") + '__________a,30,40," ""/m/dog","/m/man""",,checked',
    ],
    ids=["grep", "cat", "spreadsheet", "decimal commas", "reordered", "spreadsheet with notes"],
)
def test_a_list_is_read_as_other_tools_leave_it(text, lists, tmp_path):
    (tmp_path / "val.csv").write_text(text)
    clips = listed(lists, validation=tmp_path / "val.csv")
    assert [(clip.clip_id, clip.labels) for clip in clips if clip.split == "val"] == [
        ("__________a@30-40", ("Dog", "Male speech, man speaking"))
    ]


def test_a_validation_list_may_take_from_train_but_not_from_test(run, tmp_path, rows):
    (tmp_path / "val.csv").write_text(row("test0", start=90))
    assert "such as ______test0" in run("--validation", tmp_path / "val.csv", status=2).err
    (tmp_path / "val.csv").write_text(row("train0"))
    assert "1 training clip is of a" in run("--validation", tmp_path / "val.csv").err
    assert dict(rows(SIZES)) == {"train": 19, "val": 1, "test": 2}


@pytest.fixture
def unbalanced(lists):
    lines = [row(f"dog{n}") for n in range(200)]
    lines += [row(f"both{n}", "/m/dog,/m/man") for n in range(40)]
    lines += [row(video, "/m/sing", 90) for video in ("rare0", "rare0", "rare1", "train0", "test0")]
    (lists / audioset.UNBALANCED).write_text(HEADER + "".join(lines))
    return lines


def validation(lists, **options):
    return [clip for clip in listed(lists, **options) if clip.split == "val"]


def test_validation_has_30_a_class_where_the_list_has_them_from_other_videos(unbalanced, run, rows):
    assert "except for 1 class that has" in run().err
    drawn = "SELECT label FROM labels JOIN clips USING (clip_id) WHERE split = 'val'"
    sizes = Counter(label for (label,) in rows(drawn))
    assert (sizes["Male speech, man speaking"], sizes["Male singing"]) == (30, 2)
    assert sizes["Dog"] >= 30
    assert dict(rows(SIZES))["train"] == 20


def test_the_draw_follows_the_seed_and_not_the_order_of_rows(unbalanced, lists):
    first = validation(lists)
    (lists / audioset.UNBALANCED).write_text("".join(reversed(unbalanced)))
    assert validation(lists) == first != validation(lists, seed=1)


@pytest.mark.parametrize("is_named", [True, False])
def test_the_unbalanced_list_is_train_when_named_or_alone(is_named, unbalanced, lists):
    if not is_named:
        (lists / audioset.BALANCED).unlink()
    clips = listed(lists / audioset.UNBALANCED if is_named else lists)
    videos = {split: {c.item_id for c in clips if c.split == split} for split in SPLITS}
    # 200 dogs, 40 of both, rare0, rare1 and train0. test0 is a test video.
    assert len(videos["train"]) + len(videos["val"]) == len(videos["train"] | videos["val"]) == 243
    assert 33 <= len(videos["val"]) <= 63
    assert videos["test"] == {"______test0", "______test1"}


@pytest.fixture
def audio(tmp_path):
    def put(*names):
        (tmp_path / "audio" / "part").mkdir(parents=True, exist_ok=True)
        for name in names:
            (tmp_path / "audio" / "part" / name).touch()
        return tmp_path / "audio"

    return put


def test_validation_is_drawn_from_the_users_audio_if_it_has_enough(unbalanced, lists, audio):
    manifest = audioset.read(
        lists, ImportOptions(audio=audio("Y_____train0.wav", "Y______both0.wav"))
    )
    assert Counter(manifest.clips["split"].to_pylist()) == {None: 20, "test": 2}
    assert "has too few clips" in manifest.notes[0]
    folder = audio(*(f"Y{f'both{n}':_>11}.wav" for n in range(35)))
    assert [bool(clip.path) for clip in validation(lists, audio=folder)] == [True] * 30


@pytest.mark.parametrize("video", ["Yabcdefghij", "-a_30_40_00", "YYYYYYYYYYY"])
@pytest.mark.parametrize(
    ("naming", "is_cut"),
    [
        ("Y{}.wav", True),
        ("{}_30.000_40.000.flac", True),
        ("{}_30000_40000.WAV", True),
        ("Y{}_30_40.wav", True),
        ("{}.m4a", None),
    ],
)
def test_audio_is_found_under_each_naming(video, naming, is_cut, lists, audio):
    (lists / audioset.EVALUATION).write_text(row(video))
    name = naming.format(video)
    folder = audio(name, f"{video}_20_30.wav", f"Y{video.swapcase()}.wav", f"{video[1:]}.wav")
    [found] = [clip for clip in listed(lists, audio=folder) if clip.path]
    assert (found.item_id, found.path, found.is_cut) == (video, str(folder / "part" / name), is_cut)


def test_a_name_without_times_is_not_guessed_among_a_videos_clips(lists, audio, run):
    (lists / audioset.EVALUATION).write_text(row("test0") + row("test0", start=90))
    assert "belongs to a listed clip" in run("--audio", audio("Y______test0.wav"), status=2).err


def test_cut_and_whole_files_are_each_read_at_the_right_place(
    lists, run, earmark, workspace, tmp_path
):
    lengths = {
        "Y_____train0": 10,
        "Y_____train1": 45,
        "_____train2": 10.02,
        "_____train3": 45,
        "_____train4": 30,
    }
    for name, seconds in lengths.items():
        write_tone(tmp_path / "audio" / f"{name}.wav", seconds=seconds, rate=8000)
    (tmp_path / "val.csv").write_text(row("val"))
    ran = run("--audio", tmp_path / "audio", "--validation", tmp_path / "val.csv")
    assert "audio for 5 of 23 clips" in ran.err
    assert "3 files are named by id alone" in ran.err
    said = earmark("expand", "ds", "--pad", 10, "--name", "wide").err
    assert "2 training clips are files that were already cut" in said
    assert "3 training clips have files of unknown length" in said

    def settled(name):
        clips = catalog.load_clips(workspace, catalog.find(workspace, name))
        by_video = {clip.item_id: clip for clip in clips}
        return [by_video[f"_____train{n}"] for n in range(5)]

    local_files.check_now(workspace, catalog.find(workspace, "ds"))
    assert [
        (c.status, c.start_s, c.end_s, c.recording_offset_s, c.reason) for c in settled("ds")
    ] == [
        ("ready", 30, 40, 30, None),
        ("unusable", 30, 40, None, "the file is named as already cut, but lasts 45.0 s"),
        ("ready", 30, 40, 30, None),
        ("ready", 30, 40, 0, None),
        ("unusable", 30, 40, None, "the file lasts 30.0 s: neither the clip nor its whole item"),
    ]
    assert [(clip.status, clip.start_s, clip.end_s) for clip in settled("wide")[:4]] == [
        *[("pending", 20, 50)] * 3,
        ("ready", 15, 45),
    ]
    said = earmark("expand", "ds", "--pad", 10, "--name", "wide").err
    assert "3 training clips are files that were already cut" in said
