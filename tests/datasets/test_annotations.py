"""Lists of clips and events: their times, labels and sources, in each form that is read."""

import csv
import hashlib
import json
from dataclasses import replace

import pytest
from stock import Stock, clip

from earmark.workspace.crawl_settings import CrawlSettings
from earmark.workspace.schemas.runs import ScoredClip

SPANS = [(0, 2.6, ("beep",)), (3.3, 7, ("bell",))]
DCASE = "yard.wav\t0.0\t2.6\tbeep\nyard.wav\t3.3\t7.0\tbell\n"
AUDACITY = "0.0\t2.6\tbeep\n\\\t800\t3000\n3.3\t7.0\tbell\n"
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tDelta Time (s)\t"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("yard.wav", "shed.wav"):
        (tmp_path / name).touch()


@pytest.fixture
def imported(earmark, tmp_path, clips):
    def run(text, name="list.csv"):
        (tmp_path / name).write_text(text)
        assert "repeat" not in earmark("import", "csv", name, "--name", "ds").err
        return clips()

    return run


@pytest.fixture
def refused(earmark, tmp_path):
    def run(text, name="list.csv"):
        (tmp_path / name).write_text(text)
        return earmark("import", "csv", name, "--name", "ds", status=2).err

    return run


def timed(columns, first="0,2.6", second="3.3,7"):
    return f"source,{columns},labels\nyard.wav,{first},beep\nyard.wav,{second},bell\n"


def raven(columns, *selections):
    rows = [
        f"{number}\t{view} 1\t1\t{selection}"
        for number, selection in enumerate(selections, start=1)
        for view in ("Waveform", "Spectrogram")
    ]
    return "\n".join([RAVEN + columns, *rows])


def labelled(*cells):
    quoted = (cell.replace('"', '""') for cell in cells)
    return "source,labels,id\n" + "".join(f'yard.wav,"{c}",{n:03}\n' for n, c in enumerate(quoted))


FORMS = [
    *(
        ("list.csv", timed(columns))
        for columns in (
            *("start,stop", "onset,offset", "Begin Time (s),End Time (s)", "from,to"),
            *("t_start,t_end", "Start (s),End (s)", "segmentStartSeconds,segmentEndSeconds"),
        )
    ),
    ("list.csv", timed("start,end,duration", "0,2.6,2.6", "3.3,7,3.7")),
    ("list.csv", "file,start_s,end_s,label,score\nyard.wav,0,2.6,beep,1\nyard.wav,3.3,7,bell,1"),
    ("list.tsv", DCASE),
    ("list.tsv", f"filename\tonset\toffset\tevent_label\n{DCASE}"),
    ("yard.wav.labels.txt", AUDACITY),
    ("list.tsv", '"yard.wav"\t"0"\t"2.6E+00"\t"beep"\n"yard.wav"\t"3.3"\t"7"\t"bell"'),
    ("yard.txt", AUDACITY.replace(".", ",")),
    ("yard.Table.1.selections.txt", raven("Species", "0\t2.6\t2.6\tbeep", "3.3\t7\t3.7\tbell")),
    (
        "raven.txt",
        raven(
            "Begin Path\tFile Offset (s)\tAnnotation",
            "60\t62.6\t2.6\tC:\\field\\yard.wav\t0\tbeep",
            "63.3\t67\t3.7\tC:\\field\\yard.wav\t3.3\tbell",
        ),
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "text"), FORMS)
def test_each_form_gives_the_same_clips_and_events(name, text, imported, earmark, rows, tmp_path):
    found, yard = imported(text, name), str(tmp_path / "yard.wav")
    assert [(c.start_s, c.end_s, c.labels) for c in found] == SPANS
    assert {(c.path, c.duration_s) for c in found} == {(yard, None)}
    assert "2 events in 1 item" in earmark("events", name).out
    assert rows("FROM events ORDER BY ALL") == [(yard, 0, 2.6, "beep"), (yard, 3.3, 7, "bell")]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (timed("start,duration", "0,2.6", "3.3,3.7"), "line 3: duration (3.7) may be the length"),
        (timed("start,length", "0,2.6", "3.3,3.2"), '"length" may hold'),
        (timed("offset,duration", "0,2.6", "3.3,3.2"), '"offset" may hold'),
        (timed("start_ms,end_ms", "0,2600", "3300,7000"), '"start_ms" and "end_ms" may hold'),
        (timed("Anfang,Ende"), '"Anfang" and "Ende" may hold'),
        (timed("start,fin"), '"fin" may hold'),
        (timed("time", "0-2.6", "3.3-7"), '"time" may hold'),
        (timed("where", "", "1:30"), '"where" may hold'),
        (timed("start,end,onset", "0,1,0", "1,2,1"), 'mean start, "start" and "onset"'),
        (raven("Annotation\tSpecies", "0\t1\t1\t\tbeep"), '"Annotation" and "Species"'),
        (raven("Begin File\tSpecies", "0\t1\t1\tyard.wav\t"), "line 2: has no label"),
        (
            raven("Begin File\tSpecies", "0\t1\t1\tyard.wav\tbeep", "60\t61\t1\tshed.wav\tbell"),
            "Add the measurement File Offset",
        ),
        (raven("Begin File\tEnd File\tSpecies", "0\t1\t1\tyard.wav\tshed.wav\tx"), "into shed.wav"),
        (f"file\tstart\tend\tcall\n{DCASE}", "Line 1 lacks labels"),
        (AUDACITY, 'no audio file "list"'),
    ],
)
def test_times_that_cannot_be_read_for_certain_are_refused_by_name(text, said, refused):
    assert said in refused(text)


