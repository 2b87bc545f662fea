"""Faults of a whole source, and single items whose faults look like them."""

import pytest
from kit import tiny_design, write_tone

from earmark.sandbox.faults import Faults
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.sources import rate_limiter
from earmark.sources.failures import remedy_for

pytestmark = pytest.mark.slow

WORLD = World(tiny_design(labels=1, videos_per_label=12))
SIRENS = WORLD.results("siren")
STATUSES = "SELECT status, count(*) FROM clips GROUP BY ALL"


@pytest.fixture
def site():
    with serve(WORLD) as site:
        yield site


def links(site, videos):
    return [site.url + video.path for video in videos]


@pytest.mark.parametrize(
    ("outage", "told"),
    [
        ("404", "HTTP Error 404"),
        ("404-all", "sandbox may be down, since even an item that it served before fails"),
        ("drm", "DRM protected"),
        ("unavailable", "Video unavailable"),
        ("outdated", 'challenge solving failed: Some formats may be missing" Upgrade it'),
    ],
)
def test_an_outage_is_a_block_and_retry_gets_its_items(
    crawl, earmark, site, configure, next_night, rows, outage, told
):
    configure(patience=1)
    crawl("siren", "--nightly", 1)
    next_night()
    site.faults = Faults(outage=outage)
    assert told in " ".join(crawl("siren", "--nightly", 2, status=75).err.split())
    assert dict(rows(STATUSES)) == {"ready": 1, "pending": 2}
    site.faults = Faults()
    earmark("retry")
    assert dict(rows(STATUSES)) == {"ready": 3}


def test_an_outage_ends_the_requests_after_five_items(site, fetch, configure):
    configure(workers=1)
    source = [f"{site.url}/sandbox/media/{video.id}/original" for video in SIRENS]
    assert fetch(source[0]) == ["ok"]
    site.faults, before = Faults(outage="404"), site.requests
    assert fetch(*source[1:]) == ["blocked"] * 5
    assert site.requests - before == 5 + 1


@pytest.mark.parametrize("fault", ["html", "cut", "short"])
def test_an_outage_of_bad_bodies_is_a_block(crawl, site, configure, rows, fault):
    configure(patience=1, attempts=1)
    crawl("siren", "--limit", 1)
    site.faults = Faults(rate=1, kinds=(fault,))
    crawl("siren", "--limit", 2, status=75)
    assert dict(rows(STATUSES)) == {"ready": 1, "pending": 1}


@pytest.mark.parametrize("served", ["silence", "a playlist"])
def test_a_host_that_redirects_every_link_to_one_page_loses_none(web, fetch, tmp_path, served):
    def redirect(request):
        request.send_response(302)
        request.send_header("Location", "/silent.wav" if served == "silence" else "/home")
        request.end_headers()

    tone = write_tone(tmp_path / "old.wav").read_bytes()
    samples_at = tone.index(b"data") + 8
    web.pages["/old.wav"] = tone
    fetch(f"{web.url}/old.wav")
    web.pages |= {
        "/silent.wav": tone[:samples_at].ljust(len(tone), b"\0"),
        "/home": b'<html><audio src="/1.mp3"></audio><audio src="/2.mp3"></audio></html>',
        "/old.wav": redirect,
        "/new.wav": redirect,
    }
    assert fetch(f"{web.url}/new.wav") == ["blocked"]
    web.pages["/old.wav"] = tone
    assert fetch(f"{web.url}/new.wav") == ["rejected"]
    assert fetch(f"{web.url}/new.wav") == []


def test_one_bad_body_is_its_items_own_even_if_the_control_is_now_over_a_cap(
    web, fetch, configure, tmp_path
):
    web.pages["/old.wav"] = write_tone(tmp_path / "old.wav", seconds=2).read_bytes()
    web.pages["/bad.wav"] = b"<!doctype html>"
    fetch(f"{web.url}/old.wav")
    for cap in ({}, {"max_s": 1}):
        configure(attempts=1, **cap)
        assert fetch(f"{web.url}/bad.wav") == ["rejected"]


