"""Quotas, labels and searches, through the `crawl` command."""

import re
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import pytest
from kit import files_in, tiny_design, write_tone
from yt_dlp.version import __version__

from earmark.errors import InputError
from earmark.orchestration import launch
from earmark.orchestration.flow import scheduled_job
from earmark.sandbox.faults import Faults
from earmark.sandbox.server import HttpResponse, serve
from earmark.sandbox.video import Kind
from earmark.sandbox.world import World
from earmark.workspace.settings_file import write_settings

pytestmark = pytest.mark.slow

PLAIN = World(tiny_design())
_ODD = (World(tiny_design(seed=s, videos_per_label=13, dead=0.15, oddities=0.5)) for s in range(50))
ODD = next(w for w in _ODD if any(v.kind is Kind.TWO_QUERIES for v in w.videos.values()))
WALKERS = ["home: people walking", "residential area: people walking"]
READY = (
    "SELECT label, item_id FROM clips JOIN labels USING (dataset, clip_id) WHERE status = 'ready'"
)


@pytest.fixture
def site(request):
    with serve(getattr(request, "param", PLAIN)) as site:
        yield site


@pytest.fixture
def ready(rows):
    return lambda: Counter(label for label, _ in rows(READY))


def override_searches(site, monkeypatch, replies):
    """Give these replies to the next searches for sirens."""
    respond, replies = site.respond, list(replies)

    def overridden(target, cookies):
        return replies.pop() if "q=siren" in target and replies else respond(target, cookies)

    monkeypatch.setattr(site, "respond", overridden)


def test_a_limit_takes_the_first_by_rank_and_can_be_raised(crawl, site, rows):
    crawl("siren", "--limit", 2)
    asked = site.requests
    assert "web@1" in crawl("siren", "--limit", 2).out
    assert site.requests == asked
    assert "web@2" in crawl("siren", "--limit", 4).out
    first = [video.id for video in PLAIN.results("siren")[:4]]
    assert first[1].startswith("-")
    assert first[2].swapcase() == first[3]
    assert {item for _, item in rows(READY)} == set(first)
    assert site.downloads == dict.fromkeys(first, 1)
    assert rows("SELECT count(DISTINCT lower(path)) FROM downloads") == [(4,)]


def test_a_quota_in_hours_stops_with_the_video_that_fills_it(crawl, ready):
    crawl("siren", "--hours", 10 / 3600)  # Each video lasts about 4 s.
    assert ready() == {"siren": 3}


def test_a_nightly_quota_is_given_once_a_date_and_evens_out(crawl, ready, next_night):
    for _ in range(2):
        crawl("siren", "beep", "--nightly", 3)
        assert sorted(ready().values()) == [1, 2]
    next_night()
    crawl("siren", "beep", "--nightly", 3)
    assert ready() == {"siren": 3, "beep": 3}


@pytest.mark.parametrize("nights_later", [0, 2])
def test_a_blocked_night_is_completed_and_leaves_no_backlog(
    crawl, site, ready, configure, next_night, rows, nights_later
):
    configure(workers=1)
    site.faults = Faults(block_after=2)  # The two searches.
    assert "earmark retry" in crawl("siren", "beep", "--nightly", 4, status=75).err
    for _ in range(nights_later):
        next_night()
        crawl("siren", "beep", "--nightly", 4, status=75)
    assert rows("SELECT status, count(*) FROM clips GROUP BY ALL") == [("pending", 4)]
    site.faults = Faults()
    crawl("siren", "beep", "--nightly", 4)
    assert ready() == {"siren": 2, "beep": 2}


def test_a_video_that_vanishes_between_nights_gives_up_its_place(crawl, site, next_night, rows):
    first, second = PLAIN.results("siren")[:2]
    site.faults = Faults(rate=1, kinds=("403",))
    crawl("siren", "--limit", 1)
    site.faults = Faults()
    site.remove(first.id)
    next_night()
    crawl("siren", "--limit", 1)
    assert dict(rows("SELECT item_id, outcome FROM downloads")) == {
        first.id: "gone",
        second.id: "ok",
    }