def test_columns_that_hold_no_clips_times_are_passed_over(imported):
    [found] = imported(
        "source,file,labels,class,fold,take,lat,lon,length_s,sample_rate,start_date,duration\n"
        "yard.wav,x.wav,beep,7,1,2,35.6,139.7,30,44100,2024-05-01,30"
    )
    assert (found.labels, found.start_s, found.end_s, found.duration_s) == (("beep",), 0, None, 30)


def test_a_file_with_no_event_is_background(imported, earmark, tmp_path, clips, rows):
    assert [c.labels for c in imported(f"shed.wav\n{DCASE}")] == [(), ("beep",), ("bell",)]
    (tmp_path / "tracks").mkdir()
    (tmp_path / "tracks/yard.wav.labels.txt").write_text(AUDACITY)
    (tmp_path / "tracks/shed.wav.labels.txt").touch()
    earmark("import", "csv", "tracks", "--name", "tracks")
    assert clips("tracks") == clips()
    earmark("events", "tracks")
    assert rows("SELECT item_id FROM events WHERE label IS NULL") == [(str(tmp_path / "shed.wav"),)]


def test_two_files_that_a_name_may_mean_are_not_chosen_between(refused, tmp_path):
    (tmp_path / "other").mkdir()
    for name in ("other/yard.wav", "yard.flac"):
        (tmp_path / name).touch()
    assert f"may be {tmp_path / 'other/yard.wav'} or" in refused(DCASE, "other/list.tsv")
    assert "may be yard.flac or yard.wav" in refused(AUDACITY, "yard.txt")
    assert "no file" in refused("source,labels\nshed.wav,beep", "other/list.csv")


@pytest.mark.parametrize("form", ["csv", "dcase", "track"])
def test_detections_in_a_dataset_name_its_clips(form, workspace, imported, refused, tmp_path):
    def scored(dataset, item):
        Stock(workspace).dataset(dataset, [replace(clip(item, "dog"), clip_id="a@0-9")])
        owner = {"run": "m", "run_version": 1, "dataset": dataset, "shard": "1"}
        workspace.store.commit(f"scan/{dataset}", {"scans": [ScoredClip("a@0-9", "", 0, 9)]}, owner)

    scored("web", "video")
    index = {"x.labels.txt": {"clip": hashlib.sha256(b"a@0-9").hexdigest()}}
    (tmp_path / ".earmark-sources.json").write_text(json.dumps(index))
    text = {
        "csv": "clip_id,start_s,end_s,label,score\na@0-9,3.3,7,bell,0.9",
        "dcase": "a@0-9\t3.3\t7\tbell",
        "track": "3.3\t7\tbell",
    }[form]
    [found] = imported(text, "x.labels.txt")
    assert (found.item_id, found.url, found.start_s, found.end_s, found.labels) == (
        *("video", "https://example.org/video"),
        *SPANS[1],
    )
    scored("other", "another video")
    assert "is other audio in each of several datasets" in refused(text, "x.labels.txt")


