"""`earmark listen`, on pipes and on real streams from loopback."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import threading
import tracemalloc
from datetime import UTC, datetime, timedelta
from functools import partial
from queue import SimpleQueue

import numpy as np
import pytest
import soundfile
from kit import files_in
from stream_servers import RATE, answer, pcm, play_http, play_rtsp, serving, wav_header
from tone_runs import HUM, WHISTLE, scene, write_probe, write_scene

from earmark.audio import live, live_source
from earmark.audio.live import LiveAudio, StreamClock
from earmark.audio.live_source import LiveSource
from earmark.datasets.csv_cells import unescape_formula
from earmark.report import terminal
from earmark.runs import networks, webhook
from earmark.runs.streaming import EventDetector, model_samples
from earmark.workspace import clock

slow = pytest.mark.slow
SOUNDS = [(HUM, 2, 4), (WHISTLE, 6.5, 8), (HUM, 12, 14)]
NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_probe(tmp_path_factory.mktemp("probe") / "run")


@pytest.fixture
def now(monkeypatch):
    """The clock, which stands still until a test moves it."""
    seconds = [0.0]
    monkeypatch.setattr(clock, "now", lambda: NOON + timedelta(seconds=seconds[0]))
    return seconds


@pytest.fixture
def pipe_in(monkeypatch):
    """Give standard input these chunks of bytes, from a thread."""

    def start(chunks):
        def write():
            with os.fdopen(writer, "wb", buffering=0) as pipe:
                pipe.writelines(chunks)

        reader, writer = os.pipe()
        monkeypatch.setattr(sys, "stdin", os.fdopen(reader))
        threading.Thread(target=write, daemon=True).start()

    return start


def lines_of(ran):
    return [json.loads(line) for line in ran.out.splitlines()]


def clock_s(line):
    return (datetime.fromisoformat(line["clock_time"]) - NOON).total_seconds()


def interrupt(_):
    os.kill(os.getpid(), signal.SIGTERM)


@slow
@pytest.mark.parametrize(("suffix", "rate"), [("wav", 44_100), ("ogg", 16_000), ("m4a", 48_000)])
def test_a_pipe_gives_the_events_of_detect(earmark, run, pipe_in, tmp_path, suffix, rate):
    wav, path = write_scene(tmp_path / "scene.wav", 14, SOUNDS, rate), tmp_path / f"a.{suffix}"
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-i", wav, "-ac", "2", path], check=True)
    expected = json.loads(earmark("detect", run, path, "--format", "json").out)
    pipe_in([path.read_bytes()])
    lines = lines_of(earmark("listen", run, "-"))
    assert [line["label"] for line in lines[1::2]] == [HUM, WHISTLE, HUM]
    for started, ended, event in zip(lines[::2], lines[1::2], expected, strict=True):
        assert started | {"score": ended["score"]} == ended | {"end_s": None}
        for key in ("start_s", "end_s", "score"):
            assert ended[key] == pytest.approx(event[key], abs=0.03)


@slow
@pytest.mark.parametrize("onset_s", [4, 4.3, 4.6, 4.9, 5.2, 5.5, 5.8])
def test_an_event_starts_within_three_seconds(run, onset_s):
    network, samples = networks.load(run, "cpu"), scene(onset_s + 2.9, [(HUM, onset_s, 99)])
    detector, events = EventDetector(network, [0.5, 0.5]), []
    for block in model_samples(np.array_split(samples, 70), RATE, network.spec):
        events += detector.feed(block) + detector.preview()
    assert [(e.label, e.end_s) for e in events] == [(HUM, None)]
    assert events[0].start_s == pytest.approx(onset_s, abs=0.5)


@slow
def test_a_line_comes_while_the_pipe_is_open_and_a_signal_ends_the_event(run):
    command = [sys.executable, "-c", "from earmark.cli import main; main()", "listen", run, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        (giving_up := threading.Timer(60, process.kill)).start()
        process.stdin.write(wav_header(0x7FFFFFFF) + pcm(scene(4.4, [(HUM, 1.4, 9)])))
        process.stdin.flush()
        started = json.loads(process.stdout.readline())
        process.terminate()
        ended, status = json.loads(process.stdout.readline()), process.wait()
        giving_up.cancel()
    assert (started["label"], started["end_s"], status) == (HUM, None, 130)
    assert ended["end_s"] == pytest.approx(4.4, abs=0.2)


@slow
@pytest.mark.parametrize(("scheme", "play"), [("http", play_http), ("rtsp", play_rtsp)])
def test_a_stream_that_is_cut_comes_back_with_the_right_clock(
    earmark, run, now, rows, workspace, tmp_path, monkeypatch, scheme, play
):
    def until(end_s, sounds, connection):
        now[0] = end_s
        play(connection, scene(6, sounds))

    monkeypatch.setattr(live, "_FIRST_RETRY_S", 0.01)
    first, second = partial(until, 6, [(HUM, 4, 6)]), partial(until, 106, [(WHISTLE, 2, 4)])
    once = partial(next, map(interrupt, [None]), None)
    with serving(first, lambda _: None, second, lambda _: once()) as host:
        url, saved = f"{scheme}://admin:hunter2@{host}/live?key=hunter2", tmp_path / "saved"
        ran = earmark("listen", run, url, "--store", "--save", saved, status=130)
    ended = lines_of(ran)[1::2]
    assert [line["label"] for line in ended] == [HUM, WHISTLE]
    assert [line["start_s"] for line in ended] == pytest.approx([4, 102], abs=0.6)
    assert [clock_s(line) for line in ended] == pytest.approx([4, 102], abs=0.6)
    assert ended[0]["end_s"] == pytest.approx(6, abs=0.1)
    assert re.search(r"(?s)Lost .* is back\. 94\.\d s were lost", ran.err)
    assert rows("SELECT round(sum(seconds)) FROM monitored_spans") == [(12,)]
    assert rows("SELECT label FROM monitored_events ORDER BY start_s") == [(HUM,), (WHISTLE,)]
    assert "hunter2" not in f"{ran}{rows('FROM stored.monitored_spans')}{files_in(saved)}"


@slow
def test_a_stream_that_stalls_is_opened_again(earmark, run, monkeypatch):
    def stall(connection):
        play_http(connection, scene(5, [(HUM, 1, 3)]))
        connection.rfile.read()

    monkeypatch.setattr(live_source, "STALL_S", 2)
    with serving(stall, interrupt) as host:
        ran = earmark("listen", run, f"http://{host}/", status=130)
    assert "it sent no audio for 2 s" in ran.err
    assert len(lines_of(ran)) == 2


@slow
def test_a_file_on_a_server_is_scored_whole_and_once(earmark, run):
    data = pcm(scene(150, [(HUM, 70, 72), (HUM, 140, 142)]))
    body = wav_header(len(data)) + data
    whole = partial(answer, status=200, body=body, headers=f"Content-Length: {len(body)}\r\n")
    with serving(whole) as host:
        ran = earmark("listen", run, f"http://{host}/a.wav")
    assert [line["end_s"] for line in lines_of(ran)[1::2]] == pytest.approx([72, 142], abs=0.5)


@slow
@pytest.mark.parametrize(
    ("part", "reason"),
    [
        (partial(answer, status="404 Not Found"), "404 Not Found"),
        (
            partial(answer, status="200 OK", body=b"Log in", headers="Content-Length: 6\r\n"),
            "Invalid data",
        ),
        (None, "Connection refused"),
    ],
)
def test_a_stream_that_cannot_be_opened_is_an_error(earmark, run, part, reason):
    with serving(part) as host:
        listen = partial(earmark, "listen", run, f"http://admin:hunter2@{host}/live", status=1)
        ran = part and listen()
    said = (ran or listen()).err
    assert said.startswith(f"Cannot listen to http://[hidden]@{host}/live: ")
    assert reason in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://admin:123/hunter2@camera/live",
        "rtsp://admin:hunter2@123@camera/live",
        "rtsp://admin:123 hunter2@camera/live",
        "RTSP://camera/user=admin_password=hunter2_channel=1",
        "http://camera/flv?user=admin&password=123@hunter2",
    ],
)
def test_a_sources_name_holds_no_part_of_a_password(url):
    assert not re.search("hunter2|123", repr(LiveSource.parse(url)))


@slow
def test_mistakes_are_named(earmark, run, pipe_in, tmp_path):
    def refusal(*arguments):
        return earmark("listen", *arguments, status=2).err

    audio = write_scene(tmp_path / "a.wav", 1, [])
    assert "earmark detect" in refusal(run, audio)
    assert "hunter2" not in refusal(run, "admin:hunter2@camera") + refusal(
        "rtsp://a:hunter2@b", run
    )
    assert "hunter2" not in refusal(run, "-", "rtsp://a:hunter2@b")
    pipe_in([b"not audio" * 99])
    assert "--webhook should be" in refusal(run, "-", "--webhook", "localhost:1")
    (tmp_path / "events.csv").write_text("my,own,table\n")
    assert "does not start with" in refusal(run, "-", "--save", tmp_path)
    assert "Standard input cannot be decoded" in refusal(run, "-")
    pipe_in([audio.read_bytes()])
    assert "has no channel 2, only 1" in refusal(run, "-", "--channel", 2)


@slow
def test_saved_audio_holds_the_event_and_its_context(earmark, run, pipe_in, tmp_path):
    samples, listed = scene(90, [*SOUNDS[:2], (HUM, 15, 88)]), tmp_path / "events.csv"
    listed.write_text("\ufefffile,start_s,end_s,label,correct\r\nold.flac,0,1,hum,yes")
    pipe_in([wav_header(), pcm(samples)])
    ended = lines_of(earmark("listen", run, "-", "--save", tmp_path))[1::2]
    old, *saved = csv.DictReader(listed.read_text("utf-8-sig").splitlines())
    assert (old["correct"], len(ended), saved[1]["label"][0]) == ("yes", 3, "'")
    for row, event in zip(saved, ended, strict=True):
        assert (unescape_formula(row["label"]), row["correct"]) == (event["label"], "")
        from_s, end_s = max(0, event["start_s"] - 3), min(event["end_s"], event["start_s"] + 60)
        assert float(row["start_s"]) == event["start_s"] - from_s
        assert float(row["end_s"]) == end_s - from_s
        expected = samples[round(from_s * RATE) : round((end_s + 3) * RATE)]
        np.testing.assert_allclose(soundfile.read(tmp_path / row["file"])[0], expected, atol=1e-4)


@slow
def test_a_webhook_gets_each_line_and_a_stuck_one_holds_nothing_up(
    earmark, run, pipe_in, monkeypatch
):
    def receive(status, connection):
        size = int(re.search(r"(?i)content-length: (\d+)", connection.request_head())[1])
        posted.append(connection.rfile.read(size).decode())
        connection.wfile.write(f"HTTP/1.0 {status} -\r\n\r\n".encode())

    def listen(*parts):
        pipe_in([wav_header(), pcm(scene(14, SOUNDS))])
        with serving(*parts) as host:
            return earmark("listen", run, "-", "--webhook", f"http://{host}/hunter2", "--station=a")

    posted, released = [], threading.Event()
    ran = listen(partial(receive, 500), partial(receive, 200))
    assert posted == ran.out.splitlines()
    assert json.loads(posted[5])["station"] == "a"
    assert re.search(r"(?s)answers 500.*works again.*did not take 1 line\.", ran.err)

    monkeypatch.setattr(webhook, "CLOSING_S", 0.1)
    ran = listen(lambda _: released.wait())
    released.set()
    assert len(lines_of(ran)) == 6
    assert "did not take 6 lines" in ran.err
    assert "hunter2" not in ran.err


@slow
def test_live_audio_that_is_not_scored_in_time_is_skipped_and_named(now, pipe_in, caplog):
    def in_real_time():
        yield wav_header()
        for second in range(0, 70, 5):
            now[0] = second + 5
            yield bytes(2 * 5 * RATE)
            while observed.get() < second + 4:
                pass

    observed, observe = SimpleQueue(), StreamClock.observe
    pipe_in(in_real_time())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StreamClock, "observe", lambda *a: (observe(*a), observed.put(a[1])))
        patch.setattr(live.log, "handlers", [caplog.handler])
        with LiveAudio(LiveSource.parse("-"), None, UTC) as audio:
            audio._reader.join()
            [[block]] = map(list, audio.stretches())
    assert 60 < block.start_s < 62
    assert block.start_s + block.duration_s == pytest.approx(70)
    assert f"Skipped {block.start_s:.1f} s from 2027-01-04T12:00:0" in caplog.text


@pytest.mark.parametrize("is_pipe", [True, False])
@pytest.mark.parametrize("speed", [1 - 2e-4, 1 + 2e-4])
def test_the_clock_follows_a_sound_card_that_drifts_17_s_a_day(speed, is_pipe):
    stream_clock, errors = StreamClock(0, 0, is_pipe), []
    for position_s, delay_s in enumerate(np.random.default_rng(0).exponential(0.1, 86_400), 1):
        stream_clock.observe(position_s, position_s / speed + delay_s)
        errors.append(stream_clock.origin + position_s - position_s / speed)
    assert np.abs(errors).max() < 0.4
    assert not stream_clock.is_recording


@slow
def test_a_long_pipe_keeps_its_memory_and_its_times(earmark, run, pipe_in, monkeypatch, tmp_path):
    """`benchmarks/listen_day.py` does this for 24 hours."""

    def note(line):
        lines.append(json.loads(line))
        held.append(tracemalloc.get_traced_memory()[0])

    lines, held, minute = [], [], pcm(scene(60, [(HUM, 30, 32)]))
    monkeypatch.setattr(terminal, "print_out", note)
    monkeypatch.setattr(live, "BACKLOG_S", 15)
    networks.load(run, "auto")
    pipe_in([wav_header(), *[minute] * 20])
    tracemalloc.start()
    try:
        earmark("listen", run, "-", "--save", tmp_path)
    finally:
        tracemalloc.stop()
    assert [line["start_s"] - lines[0]["start_s"] for line in lines[::2]] == [*range(0, 1200, 60)]
    assert np.ptp([clock_s(line) - line["start_s"] for line in lines]) < 0.002
    assert min(held[-10:]) < max(held[:10]) + 100_000