@pytest.mark.parametrize("site", [ODD], indirect=True)
def test_only_usable_videos_become_ready_each_with_all_its_labels(crawl, site, rows):
    assert "ran out of hits for: beep, siren" in crawl("siren", "beep").err
    unwanted = {Kind.PLAYLIST, Kind.LIVE, Kind.TOO_LONG, Kind.TOO_SHORT}
    offered = [(label, video) for label in ODD.labels for video in ODD.results(label)]
    assert {video.kind for _, video in offered} > {
        *unwanted,
        Kind.TWO_QUERIES,
        Kind.UNKNOWN_DURATION,
    }
    usable = {(label, v.id) for label, v in offered if v.fetchable and v.kind not in unwanted}
    assert set(rows(READY)) == usable
    # A video is served again only as a control, after a download that failed.
    [(failed,)] = rows("SELECT count(*) FROM fetches WHERE outcome <> 'ok'")
    assert site.downloads.total() - len(site.downloads) <= failed
    assert set(rows("SELECT count(*) FROM fetches WHERE outcome = 'ok' GROUP BY item_id")) == {(1,)}
    skipped = {item for (item,) in rows("SELECT item_id FROM hits WHERE skipped IS NOT NULL")}
    assert skipped == {video.id for _, video in offered if video.kind in unwanted}
    assert rows("SELECT * FROM fetches JOIN hits USING (item_id) WHERE skipped IS NOT NULL") == []
    asked = site.requests
    crawl("siren", "beep")
    assert site.requests == asked


def test_every_hit_says_where_it_came_from(crawl, site, rows):
    crawl("siren", "--limit", 3, "--query", "the sound of a {label}")
    columns = "query, rank, url, title, uploader, licence, yt_dlp_version, found_at::DATE::TEXT"
    when = (__version__, "2030-01-01")
    assert rows(f"SELECT {columns} FROM hits ORDER BY rank") == [
        ("the sound of a siren", rank, site.url + v.path, v.title, v.uploader, v.license, *when)
        for rank, v in enumerate(PLAIN.results("siren")[:3], start=1)
    ]


def test_the_hits_follow_a_crawl_back_to_an_earlier_query(crawl, rows):
    for query in ("{label} sound", "{label} noise", "{label} sound"):
        crawl("siren", "--limit", 1, "--query", query, "--replace")
        assert rows("SELECT query FROM hits") == [(query.format(label="siren"),)]


def test_a_label_is_only_text(crawl, rows):
    labels = ["-siren", "{beep} {0}", "O'Neil's \"siren\" & co; 100% #1"]
    crawl("--limit", 1, "--", *labels)
    assert {label for label, _ in rows(READY)} == set(labels)
    assert set(rows("SELECT query FROM hits")) == {(f"{label} sound",) for label in labels}


def test_labels_come_from_a_file_or_a_dataset_in_one_spelling(crawl, rows, tmp_path):
    (tmp_path / "labels.txt").write_text("Police_siren\npolice siren\n")
    crawl("--labels-file", tmp_path / "labels.txt", "--limit", 1)
    crawl("beep", "--labels-from", "web", "--limit", 1, name="more")
    assert rows("SELECT dataset, label, query FROM hits ORDER BY ALL") == [
        ("more", "Police_siren", "Police siren sound"),
        ("more", "beep", "beep sound"),
        ("web", "Police_siren", "Police siren sound"),
    ]


@pytest.fixture
def searches(site, monkeypatch):
    """The queries that the site is asked. It answers "people walking" as it does "siren"."""
    respond, asked = site.respond, []

    def noted(target, cookies):
        asked.extend(parse_qs(urlsplit(target).query).get("q", []))
        return respond(re.sub(r"people(\+|%20)walking", "siren", target), cookies)

    monkeypatch.setattr(site, "respond", noted)
    return asked


def test_the_preset_alone_searches_the_papers_75_queries(crawl, searches, ready):
    crawl("--preset", "web-videos", "--limit", 1)
    assert len(set(searches)) == 75
    assert {"car horn sound", "(object) rustling sound", "bird singing sound"} < set(searches)
    assert not any(":" in query or "_" in query for query in searches)
    assert ready() == dict.fromkeys(["siren", *WALKERS], 1)