def test_a_cell_may_list_its_labels_in_any_usual_way(imported):
    cells = [
        *("['beep', 'bell']", '["beep","bell"]', "['beep' 'bell']", "('beep', 'bell')"),
        *("[np.str_('beep'), np.str_('bell')]", 'c("beep", "bell")', "{'bell', 'beep'}"),
        *("beep,bell", "beep;bell", "beep, bell", "beep|bell"),
    ]
    assert {c.labels for c in imported(labelled(*cells))} == {("beep", "bell")}


def test_a_label_keeps_its_own_commas_and_brackets(imported):
    cells = {
        "Boat, Water vehicle": ("Boat, Water vehicle",),
        "Boat, Water vehicle,Speech": ("Boat, Water vehicle", "Speech"),
        '["Speech, slow", "\\ud83d\\udc15"]': ("Speech, slow", "🐕"),
        """["Dog's bark", 'Rain']""": ("Dog's bark", "Rain"),
        **{label: (label,) for label in ("Crying,_sobbing", "1,000 Hz", "[noise]", "<b>a;b")},
        "a,b|": ("a,b",),
        "[]": (),
    }
    assert [c.labels for c in imported(labelled(*cells))] == list(cells.values())


def test_each_of_audiosets_names_is_one_label(shared_data, imported):
    with (shared_data / "audioset/class_labels_indices.csv").open() as file:
        names = [row["display_name"] for row in csv.DictReader(file)]
    assert [c.labels for c in imported(labelled(*names))] == [(name,) for name in names]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["dog, rain", "dog"], 'Write "dog|rain" for 2, or "dog, rain|" for one'),
        (["dog, rain", "dog, wind", "rain, wind"], '"dog, rain" may be one label or 2'),
        (["[dog, rain]"], "is no list of quoted labels"),
        (["['dog', 'ra"], "is no list of quoted labels"),
    ],
)
def test_labels_that_may_be_one_or_several_are_refused(cells, said, refused):
    assert said in refused(labelled(*cells))


def test_an_invisible_character_makes_no_second_label(imported, earmark, tmp_path, clips, rows):
    spellings = ["\ufeffbeep", "be\u200bep", "beep\u2060", "be\xadep", "be\u200dep", "beep"]
    assert {c.labels for c in imported(labelled(*spellings, "\u200b"))} == {("beep",), ()}
    assert set(CrawlSettings(labels=spellings).labels) == {"beep"}
    for label in spellings:
        (tmp_path / "sounds" / label).mkdir(parents=True)
        (tmp_path / "sounds" / label / "a.wav").touch()
    earmark("import", "folder", "sounds", "--name", "folders")
    assert {c.labels for c in clips("folders")} == {("beep",)}
    (tmp_path / "yard.txt").write_text("".join(f"0\t1\t{label}\n" for label in spellings))
    earmark("events", "yard.txt")
    assert rows("SELECT label FROM events") == [("beep",)]


def test_joiners_that_shape_a_label_stay_in_it(imported):
    labels = ["🐕\u200d🦺", "زنگ\u200cها", "🌧\ufe0f", "1\ufe0f\u20e3"]  # noqa: RUF001
    found = imported(labelled(*labels, "زنگها"))
    assert [c.labels for c in found] == [(label,) for label in [*labels, labels[1]]]


@pytest.mark.parametrize("stem", ["recording01", "thunderclap", "20240501_01", "ZOOM0001_LR"])
def test_a_files_stem_is_no_youtube_id(stem, refused):
    assert f'"{stem}" is neither a URL nor a YouTube id' in refused(f"source,labels\n{stem},beep")


def test_a_stem_that_could_be_an_id_is_refused_where_the_file_is(refused, tmp_path):
    (tmp_path / "recording04.wav").touch()
    assert "Write recording04.wav, or for a video" in refused("source,labels\nrecording04,beep")
