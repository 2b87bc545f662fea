"""`detect` on folders of recordings, and the events that it stores."""

import csv
import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import soundfile
from recorders import audiomoth, record

from earmark import sql
from earmark.runs import detect_folders, saved_model
from earmark.runs.event_log import Event, RunInUse, StreamLog
from earmark.runs.saved_model import ModelConfig
from earmark.workspace.settings import TrainSettings

pytestmark = pytest.mark.slow

NIGHTS = "SELECT station, night, events, round(hours * 3600, 3) FROM ({})"
ONE_EVENT_EACH = ("--threshold", 1, "--threshold", "dog=0")


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    """An untrained WAL-Net."""
    folder, settings = tmp_path_factory.mktemp("runs") / "tagger", TrainSettings(model="walnet")
    config = ModelConfig(settings=settings, labels=("dog", "cat"), thresholds=(0.5, 0.5))
    saved_model.write(folder, config, saved_model.new_model(settings, 2, None, None))
    return folder


@pytest.fixture
def detect(earmark, run_folder, tmp_path, monkeypatch):
    """Each file gives one event, of "dog". `card` has two nights of an AudioMoth, set to UTC."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    for seed, (day, time) in enumerate([(1, "21:00:00"), (2, "03:00:00"), (2, "11:00:00")]):
        path = Path(f"card/day{day}/2024060{day}_{time.replace(':', '')}.WAV")
        record(path, audiomoth(f"{time} 0{day}/06/2024 (UTC)", "MOTH"), seed=seed)
    return lambda *more, **kw: earmark("detect", run_folder, *ONE_EVENT_EACH, *more, **kw)


@pytest.fixture
def scored(monkeypatch):
    """The names of the files that are scored. Ctrl-C is pressed at the one in `stop_at`."""

    class Names(list):
        stop_at = None

    def scan_file(file, *rest, scan=detect_folders.scan_file):
        if Path(file).name == names.stop_at:
            raise KeyboardInterrupt
        names.append(Path(file).name)
        return scan(file, *rest)

    names = Names()
    monkeypatch.setattr(detect_folders, "scan_file", scan_file)
    return names


@pytest.fixture
def nights(rows):
    select = NIGHTS.format(sql.report("events_by_night")) + " WHERE label = 'dog' ORDER BY ALL"
    return lambda: [(station, night.day, *rest) for station, night, *rest in rows(select)]


def test_every_recording_below_is_timed_and_a_broken_one_is_named(detect, workspace):
    record(Path("card/untimed.wav"), seed=9)
    soundfile.write("card/silent.wav", np.zeros(16_000), 16_000)
    for name in ("broken.wav", "CONFIG.TXT", "._resource.WAV"):
        Path("card", name).write_text("not audio")
    Path("card/gone.wav").symlink_to("nowhere")
    Path("card/day1/loop").symlink_to("..")

    ran = detect("card", "--format", "json", "--timezone", "Europe/Paris")
    assert {event["file"]: event["clock_time"] for event in json.loads(ran.out)} == {
        "card/day1/20240601_210000.WAV": "2024-06-01T23:00:00.000+02:00",
        "card/day2/20240602_030000.WAV": "2024-06-02T05:00:00.000+02:00",
        "card/day2/20240602_110000.WAV": "2024-06-02T13:00:00.000+02:00",
        "card/untimed.wav": None,
    }
    for said in ("broken.wav cannot be decoded", "gone.wav is missing", "silent.wav is silent"):
        assert said in ran.err
    assert "2 files could not be read" in ran.err
    assert not workspace.exists


def test_a_folder_continues_where_it_stopped_and_prints_everything(detect, scored, nights):
    scored.stop_at = "20240602_110000.WAV"
    assert "continues from here" in detect("card", "--store", status=130).err
    assert nights() == [("MOTH", 1, 2, 4)]
    [progress] = Path("workspace/cache/folders").iterdir()
    progress.write_text(progress.read_text() + '\n["cut short by a ki')

    scored.stop_at = None
    assert len(json.loads(detect("card", "--store", "--format", "json").out)) == 3
    assert len(scored) == len(set(scored)) == 3
    assert nights() == [("MOTH", 1, 3, 6)]

    record(Path("card/day1/20240601_210000.WAV"), seconds=3)
    detect("card")
    detect("card", "--threshold", "cat=0")
    assert len(scored) == 3 + 1 + 3


def test_a_recording_counts_once_however_often_it_is_stored(detect, scored, nights, earmark):
    detect("card", "--store")
    assert "Nothing is new" in detect("card", "--store").err
    Path("card").rename("archive")
    shutil.copytree("archive/day1", "archive/backup")
    place = "--timezone", "Europe/Paris", "--station", "garden"
    ran = detect("archive", "--store", *place)
    assert "1 file is a duplicate" in ran.err
    assert len(scored) == 3
    assert nights() == [("garden", 1, 2, 4), ("garden", 2, 1, 2)]  # 13:00 is after noon.

    earmark("gc")
    assert "Nothing is new" in detect("archive", "--store", *place).err
    select = "SELECT started_at, local_time FROM monitored_events ORDER BY 1 LIMIT 1"
    assert json.loads(earmark("sql", select, "--format", "json").out) == [
        {"started_at": "2024-06-01T21:00:00Z", "local_time": "2024-06-01T23:00:00"}
    ]


def test_events_are_removed_by_station_with_those_that_they_replaced(detect, nights, earmark):
    detect("card", "--store", "--station", "gardn")
    detect("card/day1", "--store", "--station", "garden")
    detect("card/day2", "--store", "--station", "pond")
    assert "Add --yes" in earmark("remove", "pond", "--events", status=2).err
    assert (
        "2 events that tagger detected at pond" in earmark("remove", "pond", "--events", "-y").out
    )
    assert nights() == [("garden", 1, 1, 2)]
    assert "No events are stored" in earmark("remove", "pond", "--events", status=2).err
    earmark("remove", "tagger", "--events", "--yes")
    assert nights() == []


def test_a_streams_rate_counts_only_the_time_that_was_listened_to(workspace, earmark, nights):
    start = datetime(2024, 6, 1, 11, 30, tzinfo=UTC)
    run = RunInUse("tagger", 1, ["dog", "<b>$cat$"], [0.5, 0.5], simulated=False)
    with StreamLog(workspace, run, "rtsp://camera", zone=UTC) as log:
        for minute in [*range(60), *range(3 * 24 * 60 + 60, 3 * 24 * 60 + 75)]:
            log.add_span(start + timedelta(minutes=minute), 60)
            if minute in (29, 30, 31):
                log.add_event(start + timedelta(minutes=minute), Event(0, 1, "dog", 0.9))
            if minute == 29:
                log.flush()
                assert nights() == [("rtsp://camera", 31, 1, 1800)]
    assert [night[1:] for night in nights()] == [(31, 1, 1800), (1, 2, 1800), (4, 0, 900)]
    by_night = json.loads(earmark("sql", "events_by_night", "--format", "json").out)
    assert [row["per_hour"] for row in by_night if row["label"] == "dog"] == [2, 4, 0]

    earmark("report")
    section = workspace.report.read_text().partition('id="monitoring"')[2].split("</section>")[0]
    assert section.count("<svg") == 2
    assert "not monitored" in section
    assert "&lt;b&gt;$cat$" in section


def test_a_csv_names_its_files_from_its_own_folder_and_keeps_answers(detect, earmark, rows):
    def files_in(path):
        detect("card", "--out", path)
        return [row["file"] for row in csv.DictReader(Path(path).read_text().splitlines())]

    assert files_in("card/events.csv")[0] == "day1/20240601_210000.WAV"
    assert files_in("card/events.csv") == files_in("card/again.csv")
    assert files_in("notes/events.csv")[0] == str(Path("card/day1/20240601_210000.WAV").resolve())
    earmark("events", "card/events.csv")
    assert rows("SELECT count(*) FROM events") == [(3,)]

    answers = Path("card/events.csv").read_text().replace("clock_time", "clock_time,correct")
    Path("card/events.csv").write_text(answers)
    assert "may hold your answers" in detect("card", "--out", "card/events.csv", status=2).err
    assert Path("card/events.csv").read_text() == answers


def test_crowsetta_and_earmark_read_the_raven_tables(detect, earmark, rows):
    from crowsetta.formats.bbox import Raven

    def boxes(path):
        found = Raven.from_file(path).to_bbox()
        return [(b.onset, b.offset, b.low_freq, b.high_freq, b.label) for b in found]

    soundfile.write("card/day1/silent.wav", np.zeros(16_000), 16_000)
    Path("all.txt").write_text(detect("card", "--format", "raven").out)
    assert boxes("all.txt") == [(start, start + 2, 0, 8000, "dog") for start in (0, 2, 4)]
    first, *others = detect("card", "--format", "raven", "--out", "tables").out.split()
    assert (first, len(others)) == ("tables/20240601_210000.WAV.selections.txt", 3)
    assert boxes(first) == [(0, 2, 0, 8000, "dog")]

    earmark("events", "all.txt")
    assert rows("SELECT start_s, end_s, label FROM events") == [(0, 2, "dog")] * 3
    earmark("events", "tables")
    assert rows("SELECT count(*), count(label) FROM events") == [(4, 3)]


def test_the_modules_that_files_need_load_no_database_and_no_prefect():
    code = "import sys, earmark.cli.detect_recordings; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"duckdb", "prefect", "torch", "pandas", "matplotlib"} & set(loaded)
