"""Several queries for a label, words to exclude, and what searching costs over many nights."""

from dataclasses import replace
from datetime import timedelta

import pytest
from kit import tiny_design

from earmark.datasets import catalog
from earmark.datasets.crawl_queries import exclusion_reason, queries_for
from earmark.datasets.crawling import Crawl
from earmark.orchestration import launch
from earmark.orchestration.flow import scheduled_job
from earmark.orchestration.jobs import Job
from earmark.sandbox.faults import Faults
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.sources.fetcher import Fetcher
from earmark.sources.urls import source_named
from earmark.workspace import clock
from earmark.workspace.crawl_settings import CrawlSettings
from earmark.workspace.schemas.curation import Audit, LabelIssue, Vote
from earmark.workspace.schemas.datasets import Clip, FetchAttempt
from earmark.workspace.settings import JobConfig
from earmark.workspace.settings_file import write_settings

WORLD = World(tiny_design(videos_per_label=100))
SIRENS = WORLD.results("siren")
READY = "SELECT item_id FROM clips WHERE status = 'ready'"


@pytest.fixture
def site():
    with serve(WORLD) as site:
        yield site


@pytest.fixture
def search_night(workspace, site):
    """One night's searches, with downloads only recorded. Returns the pages that it asked for."""
    first, fetched = Job.new(workspace, "crawl"), set()
    workspace.create()
    fetcher = Fetcher(first)

    def run(number, **rules):
        config = JobConfig(crawl=CrawlSettings(labels=["siren"], source=site.url, **rules))
        job = replace(first, config=config, night=first.night + timedelta(number))
        state, before = Crawl(job, "web"), site.searches
        while queries := state.open_queries():
            state.search(fetcher, queries[0])
        new = {item.id for item, _ in state.items()} - fetched
        arrived = ("sandbox", 1, job.night, clock.now(), "ok", None, False)
        rows = [FetchAttempt(item, *arrived, duration_s=4) for item in new]
        workspace.store.append("fetches", {"fetches": rows})
        fetched.update(new)
        return site.searches - before

    return run


@pytest.mark.slow
def test_a_night_reads_one_page_unless_it_must_go_twice_as_deep(search_night, rows):
    assert [search_night(n, nightly=10) for n in range(8)] == [1, 1, 3, 1, 1, 1, 5, 1]
    assert rows("SELECT item_id FROM hits ORDER BY rank") == [(v.id,) for v in SIRENS[:80]]


@pytest.mark.slow
def test_a_search_that_ran_dry_is_read_again_ever_more_rarely(search_night):
    pages = {n: search_night(n, nightly=200, query="{label}") for n in (0, 1, 2, 7, 8, 9, 37, 38)}
    assert pages == {0: 5, 1: 5, 2: 1, 7: 1, 8: 5, 9: 1, 37: 1, 38: 5}


@pytest.mark.slow
def test_other_queries_take_over_from_one_that_runs_dry(search_night, site, rows):
    site.faults = Faults(search_ends={"siren": 4})
    for night in range(2):
        search_night(night, nightly=4, aliases={"Siren": "air raid siren"})
    found = dict(rows("SELECT query, count(DISTINCT item_id) FROM hits GROUP BY ALL"))
    assert found["siren sound"] == 4
    assert found["air raid siren sound"] > 0
    assert sum(found.values()) == 8


def vote(workspace, items, present):
    votes = [
        Vote(item, 0, 4, "Siren", rater, present, False, 1, clock.now())
        for item in items
        for rater in "abc"
    ]
    workspace.store.append("votes", {"votes": votes})


def audit(workspace, items, present):
    clips = [Clip(item, item, "sandbox", ("siren",), item, "train") for item in items]
    findings = [LabelIssue(item, "siren", 0.05 if present else 0.9, None, True) for item in items]
    tables = {"audits": [Audit(0.2, 0, clock.now())], "findings": findings}
    catalog.save(workspace, catalog.DatasetSpec("mixed", {"made_by": "mix"}), clips, tables)


@pytest.mark.slow
@pytest.mark.parametrize("judge", [vote, audit])
@pytest.mark.parametrize(("present", "next_query"), [(True, "sound"), (False, "sound effect")])
def test_the_quota_leaves_a_query_whose_hits_prove_wrong(
    search_night, workspace, rows, judge, present, next_query
):
    search_night(0, nightly=3)
    judge(workspace, [video.id for video in SIRENS[:3]], present)
    search_night(1, nightly=3)
    assert rows("SELECT query FROM hits ORDER BY night DESC LIMIT 1") == [(f"siren {next_query}",)]


@pytest.mark.slow
def test_a_changed_setting_keeps_the_videos_that_still_fit(site, workspace, next_night, rows):
    rules = {"labels": ["siren"], "source": site.url, "nightly": 2}
    for change in ({}, {"query": "{label} noise", "max_s": 100}):
        write_settings(workspace, {"crawl": rules | change})
        launch.launch(replace(scheduled_job(workspace, "crawl"), replace=True))
        next_night()
    assert sorted(rows(READY)) == sorted((video.id,) for video in SIRENS[:4])
    assert set(site.downloads.values()) == {1}


@pytest.mark.slow
def test_an_excluded_hit_is_listed_and_not_fetched(crawl, site, rows):
    crawl("siren", "--limit", 2, "--exclude", SIRENS[0].title.upper())
    assert rows("SELECT skipped FROM hits WHERE rank = 1")[0][0].startswith("the title has")
    assert len(site.downloads) == 2
    assert SIRENS[0].id not in site.downloads


@pytest.mark.parametrize(
    ("label", "title", "is_excluded"),
    [
        ("siren", "SIREN HEAD returns", True),
        ("siren", "A siren overhead", False),
        ("bell", "Bell head", False),
        ("bell", "bell_(Remix).wav", True),
        ("bell", "鐘の音楽です", True),
        ("remix", "A remix", False),
        ("bell", None, False),
    ],
)
def test_whole_words_exclude_for_their_label(label, title, is_excluded):
    settings = CrawlSettings(exclude={"*": ["remix", "音楽"], "Siren": "head"})
    assert bool(exclusion_reason(settings, label, title)) == is_excluded


def test_a_chosen_query_or_a_papers_preset_replaces_the_default_queries():
    def queries(**rules):
        return queries_for(CrawlSettings(**rules), "dog_bark", source_named("youtube"))

    assert queries()[:2] == ["dog bark sound", "dog bark sound effect"]
    assert queries(preset="weak-labels") == ["dog bark sound"]
    chosen = {"query": ["{label} Ton", "{label}"], "aliases": {"Dog bark": ["woof"]}}
    assert queries(**chosen) == ["dog bark Ton", "woof Ton", "dog bark", "woof"]
