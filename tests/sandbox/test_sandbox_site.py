import csv
from contextlib import suppress
from http.cookiejar import MozillaCookieJar
from urllib.request import urlopen

import pytest
from yt_dlp import YoutubeDL
from yt_dlp.utils import DownloadError

from earmark.audio.decode import NoAudioTrackError, UnreadableAudioError
from earmark.audio.verify import SilentAudioError, verify, verify_download
from earmark.errors import InputError
from earmark.sandbox.faults import Faults
from earmark.sandbox.media import encode
from earmark.sandbox.server import serve
from earmark.sandbox.video import RESTRICTED, Kind, State
from earmark.sandbox.world import Design, World
from earmark.sources.sandbox_extractors import EXTRACTORS

WORLD = World(Design(labels=3, videos_per_label=30, video_s=(3, 4), dead=0.2, oddities=0.4))


@pytest.fixture
def site():
    with serve(WORLD) as site:
        yield site


@pytest.fixture
def ydl(tmp_path):
    params = {
        "quiet": True,
        "noprogress": True,
        "proxy": "",
        "extract_flat": "in_playlist",
        "format": "ba[format_id!*=drc]/ba/b",
        "format_sort": ["lang"],
        "outtmpl": str(tmp_path / "download"),
    }
    with YoutubeDL(params, auto_init=False) as ydl:
        for extractor in EXTRACTORS:
            ydl.add_info_extractor(extractor())
        yield ydl


def a_video(kind=Kind.RIGHT, state=State.PUBLIC):
    return next(v for v in WORLD.videos.values() if (v.kind, v.state) == (kind, state))


def search(ydl, site, query, per_page=100):
    url = f"{site.url}/sandbox/search?q={query}&n={per_page}"
    return ydl.extract_info(url, download=False)["entries"]


def download(ydl, site, video):
    return ydl.extract_info(site.url + video.path)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_search_gives_flat_entries_page_by_page(ydl, site):
    entries = search(ydl, site, "Siren+sound", per_page=5)
    assert [(e["id"], e["url"], e["title"]) for e in entries] == [
        (video.id, site.url + video.path, video.title) for video in WORLD.results("siren")
    ]
    assert search(ydl, site, "theremin") == []
    assert site.requests == 30 / 5 + 1


def test_playlists_and_live_streams_look_as_they_do_on_youtube(ydl, site):
    entries = {e["id"]: e for label in WORLD.labels for e in search(ydl, site, label)}
    video, playlist, live, untimed = (
        entries[a_video(kind).id]
        for kind in (Kind.RIGHT, Kind.PLAYLIST, Kind.LIVE, Kind.UNKNOWN_DURATION)
    )
    assert video["duration"] in (3, 4)
    assert playlist["ie_key"] != video["ie_key"]
    assert live["live_status"] == "is_live"
    assert playlist["duration"] is live["duration"] is untimed["duration"] is None
    assert len(ydl.extract_info(playlist["url"], download=False)["entries"]) == 3


@pytest.mark.parametrize("kind", [Kind.RIGHT, Kind.CLEAN])
def test_a_download_is_the_original_track(ydl, site, tmp_path, kind):
    video = a_video(kind)
    assert download(ydl, site, video)["uploader"] == video.uploader
    assert (tmp_path / "download").read_bytes() == encode(video)
    assert site.downloads == {video.id: 1}


def test_taking_the_best_audio_gets_the_wrong_track(ydl, site, tmp_path):
    ydl.format_selector = ydl.build_format_selector("ba")
    assert download(ydl, site, a_video())["format_id"].endswith("-drc")
    assert (tmp_path / "download").read_bytes() != encode(a_video())


@pytest.mark.parametrize(
    ("kind", "flaw"), [(Kind.MUTED, SilentAudioError), (Kind.NO_AUDIO, NoAudioTrackError)]
)
def test_videos_without_sound_download_but_do_not_verify(ydl, site, tmp_path, kind, flaw):
    download(ydl, site, a_video(kind))
    with pytest.raises(flaw):
        verify(tmp_path / "download")


@pytest.mark.parametrize(
    ("state", "text"),
    [
        (State.PRIVATE, "Private video. Sign in if .* Use --cookies-from-browser"),
        (State.REMOVED, "removed by the uploader"),
        (State.TERMINATED, "account associated with this video has been terminated"),
        (State.UNAVAILABLE, "Video unavailable$"),
        (State.AGE, "Sign in to confirm your age"),
        (State.COUNTRY, "available in your country\nYou might want to use a VPN"),
        (State.MEMBERS, "members-only content"),
    ],
)
def test_refusals_use_youtubes_words(ydl, site, state, text):
    with pytest.raises(DownloadError, match=text):
        download(ydl, site, a_video(state=state))


