"""yt-dlp's own YouTube and SoundCloud extractors, given canned answers in place of a network.

The answers are written from what the extractors read, and were not recorded from the sites.
"""

import io
import json
import re
from itertools import islice
from urllib.parse import urlsplit

import pytest
from yt_dlp import YoutubeDL
from yt_dlp.networking import Response
from yt_dlp.networking.exceptions import HTTPError

from earmark.sources.client import YtDlpClient
from earmark.sources.credentials import Credentials
from earmark.sources.failures import BARE_UNAVAILABLE, Failure
from earmark.sources.sites.youtube import youtube_item
from earmark.sources.urls import SOURCES, item_at
from earmark.workspace.crawl_settings import FetchSettings

VIDEO = youtube_item("-bcdefghi_k")
TRACK = {
    "id": 77,
    "uri": "https://api.soundcloud.com/tracks/77",
    "permalink_url": "https://soundcloud.com/someone/rain",
    "title": "Rain",
    "duration": 61_000,
    "license": "cc-by",
    "user": {"username": "Someone"},
}


@pytest.fixture
def answers(monkeypatch):
    """By the end of a URL's path: JSON, bytes, a status, or a function of the request."""
    # yt-dlp tries to get round an age gate with the embedded player, whose page it needs.
    answers = {f"/embed/{VIDEO.id}": b'ytcfg.set({"INNERTUBE_CONTEXT": {"client": {}}});'}

    def urlopen(_, request):
        path = urlsplit(request.url).path
        answer = next((a for end, a in answers.items() if path.endswith(end)), b"<html></html>")
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Response):
            return answer
        if isinstance(answer, int):
            raise HTTPError(Response(io.BytesIO(), request.url, {}, answer))
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        return Response(io.BytesIO(body), request.url, {})

    monkeypatch.setattr(YoutubeDL, "urlopen", urlopen)
    return answers


@pytest.fixture
def client(answers, tmp_path):
    client = YtDlpClient(FetchSettings(), Credentials(), tmp_path)
    yield client
    client.close()


@pytest.fixture
def failure(client, tmp_path):
    def of(item=VIDEO):
        with pytest.raises(Failure) as raised:
            client.download(item, tmp_path / "audio")
        return raised.value

    return of


def refusal(reason, subreason=None, **screen):
    texts = {"reason": {"simpleText": reason}, "subreason": {"simpleText": subreason}}
    error = {"errorScreen": {"playerErrorMessageRenderer": texts, **screen}}
    return {
        "playabilityStatus": {"status": "UNPLAYABLE", "reason": reason, **error},
        "videoDetails": {"videoId": VIDEO.id},
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outcome", "reason", "subreason"),
    [
        ("blocked", BARE_UNAVAILABLE, "This content isn't available, try again later."),
        ("blocked", "Sign in to confirm you’re not a bot", "This helps protect our community."),
        ("restricted", "Sign in to confirm your age", "This video may be inappropriate"),
        (
            "restricted",
            BARE_UNAVAILABLE,
            "The uploader has not made this video available in your country",
        ),
        ("restricted", BARE_UNAVAILABLE, "It is blocked in your country on copyright grounds"),
        ("restricted", "Join this channel to get access to members-only content", None),
        ("gone", "Private video", "Sign in if you've been granted access to this video"),
        ("gone", BARE_UNAVAILABLE, "This video has been removed by the uploader"),
        ("gone", BARE_UNAVAILABLE, "The account associated with this video has been terminated."),
        ("rejected", "This live event will begin in 3 hours.", None),
        ("transient", "We're processing this video. Check back later.", None),
    ],
)
def test_a_refusal_keeps_its_class_through_yt_dlp(answers, failure, outcome, reason, subreason):
    answers["/player"] = refusal(reason, subreason)
    failed = failure()
    assert failed.outcome == outcome, failed.reason
    assert (subreason or reason)[:20] in failed.reason
    assert "--cookies" not in failed.reason  # An option of yt-dlp's, which earmark does not have.


@pytest.mark.parametrize("subreason", [None, BARE_UNAVAILABLE, "This video is unavailable"])
def test_a_bare_unavailable_is_not_gone(answers, failure, subreason):
    answers["/player"] = refusal(BARE_UNAVAILABLE, subreason)
    failed = failure()
    assert (failed.outcome, failed.reason) == ("transient", BARE_UNAVAILABLE)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (429, "blocked"),
        (refusal(BARE_UNAVAILABLE, playerCaptchaViewModel={"key": 1}), "blocked"),
        ({"videoDetails": {"videoId": "other_video"}}, "blocked"),
        (503, "transient"),
        (404, "transient"),
    ],
)
def test_a_player_that_does_not_answer_says_nothing_of_the_video(answers, failure, answer, outcome):
    answers["/player"] = answer
    assert failure().outcome == outcome


def test_the_original_track_is_put_together_from_its_chunks(answers, client, tmp_path):
    def offer(name, bitrate, language="English original", **more):
        return {
            "itag": 251,
            "url": f"https://media.invalid/{name}",
            "mimeType": 'audio/webm; codecs="opus"',
            "bitrate": bitrate,
            "audioQuality": "AUDIO_QUALITY_MEDIUM",
            "audioTrack": {"id": f"{language[:2].lower()}.4", "displayName": language},
        } | more

    def chunk(request):
        first, last = map(int, re.findall(r"\d+", request.headers["Range"]))
        body = audio[first : last + 1]
        starts.append(first)
        span = f"bytes {first}-{first + len(body) - 1}/{len(audio)}"
        headers = {"Content-Range": span, "Content-Length": str(len(body))}
        return Response(io.BytesIO(body), request.url, headers, 206)

    audio, starts = bytes(range(251)) * 50_000, []
    offers = [offer("drc", 140_000, isDrc=True), offer("original", 120_000)]
    answers["/original"] = chunk
    answers["/player"] = {
        "playabilityStatus": {"status": "OK"},
        "videoDetails": {"videoId": VIDEO.id, "title": "Rain", "lengthSeconds": "800"},
        "streamingData": {"adaptiveFormats": [*offers, offer("dubbed", 160_000, "Deutsch")]},
    }
    download = client.download(VIDEO, tmp_path / "audio")
    assert (download.path.name, download.expected_s) == ("audio.webm", 800)
    assert len(starts) == 2
    assert download.path.read_bytes() == audio