def test_labels_with_one_query_share_its_search_its_videos_and_its_night(
    crawl, site, searches, ready, rows, next_night
):
    crawl(*WALKERS, "--nightly", 3)
    assert searches == ["people walking sound"]
    assert ready() == dict.fromkeys(WALKERS, 3)
    assert dict(rows("SELECT label, count(*) FROM hits GROUP BY ALL")) == ready()
    next_night()
    crawl(*WALKERS[::-1], "--nightly", 1)
    assert ready() == dict.fromkeys(WALKERS, 4)
    assert list(site.downloads.values()) == [1] * 4


def test_a_label_that_joins_a_query_later_gets_its_videos(crawl, site, searches, ready):
    crawl(WALKERS[0], "--limit", 2)
    asked = site.requests
    crawl(WALKERS[1], "--limit", 2)
    assert ready() == dict.fromkeys(WALKERS, 2)
    assert site.requests == asked


def test_a_label_taken_out_of_the_settings_leaves_and_comes_back_as_it_was(
    crawl, earmark, site, workspace, ready, rows
):
    def crawl_for(*labels):
        write_settings(workspace, {"crawl": {"labels": labels, "limit": 3}})
        return crawl().err

    crawl_for("siren", "beep")
    clips, asked = "SELECT clip_id, split, status FROM clips ORDER BY ALL", site.requests
    before = rows(clips)
    assert 'web@2 drops 1 label that web@1 has: "beep".' in crawl_for("siren")
    assert ready() == {"siren": 3}
    assert set(rows(clips)) < set(before)
    earmark("gc", "--downloads")
    assert "drops" not in crawl_for("siren", "beep")
    assert (rows(clips), site.requests) == (before, asked)


def test_a_night_follows_the_labels_and_background_searches_in_the_settings(
    crawl, site, workspace, rows
):
    for searches in (["siren", "beep"], ["beep"]):
        rules = {"labels": searches, "source": site.url, "limit": 1}
        write_settings(workspace, {"crawl": rules, "pipeline": {"background_searches": searches}})
        launch.launch(scheduled_job(workspace, "crawl"))
    assert set(rows("SELECT dataset, label FROM labels")) == {
        ("web", "beep"),
        ("web-background", "beep"),
    }


@pytest.mark.parametrize(("shared", "videos"), [({}, 2), ({"background_nightly": 4}, 4)])
def test_background_searches_share_their_own_quota_or_else_get_a_labels_each(
    crawl, site, workspace, rows, shared, videos
):
    rules = {"labels": ["siren"], "source": site.url, "nightly": 1}
    pipeline = {"background_searches": ["siren", "beep"], **shared}
    write_settings(workspace, {"crawl": rules, "pipeline": pipeline})
    launch.launch(scheduled_job(workspace, "crawl"))
    ready = "SELECT count(*) FROM clips WHERE dataset = 'web-background' AND status = 'ready'"
    assert rows(ready) == [(videos,)]
    # Two videos of one search could not fill three splits.
    assert rows(ready.replace("*", "DISTINCT split")) == [(min(videos, 3),)]


def test_an_older_job_keeps_a_label_that_was_added_to_the_settings_since(
    crawl, site, workspace, ready
):
    rules = {"labels": ["siren"], "source": site.url, "limit": 1}
    write_settings(workspace, {"crawl": rules})
    older = scheduled_job(workspace, "crawl")
    write_settings(workspace, {"crawl": rules | {"labels": ["siren", "beep"]}})
    crawl()
    launch.launch(older)
    assert ready() == {"siren": 1, "beep": 1}


def test_replace_names_the_labels_that_it_drops(crawl):
    crawl("siren", "beep", "--limit", 1)
    assert 'web@1 has: "siren".' in crawl("beep", "--limit", 1, "--replace").err


def test_a_typo_saved_during_a_job_does_not_stop_it(crawl, site, workspace, ready, monkeypatch):
    typo = "[fetch]\nworkers = two"
    write_during_the_first_request(site, monkeypatch, workspace.settings_file, typo)
    crawl("siren", "--limit", 2)
    assert ready() == {"siren": 2}


