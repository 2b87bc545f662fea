"""Night after night under one set of names, with a clock that jumps."""

import hashlib
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from kit import files_in, tiny_design
from stock import Stock, clip

from earmark.flows.pipeline import has_test_labels
from earmark.orchestration.flow import scheduled_job
from earmark.orchestration.launch import launch
from earmark.sandbox.faults import Faults
from earmark.sandbox.media import encode
from earmark.sandbox.server import serve
from earmark.sandbox.video import DEAD, Kind
from earmark.sandbox.world import World
from earmark.workspace import clock
from earmark.workspace.settings_file import write_settings
from earmark.workspace.versions import Version

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_report")]


@pytest.fixture
def nights(monkeypatch):
    def passing(how_many):
        ticks = count()
        for night in range(how_many):
            start = datetime(2030, 1, 1, 2, tzinfo=UTC) + timedelta(night)
            monkeypatch.setattr(clock, "now", lambda s=start: s + timedelta(0, next(ticks) / 1000))
            yield night

    return passing


def test_thirty_nights_on_a_site_that_fails_a_fifth_of_requests(earmark, workspace, rows, nights):
    world = World(tiny_design(videos_per_label=22, dead=0.15, oddities=0.3))
    vanishing = next(video for video in world.results("siren")[:2] if video.fetchable)
    statuses = []
    with serve(world, Faults(rate=0.2, stall_s=0.05)) as site:
        crawl = {"labels": world.labels, "source": site.url, "nightly": 4}
        write_settings(workspace, {"crawl": crawl, "fetch": {"backoff_s": 0, "workers": 1}})
        for _ in nights(30):
            statuses.append(earmark("crawl", "--name", "web", status=None).status)
            if site.downloads[vanishing.id]:
                site.remove(vanishing.id)
    assert set(statuses) == {0, 75}
    outcomes = {outcome for (outcome,) in rows("SELECT outcome FROM fetches")}
    assert outcomes == {"ok", "gone", "restricted", "transient", "blocked", "rejected"}

    misfits = (Kind.TOO_LONG, Kind.TOO_SHORT)
    wanted = [v for v in world.videos.values() if v.fetchable and v.kind not in misfits]
    fetched = rows("SELECT item_id, count(*) FROM fetches WHERE outcome = 'ok' GROUP BY ALL")
    assert dict(fetched) == {video.id: 1 for video in wanted}
    assert dict(rows("SELECT item_id, recording FROM clip_versions WHERE status = 'ready'")) == {
        video.id: hashlib.sha256(encode(video)).hexdigest() for video in wanted
    }
    assert len(files_in(workspace.recordings)) == len(wanted)
    gone = {item for (item,) in rows("SELECT item_id FROM fetches WHERE outcome = 'gone'")}
    assert gone == {video.id for video in world.videos.values() if video.state in DEAD}
    assert rows("SELECT clip_id FROM clips WHERE status = 'pending'") == []
    splits = "SELECT count(DISTINCT split) FROM clip_versions GROUP BY clip_id"
    assert set(rows(splits)) == {(1,)}
    arrivals = "SELECT count(*) FROM fetches WHERE outcome = 'ok' GROUP BY night"
    assert max(rows(arrivals)) <= (4,)


def test_the_pipeline_gives_a_result_each_night_under_the_same_names(
    earmark, workspace, rows, nights
):
    world = World(tiny_design(videos_per_label=10, video_s=(1.5, 1.6)))
    with serve(world) as site:
        for night in nights(3):
            crawl = {"labels": world.labels, "source": site.url, "min_s": 1}
            crawl["nightly"] = 4 if night else 10  # The first must fill all three splits.
            write_settings(workspace, {"crawl": crawl, "train": {"epochs": 1}})
            earmark("pipeline")
        earmark("pipeline")
    assert rows("SELECT count(*) FROM clip_versions GROUP BY version ORDER BY version") == [
        (10,),
        (14,),
        (18,),
    ]
    results = "SELECT run, run_version, dataset, version FROM metrics WHERE metric = 'map'"
    assert sorted(rows(results)) == [("tagger", night, "web", night) for night in (1, 2, 3)]


def test_only_the_nightly_crawl_takes_in_the_background_searches(earmark, workspace, rows):
    world = World(tiny_design())
    wanted, other = world.labels
    with serve(world) as site:
        crawl = {"labels": [wanted], "source": site.url, "limit": 1}
        write_settings(workspace, {"crawl": crawl, "pipeline": {"background_searches": [other]}})
        earmark("crawl", "--name", "web")
        assert rows("SELECT dataset FROM clips") == [("web",)]
        launch(scheduled_job(workspace, "crawl"))
    assert rows("SELECT dataset FROM clips ORDER BY 1") == [("web",), ("web-background",)]


def test_a_night_goes_on_while_its_background_searches_find_nothing(
    earmark, workspace, rows, nights
):
    world = World(tiny_design(video_s=(1.5, 1.6)))
    wanted, other = world.labels
    with serve(world) as site:
        crawl = {"labels": [wanted], "source": site.url, "min_s": 1, "limit": 3}
        for _, search in zip(nights(2), ("no such thing", other), strict=True):
            pipeline = {"background_searches": [search]}
            write_settings(
                workspace, {"crawl": crawl, "train": {"epochs": 1}, "pipeline": pipeline}
            )
            earmark("pipeline")
    trained = "SELECT run_version, dataset, version FROM runs ORDER BY 1"
    assert rows(trained) == [(1, "web-mixed", 1), (2, "web-mixed", 2)]


def test_background_alone_is_nothing_to_test_on(workspace):
    stock = Stock(workspace)
    stock.download(["a", "b"])
    for name, labels in (("bare", ()), ("labelled", ("dog",))):
        stock.dataset(name, [clip("a", "dog"), clip("b", *labels, split="test")])
    bare, labelled = Version("dataset", "bare", 1), Version("dataset", "labelled", 1)
    assert not has_test_labels(workspace, bare)
    assert has_test_labels(workspace, labelled)