def test_the_member_cookie_opens_restricted_videos_but_not_dead_ones(ydl, site, tmp_path):
    jar = tmp_path / "cookies.txt"
    jar.write_text("# Netscape HTTP Cookie File\n127.0.0.1\tFALSE\t/\tFALSE\t\tsandbox\tmember\n")
    MozillaCookieJar.load(ydl.cookiejar, jar, ignore_discard=True)
    for state in RESTRICTED:
        download(ydl, site, a_video(state=state))
        (tmp_path / "download").unlink()
    assert site.downloads.total() == 3
    with pytest.raises(DownloadError, match="Private video"):
        download(ydl, site, a_video(state=State.PRIVATE))


def test_a_removed_video_leaves_the_search_and_says_so(ydl, site):
    site.remove(a_video().id)
    assert a_video().id not in [entry["id"] for entry in search(ydl, site, "siren")]
    with pytest.raises(DownloadError, match="removed"):
        download(ydl, site, a_video())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("429", "HTTP Error 429"),
        ("bot", "Sign in to confirm you’re not a bot. Use --cookies"),
        ("later", "Video unavailable. This content isn't available, try again later. The current"),
        ("403", "unable to download video data: HTTP Error 403"),
        ("5xx", "HTTP Error 50[023]"),
        ("stall", "timed out"),
        ("cut", "more expected|expected .* bytes"),
    ],
)
def test_faults_fail_the_download(ydl, site, kind, text):
    site.faults = Faults(rate=1, kinds=(kind,))
    if kind == "stall":
        ydl.params["socket_timeout"] = 0.3
    with pytest.raises(DownloadError, match=text):
        download(ydl, site, a_video())
    assert not site.downloads


@pytest.mark.parametrize("kind", ["short", "html"])
def test_some_faults_look_like_a_successful_download(ydl, site, tmp_path, kind):
    site.faults = Faults(rate=1, kinds=(kind,))
    download(ydl, site, a_video())
    with pytest.raises(UnreadableAudioError):
        verify_download(tmp_path / "download", None, 100)
    assert not site.downloads


def test_a_live_video_is_unavailable_only_once(ydl, site):
    site.faults = Faults(rate=1, kinds=("unavailable",))
    with pytest.raises(DownloadError, match=r"Video unavailable$"):
        download(ydl, site, a_video())
    download(ydl, site, a_video())


def test_a_block_starts_after_so_many_requests_and_can_be_lifted(ydl, site):
    site.faults = Faults(block_after=1)
    search(ydl, site, "siren")
    with pytest.raises(DownloadError, match="429"):
        search(ydl, site, "siren")
    site.faults = Faults()
    search(ydl, site, "siren")


def test_which_requests_fail_does_not_depend_on_their_order(ydl):
    def served(depths):
        passed = set()
        with serve(WORLD, Faults(rate=0.5, kinds=("5xx",))) as site:
            for depth in depths:
                with suppress(DownloadError):
                    search(ydl, site, "theremin", depth)
                    passed.add(depth)
        return passed

    forwards = served(range(20))
    assert forwards == served(reversed(range(20)))
    assert 4 < len(forwards) < 16


def test_the_lists_are_written_and_served(site, tmp_path):
    lists = site.write_lists(tmp_path / "new")
    listed, clean, events = rows(lists.listed), rows(lists.clean), rows(lists.events)
    assert [row["split"] for row in listed] == ["train"] * 3 * 8
    assert sorted(row["split"] for row in clean) == ["test"] * 30 + ["val"] * 30
    assert all(row["source"] == f"{site.url}/sandbox/watch/{row['id']}" for row in listed + clean)
    assert {(row["source"], row["labels"]) for row in listed} < {
        (row["source"], row["label"]) for row in events
    }
    with urlopen(f"{site.url}/clean.csv") as response:
        assert response.read() == lists.clean.read_bytes()


def test_the_front_page_is_escaped_and_marked_simulated(site):
    with urlopen(site.url) as response:
        page = response.read().decode()
    assert "simulated" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_a_busy_port_is_refused(site):
    port = int(site.url.rpartition(":")[2])
    with pytest.raises(InputError, match=f"port {port}"), serve(WORLD, port=port):
        pass


@pytest.mark.parametrize("mistake", [{"rate": 20}, {"kinds": ("404",)}, {"block_after": -1}])
def test_impossible_faults_are_refused(mistake):
    with pytest.raises(InputError):
        Faults(**mistake)