def results_page(*items, more=False):
    sections = [{"itemSectionRenderer": {"contents": list(items)}}]
    if more:
        onward = {"continuationEndpoint": {"continuationCommand": {"token": "next"}}}
        sections.append({"continuationItemRenderer": onward})
    listing = {"primaryContents": {"sectionListRenderer": {"contents": sections}}}
    return {"contents": {"twoColumnSearchResultsRenderer": listing}}


def video(video_id, **more):
    texts = {"title": {"simpleText": "Rain"}, "ownerText": {"simpleText": "Someone"}}
    return {"videoRenderer": {"videoId": video_id, **texts, **more}}


def test_a_youtube_search_tells_videos_from_the_rest(answers, client):
    def page(request):
        queries.append(json.loads(request.data)["query"])
        elsewhere = {"commandMetadata": {"webCommandMetadata": {"url": "/feed/trending"}}}
        return results_page(
            video(VIDEO.id, lengthText={"simpleText": "1:05"}),
            video("no_duration"),
            video("is_upcoming", upcomingEventData={"startTime": "1900000000"}),
            {"playlistRenderer": {"playlistId": "PL" + "a" * 32}},
            {"channelRenderer": {"channelId": "UC" + "a" * 22}},
            {"shelfRenderer": {"endpoint": elsewhere}},
        )

    answers["/search"], queries = page, []
    first, *rest = client.search(SOURCES["youtube"], '-{rain}: "heavy" sound')
    assert queries == ['-{rain}: "heavy" sound']
    assert (first.item, first.title, first.uploader) == (VIDEO, "Rain", "Someone")
    assert (first.duration_s, first.reject_reason) == (65, None)
    assert [r.reject_reason for r in rest] == [
        None,
        "a live stream",
        *["a playlist or channel"] * 3,
    ]


@pytest.mark.parametrize(
    ("second_page", "outcome"), [({}, "transient"), (503, "transient"), (429, "blocked")]
)
def test_a_page_that_fails_is_not_the_end_of_a_search(answers, client, second_page, outcome):
    pages = [results_page(video(VIDEO.id), more=True), second_page]
    answers["/search"] = lambda _: pages.pop(0)
    results = client.search(SOURCES["youtube"], "rain")
    assert next(results).item == VIDEO
    assert len(pages) == 1
    with pytest.raises(Failure) as raised:
        next(results)
    assert raised.value.outcome == outcome


@pytest.fixture
def soundcloud(answers):
    answers["/app.js"] = b'client_id:"' + b"a" * 32 + b'"'
    answers["/"] = b'<script src="https://assets.invalid/app.js"></script>'
    return answers


def offering(soundcloud, protocol="hls", **more):
    kind = {"protocol": protocol, "mime_type": "audio/mpeg"}
    offer = {"url": "https://api.invalid/stream", "preset": "mp3_0", "format": kind, **more}
    soundcloud["/resolve"] = TRACK | {"media": {"transcodings": [offer]}}
    soundcloud["/stream"] = {"url": "https://media.invalid/list.m3u8"}
    soundcloud["/list.m3u8"] = b"#EXTM3U\n#EXTINF:1,\n1.mp3\n#EXTINF:1,\n2.mp3\n#EXT-X-ENDLIST\n"
    soundcloud.update({"/1.mp3": b"first ", "/2.mp3": b"second"})
    return item_at(TRACK["permalink_url"])


def test_a_soundcloud_hit_leads_to_its_hls_stream(soundcloud, client, tmp_path):
    offering(soundcloud)
    soundcloud["/search/tracks"] = {"collection": [TRACK], "next_href": "https://api.invalid/2"}
    [hit] = islice(client.search(SOURCES["soundcloud"], "rain"), 1)
    assert (hit.item.id, hit.uploader, hit.licence) == ("77", "Someone", "cc-by")
    assert (hit.duration_s, hit.reject_reason) == (61, None)
    assert client.download(hit.item, tmp_path / "audio").path.read_bytes() == b"first second"


@pytest.mark.parametrize("offer", [{"snipped": True}, {"protocol": "ctr-encrypted-hls"}])
def test_a_preview_or_a_locked_track_is_restricted(soundcloud, failure, offer):
    assert failure(offering(soundcloud, **offer)).outcome == "restricted"


@pytest.mark.parametrize(
    ("path", "answer", "outcome"),
    [
        ("/resolve", 404, "gone"),
        ("/resolve", TRACK | {"policy": "BLOCK"}, "restricted"),
        ("/stream", 429, "blocked"),
        ("/list.m3u8", 404, "transient"),
        ("/list.m3u8", 401, "transient"),
    ],
)
def test_soundclouds_refusals_have_their_classes(soundcloud, failure, path, answer, outcome):
    track = offering(soundcloud)
    soundcloud[path] = answer
    assert failure(track).outcome == outcome