def test_retry_finishes_a_job_whose_cookies_were_corrupted_meanwhile(
    crawl, earmark, site, workspace, ready, monkeypatch
):
    rules = {"labels": ["siren"], "source": site.url, "limit": 1}
    rest = {"pipeline": {"background_searches": ["beep"]}, "fetch": {"cookies": "jar"}}
    write_settings(workspace, {"crawl": rules, **rest})
    (jar := workspace.root / "jar").touch()
    write_during_the_first_request(site, monkeypatch, jar, "not a cookie")
    with pytest.raises(InputError, match="jar, line 1"):
        launch.launch(scheduled_job(workspace, "crawl"))
    jar.write_text("")
    earmark("retry")
    assert ready() == {"siren": 1, "beep": 1}


def write_during_the_first_request(site, monkeypatch, file, text):
    respond, unwritten = site.respond, [text]

    def after_writing(*request):
        if unwritten:
            file.write_text(unwritten.pop())
        return respond(*request)

    monkeypatch.setattr(site, "respond", after_writing)


def test_only_tuts_labels_lose_their_scene(crawl, earmark, searches, tmp_path):
    (tmp_path / "meta.txt").write_text("a001.wav\tresidential_area\t1\t2\tpeople walking\tm")
    earmark("import", "tut2016", tmp_path / "meta.txt", "--name", "tut")
    crawl("home: siren", "--labels-from", "tut", "--limit", 1)
    assert sorted(searches) == ["home: siren sound", "people walking sound"]


def test_a_search_that_keeps_failing_costs_only_its_label(crawl, site, ready, monkeypatch):
    override_searches(site, monkeypatch, [HttpResponse(status=503)] * 6)
    assert '"siren sound" on sandbox failed' in crawl("siren", "beep", "--limit", 1).err
    assert ready() == {"beep": 1}
    crawl("siren", "beep", "--limit", 1)
    assert ready() == {"siren": 1, "beep": 1}


@pytest.mark.parametrize(
    "replies",
    [[HttpResponse(status=503)] * 4, [HttpResponse(b'{"entries": []}')]],
    ids=["fails", "ends early"],
)
def test_a_flaky_search_loses_nothing(crawl, site, ready, monkeypatch, replies):
    override_searches(site, monkeypatch, replies)
    said = crawl("siren", "--limit", 1).err
    assert ready() == {"siren": 1}
    assert "ran out" not in said
    assert "failed" not in said


def test_a_crawl_fails_when_no_search_works(crawl, site):
    site.faults = Faults(rate=1, kinds=("5xx",))
    assert "HTTP Error 50" in crawl("siren", "beep", status=1).err


def test_a_second_fetcher_is_refused_before_it_asks_for_anything(crawl, site, workspace):
    with workspace.lock("fetcher"):
        assert "Another earmark is fetching" in crawl("siren", status=1).err
    assert site.requests == 0


def test_direct_links_in_a_list_are_fetched_once_for_all_their_clips(
    crawl, earmark, web, rows, tmp_path
):
    web.pages["/-a.wav"] = write_tone(tmp_path / "a.wav", seconds=3).read_bytes()
    spans = [("-a", 0, 1), ("-a", 1, 2), ("-a", 5, 6), ("lost", 0, 1)]
    lines = [f"{web.url}/{name}.wav,hum,{start},{end}" for name, start, end in spans]
    (tmp_path / "list.csv").write_text("\n".join(["source,labels,start,end", *lines]))
    earmark("import", "csv", tmp_path / "list.csv", "--name", "listed")
    earmark("fetch", "listed")
    statuses = rows("SELECT status FROM clips ORDER BY item_id, start_s")
    assert statuses == [("ready",), ("ready",), ("unusable",), ("unusable",)]
    assert rows("SELECT outcome FROM fetches ORDER BY item_id") == [("ok",), ("gone",)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ([], "nothing to crawl"),
        (["siren", "--limit", 0], "limit should be greater than 0"),
        (["siren", "--query", "sound"], "should contain {label}"),
        (["siren", "--min-s", 700], "below max_s"),
        (["siren", "--source", "sandbx"], 'No source "sandbx"'),
        (["siren", "--licence", "GPL"], "licences should be 'CC0', "),
        (["siren", "--exclude", " "], "should hold nothing blank"),
        (["siren", "--source", "youtube", "--licence", "cc0"], "youtube states no licences"),
        (["--labels-file", "nowhere.txt"], "nowhere.txt"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(crawl, workspace, mistake, message):
    before = files_in(workspace.root)
    assert message in crawl(*mistake, status=2).err
    assert files_in(workspace.root) == before
