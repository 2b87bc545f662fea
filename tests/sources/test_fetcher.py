"""The real yt-dlp, against the sandbox and a plain web server."""

import hashlib
import json
import subprocess
import time
from urllib.parse import quote

import pytest
from kit import files_in, tiny_design, write_tone

from earmark.errors import DiskFullError
from earmark.sandbox.faults import Faults
from earmark.sandbox.media import Track, encode
from earmark.sandbox.server import serve
from earmark.sandbox.video import RESTRICTED, Codec, Kind, State
from earmark.sandbox.world import World
from earmark.sources import rate_limiter
from earmark.sources.sandbox_extractors import SandboxIE

pytestmark = pytest.mark.slow

WORLD = World(tiny_design(labels=3, videos_per_label=30, dead=0.2, oddities=0.4))
MEMBER = "127.0.0.1\tFALSE\t/\tFALSE\t0\tsandbox\tmember\n"


@pytest.fixture
def site():
    with serve(WORLD) as site:
        yield site


@pytest.fixture
def tone(tmp_path):
    return write_tone(tmp_path / "tone.wav", seconds=4)


def videos(kind=Kind.RIGHT, state=State.PUBLIC):
    return [video for video in WORLD.videos.values() if (video.kind, video.state) == (kind, state)]


def link(site, kind=Kind.RIGHT, state=State.PUBLIC):
    return site.url + videos(kind, state)[0].path


@pytest.mark.parametrize("codec", [Codec.OPUS, Codec.AAC])
def test_the_original_track_arrives_and_is_not_fetched_again(site, fetch, rows, codec):
    video = next(video for video in videos() if video.codec is codec)
    assert fetch(site.url + video.path) == ["ok"]
    assert fetch(site.url + video.path) == []
    [(sha256, duration_s)] = rows("SELECT sha256, duration_s FROM downloads")
    assert sha256 == hashlib.sha256(encode(video, Track.ORIGINAL)).hexdigest()
    assert duration_s == pytest.approx(video.duration_s, abs=0.1)
    assert site.downloads == {video.id: 1}


@pytest.mark.parametrize("fault", ["429", "bot", "later"])
def test_a_block_stops_at_the_second_refusal_and_costs_no_video(site, fetch, configure, fault):
    configure(workers=1, patience=1)
    links = [site.url + video.path for video in videos()[:3]]
    site.faults = Faults(rate=1, kinds=(fault,))
    assert fetch(*links) == ["blocked"] * 2
    assert site.requests == 2
    site.faults = Faults()
    assert fetch(*links) == ["ok"] * 3


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [*((kind, "transient") for kind in ("403", "5xx", "cut", "short")), ("html", "rejected")],
)
def test_a_transient_fault_is_retried_and_leaves_no_file(site, fetch, workspace, fault, outcome):
    site.faults = Faults(rate=1, kinds=(fault,))
    assert fetch(link(site)) == [outcome] * 3
    assert files_in(workspace.recordings) == {}
    site.faults = Faults()
    assert fetch(link(site)) == ["ok"]


@pytest.mark.parametrize(
    ("heights", "taken"), [([144, 360, 720, 1080], 360), ([1080, 720], 720), ([144, 240], 240)]
)
def test_without_an_audio_format_the_smallest_good_picture_is_taken(
    web, fetch, tone, heights, taken
):
    codecs = {"ext": "mp4", "acodec": "aac", "vcodec": "h264"}
    formats = [{"format_id": f"{h}p", "path": f"/{h}.mp4", "height": h} | codecs for h in heights]
    web.pages["/sandbox/watch/a"] = json.dumps(
        {"id": "a", "title": "A", "formats": formats}
    ).encode()
    web.pages[f"/{taken}.mp4"] = tone.read_bytes()
    assert fetch(f"{web.url}/sandbox/watch/a") == ["ok"]


def test_extractor_args_reach_the_extractor_and_their_tokens_stay_hidden(
    site, fetch, configure, rows, monkeypatch
):
    def quote_them(extractor, url):
        given = [extractor._configuration_arg(name) for name in ("player_client", "po_token")]
        extractor._raise_refusal(f"given {given}")

    monkeypatch.setattr(SandboxIE, "_real_extract", quote_them)
    configure(attempts=1, extractor_args="Sandbox:player-client=tv, web;po_token=web.gvs+s3cret")
    fetch(link(site))
    assert rows("SELECT reason FROM fetches") == [("given [['tv', 'web'], ['web.gvs+[hidden]']]",)]