def test_a_list_whose_dead_links_answer_403_finishes(web, fetch, configure, monkeypatch, tmp_path):
    monkeypatch.setattr(rate_limiter, "_MAX_CONSECUTIVE_FAILURES", 7)
    configure(workers=1, attempts=1)
    web.pages = {"/live.wav": write_tone(tmp_path / "live.wav").read_bytes()}
    web.pages |= {f"/{number}.wav": 403 for number in range(12)}
    assert fetch(*(web.url + path for path in web.pages)) == ["ok", *["transient"] * 12]


def test_an_outage_from_the_first_night_on_condemns_nothing(crawl, site, next_night, rows):
    site.faults = Faults(outage="drm")
    for _ in range(2):
        assert "has served no item" in crawl("siren", "--nightly", 3, status=75).err
        next_night()
    assert dict(rows(STATUSES)).keys() == {"pending"}


def test_a_mostly_dead_list_finishes(site, fetch, configure):
    configure(workers=1)
    alive = SIRENS[6]
    for video in SIRENS:
        if video is not alive:
            site.remove(video.id)
    assert sorted(fetch(*links(site, SIRENS))) == ["gone"] * 11 + ["ok"]


def test_a_control_that_was_taken_down_is_no_outage(crawl, site, configure, rows):
    configure(workers=1)
    crawl("siren", "--limit", 2)
    for video in SIRENS[1:3]:
        site.remove(video.id)
    crawl("siren", "--limit", 3)
    assert dict(rows(STATUSES)) == {"ready": 3, "unusable": 1}


@pytest.mark.parametrize(("has_served", "dates"), [(False, 2), (True, 3)])
def test_a_host_that_has_closed_is_believed_in_the_end(
    web, fetch, configure, next_night, tmp_path, has_served, dates
):
    configure(patience=3, workers=1)
    if has_served:
        web.pages["/old.wav"] = write_tone(tmp_path / "old.wav").read_bytes()
        fetch(f"{web.url}/old.wav")
        web.pages.clear()
    for outcome in [*["blocked"] * (dates - 1), "gone"]:
        next_night()
        assert fetch(*(f"{web.url}/{number}.wav" for number in range(5))) == [outcome] * 5


def test_a_link_that_always_answers_429_stops_nothing_and_is_given_up(
    crawl, site, configure, next_night, rows
):
    configure(workers=1, patience=2)
    site.faults = Faults(always_429=[SIRENS[0].id])
    crawl("siren", "--limit", 3)
    assert dict(rows(STATUSES)) == {"ready": 2, "pending": 1}
    next_night()
    crawl("siren", "--limit", 3)
    assert dict(rows(STATUSES)) == {"ready": 3, "unusable": 1}
    assert rows("SELECT reason FROM downloads WHERE final")[0][0].endswith("after 2 days)")


def test_a_rate_limit_that_lets_some_through_is_still_a_block(site, fetch, configure):
    configure(workers=1)
    site.faults = Faults(always_429=[video.id for video in SIRENS[1::2]])
    assert fetch(*links(site, SIRENS))[-1] == "blocked"
    assert len(site.downloads) == 3


def test_a_blocked_item_goes_last_the_next_time(site, fetch, configure):
    configure(workers=1)
    site.faults = Faults(always_429=[video.id for video in SIRENS[:2]])
    assert fetch(*links(site, SIRENS[:3])) == ["blocked"] * 2
    assert fetch(*links(site, SIRENS[:3])) == ["ok", "transient", "transient"]


@pytest.mark.parametrize(
    ("warning", "remedy"),
    [
        ("The provided YouTube account cookies are no longer valid.", "Export your cookies"),
        ("No supported JavaScript runtime could be found.", "deno"),
        ("YouTube is forcing SABR streaming for this client.", "fetch.extractor_args"),
    ],
)
def test_a_warning_that_names_a_cause_has_a_remedy(warning, remedy):
    assert remedy in remedy_for(warning)
    assert remedy_for("Falling back on generic information extractor") is None