def test_a_stalled_connection_times_out(site, fetch, configure, rows):
    configure(timeout_s=0.3, attempts=1)
    site.faults = Faults(rate=1, kinds=("stall",), stall_s=600)
    assert fetch(link(site)) == ["transient"]
    assert "timed out" in rows("SELECT reason FROM fetches")[0][0]


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (Kind.MUTED, "the download is silent"),
        (Kind.NO_AUDIO, "the download has no audio track"),
        (Kind.PLAYLIST, "a playlist or channel"),
    ],
)
def test_what_holds_no_sound_is_rejected_for_good(site, fetch, rows, workspace, kind, reason):
    assert fetch(link(site, kind)) == ["rejected"]
    assert fetch(link(site, kind)) == []
    assert rows("SELECT reason FROM fetches") == [(reason,)]
    assert files_in(workspace.recordings) == {}


def test_a_live_stream_is_not_recorded_but_may_end_later(site, fetch, rows):
    assert fetch(link(site, Kind.LIVE)) == ["rejected"] * 3
    assert rows("SELECT reason, final FROM downloads") == [("a live stream", False)]
    assert not site.downloads


def test_a_dead_video_is_asked_for_again_only_on_request(site, fetch, next_night):
    dead = [link(site, state=s) for s in (State.PRIVATE, State.REMOVED, State.TERMINATED)]
    assert fetch(*dead) == ["gone"] * 3
    next_night()
    assert fetch(*dead) == []
    assert fetch(*dead, again=["gone"]) == ["gone"] * 3


def test_a_bare_unavailable_means_gone_on_the_second_day(site, fetch, next_night):
    site.faults = Faults(rate=1, kinds=("unavailable",))
    dead, alive = link(site, state=State.UNAVAILABLE), link(site)
    assert fetch(dead, alive) == ["transient"] * 2
    assert fetch(dead, alive) == []
    next_night()
    assert (fetch(dead), fetch(alive)) == (["gone"], ["ok"])


def test_a_site_that_calls_everything_unavailable_trips_the_breaker(
    site, fetch, configure, monkeypatch
):
    monkeypatch.setattr(rate_limiter, "_MAX_CONSECUTIVE_FAILURES", 3)
    configure(workers=1)
    site.faults = Faults(rate=1, kinds=("unavailable",))
    assert fetch(*(site.url + video.path for video in videos()[:8])) == ["blocked"] * 3


def test_restricted_videos_wait_for_other_cookies(site, fetch, configure, workspace, next_night):
    links = [link(site, state=state) for state in RESTRICTED]
    assert fetch(*links) == ["restricted"] * 3
    next_night()
    assert fetch(*links) == []
    configure(cookies="cookies.txt")
    (workspace.root / "cookies.txt").write_text(MEMBER.replace("member", "guest"))
    assert fetch(*links) == ["restricted"] * 3
    assert fetch(*links) == []
    (workspace.root / "cookies.txt").write_text(MEMBER)
    assert fetch(*links) == ["ok"] * 3


def test_a_restricted_video_is_tried_through_a_new_proxy(site, web, fetch, configure):
    barred = link(site, state=State.COUNTRY)
    assert fetch(barred) == ["restricted"]
    configure(proxy=web.url, attempts=1)
    web.pages[barred] = 502
    assert fetch(barred) == ["transient"]
    assert [path for path, _ in web.asked] == [barred]


def test_patience_counts_dates_and_not_runs(site, fetch, configure, next_night, rows):
    configure(attempts=1, patience=2)
    site.faults = Faults(rate=1, kinds=("403",))
    assert [fetch(link(site)) for _ in range(3)] == [["transient"]] * 3
    next_night()
    assert [fetch(link(site)) for _ in range(2)] == [["transient"], []]
    assert rows("SELECT reason FROM downloads")[0][0].endswith("(gave up after 2 days)")
    site.faults = Faults()
    assert fetch(link(site), again=["transient"]) == ["ok"]


@pytest.mark.parametrize(
    ("cap", "reason"),
    [({"max_s": 2}, "longer than fetch.max_s"), ({"max_mb": 0.005}, "larger than fetch.max_mb")],
)
def test_an_item_over_a_cap_is_rejected(site, fetch, configure, rows, workspace, cap, reason):
    configure(**cap)
    assert fetch(link(site)) == ["rejected"]
    assert rows("SELECT reason, final FROM fetches") == [(reason, True)]
    assert files_in(workspace.recordings) == {}


def test_a_trickle_without_end_meets_the_deadline(web, fetch, configure, rows, tone):
    def trickle(request):
        request.send_response(200)
        request.send_header("Content-Type", "audio/wav")
        request.end_headers()
        while True:
            request.wfile.write(tone.read_bytes()[:50_000])
            time.sleep(0.02)

    configure(deadline_s=0.5, attempts=1)
    web.pages["/radio.wav"] = trickle
    assert fetch(f"{web.url}/radio.wav") == ["transient"]
    assert rows("SELECT reason FROM fetches") == [("took longer than fetch.deadline_s",)]


def test_a_deleted_download_is_fetched_again(site, fetch, workspace):
    fetch(link(site))
    [(path, content)] = files_in(workspace.recordings).items()
    path.unlink()
    assert fetch(link(site)) == ["ok"]
    assert path.read_bytes() == content


def test_the_disk_budget_counts_what_arrived_and_not_the_estimate(site, fetch, configure):
    links = [site.url + video.path for video in videos()[:4]]
    configure(machine={"disk_budget_gb": 0.006}, workers=1)  # Each is guessed at 4 MB.
    assert fetch(*links[:3]) == ["ok"] * 3
    configure(machine={"disk_budget_gb": 0.001})
    with pytest.raises(DiskFullError):
        fetch(links[3])


@pytest.mark.parametrize(
    ("status", "outcome"),
    [(404, "gone"), (410, "gone"), (401, "restricted"), (429, "blocked"), (503, "transient")],
)
def test_a_direct_link_is_judged_by_its_status(web, fetch, configure, status, outcome):
    configure(attempts=1)
    web.pages["/a.wav"] = status
    assert fetch(f"{web.url}/a.wav") == [outcome]


@pytest.mark.parametrize("name", ["my private video", "a captcha beep", "no copyright claim"])
def test_a_files_name_is_not_taken_for_the_sites_answer(web, fetch, configure, name):
    configure(attempts=1)
    web.pages[quote(f"/{name}.wav")] = 400
    assert fetch(web.url + quote(f"/{name}.wav")) == ["transient"]


def test_a_proxy_in_the_environment_is_not_asked_for_loopback(site, web, fetch, monkeypatch):
    monkeypatch.setenv("http_proxy", web.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert fetch(link(site)) == ["ok"]
    assert web.asked == []


@pytest.fixture(params=["mpegts", "fmp4"])
def stream(request, web, tone, tmp_path):
    """The tone as HLS, in pieces of a second. SoundCloud serves its AAC as fmp4."""
    folder = tmp_path / "hls"
    folder.mkdir()
    options = f"-hls_time 1 -hls_playlist_type vod -hls_segment_type {request.param}".split()
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", tone, *options, folder / "a.m3u8"]
    subprocess.run(command, check=True, timeout=120)
    web.pages |= {f"/{path.name}": path.read_bytes() for path in folder.iterdir()}
    return f"{web.url}/a.m3u8"


def test_hls_arrives_whole_or_not_at_all(web, stream, fetch, configure, rows, workspace):
    configure(attempts=1)
    third = next(path for path in web.pages if path.startswith("/a2."))
    piece = web.pages[third]
    for status, outcome in [(404, "transient"), (503, "transient"), (429, "blocked")]:
        web.pages[third] = status
        assert fetch(stream) == [outcome]
        assert files_in(workspace.recordings) == {}
    web.pages[third] = piece
    assert fetch(stream) == ["ok"]
    assert rows("SELECT duration_s FROM downloads")[0][0] == pytest.approx(4, abs=0.1)
