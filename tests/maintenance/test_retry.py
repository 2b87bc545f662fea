import pytest
from kit import files_in

from earmark.errors import BlockedError, InputError
from earmark.orchestration import history
from earmark.orchestration.jobs import Job
from earmark.orchestration.launch import Launcher
from earmark.sandbox.faults import Faults
from earmark.sources import ledger
from earmark.workspace import clock
from earmark.workspace.crawl_settings import CrawlSettings
from earmark.workspace.schemas.datasets import FetchAttempt
from earmark.workspace.settings import JobConfig
from earmark.workspace.settings_file import write_settings

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_report")]

NOTHING = "Nothing to retry.\n"


@pytest.fixture
def plan(site):
    return JobConfig(crawl=CrawlSettings(labels=site.world.labels, source=site.url, limit=1))


def fail(workspace, item_id, outcome, reason):
    """Make an item's last attempt a final failure."""
    last = ledger.histories(workspace).get(item_id, ledger.FetchHistory(item_id))
    if last.path:
        (workspace.root / last.path).unlink()
    now = clock.now()
    attempt = FetchAttempt(
        item_id, "sandbox", last.attempt + 1, now.date(), now, outcome, reason, True
    )
    ledger.record(workspace, attempt)


def test_with_nothing_to_do_it_starts_no_server(earmark, workspace, tones):
    assert earmark("retry").out == NOTHING
    assert not workspace.root.exists()
    earmark("import", "folder", tones, "--name", "tones")
    assert earmark("retry").out == NOTHING
    assert not workspace.prefect_home.exists()


def test_a_blocked_crawl_is_finished_once_the_block_lifts(earmark, crawl, site, rows):
    site.faults = Faults(block_after=3)
    crawl(status=75)
    assert earmark("retry", status=75).out == "crawl web: blocked\n"
    site.faults = Faults()
    assert earmark("retry", "web").out == "crawl web: done\n" + crawl().out
    assert rows("SELECT status, count(*) FROM clips GROUP BY ALL") == [("ready", 4)]
    assert earmark("retry").out == NOTHING


def test_a_job_keeps_its_settings_and_says_so(earmark, workspace, stopped, plan, rows):
    stopped("crawl", "crawl", plan, dataset="web")
    write_settings(workspace, {"crawl": {"limit": 3}, "train": {"epochs": 2}})
    assert "This job keeps crawl.limit = 1 (now 3).\n" in earmark("retry").err
    assert rows("SELECT count(*) FROM clips") == [(2,)]


def test_one_failure_does_not_stop_the_others(earmark, stopped, plan, site):
    stopped("no-such-flow", "fetch", dataset="other")
    stopped("crawl", "crawl", plan, error=BlockedError("429"), dataset="web")
    site.faults = Faults(block_after=0)
    assert earmark("retry", status=1).out == "no-such-flow other: failed\ncrawl web: blocked\n"


def test_it_narrows_to_a_dataset_or_a_stage(earmark, stopped, plan):
    stopped("crawl", "crawl", plan, dataset="a")
    stopped("crawl", "fetch", plan, dataset="b")
    assert earmark("retry", "--dataset", "a", "--stage", "fetch").out == NOTHING
    assert earmark("retry", "--stage", "fetch").out.startswith("crawl b: done\nb@1: 2 clips")
    assert 'Did you mean "train"?' in earmark("retry", "--stage", "trian", status=2).err
    assert 'No dataset "c"' in earmark("retry", "c", status=2).err


def test_a_live_job_is_left_alone(earmark, workspace, plan):
    with Job.new(workspace, "crawl", plan, dataset="web").running():
        assert earmark("retry").out == NOTHING


def test_only_the_last_of_many_blocked_nights_is_finished(workspace, stopped, plan):
    nights = [stopped("pipeline", "crawl", plan, BlockedError("429")) for _ in range(3)]
    assert [record.job.id for record in history.unfinished(workspace)] == [nights[-1].id]


def test_a_later_success_supersedes_a_job(earmark, stopped, plan, crawl):
    stopped("crawl", "crawl", plan, replace=True, dataset="web")
    crawl("web", "--max-s", 100)
    assert earmark("retry").out == NOTHING


def test_an_old_job_never_replaces_a_newer_import(earmark, workspace, stopped, plan, tones):
    stopped("crawl", "crawl", plan, replace=True, dataset="tones")
    pipeline = stopped("pipeline", "crawl", plan, replace=True)
    for name in ("tones", "web"):
        earmark("import", "folder", tones, "--name", name)
    before = files_in(workspace.root / "tables" / "datasets")
    [record] = history.unfinished(workspace)
    assert record.job.id == pipeline.id
    assert "Choose another name" in earmark("retry", status=2).err
    assert files_in(workspace.root / "tables" / "datasets") == before


def test_nothing_removed_is_brought_back(earmark, trained, stopped):
    stopped("train", "train", dataset="tones@1", val="tones@1", run="tagger", replace=True)
    earmark("remove", "tagger", "--yes")
    assert earmark("retry").out == NOTHING


def test_broken_settings_do_not_cost_a_job_its_turn(earmark, workspace, stopped, plan):
    stopped("crawl", "crawl", plan, dataset="web")
    write_settings(workspace, {"fetch": {"cookies": "nowhere.txt"}})
    earmark("retry", status=2)
    assert len(history.unfinished(workspace)) == 1


def test_broken_settings_do_not_cost_a_job_that_prefects_ui_retries_its_turn(
    workspace, stopped, plan
):
    job = stopped("crawl", "crawl", plan, dataset="web")
    workspace.settings_file.write_text("[fetch]\nworkers = two")
    with pytest.raises(InputError, match="workers"):
        Launcher().resume(Job.find(workspace, job.id))
    assert len(history.unfinished(workspace)) == 1


def test_final_outcomes_are_tried_only_when_asked(earmark, workspace, crawl, rows):
    crawl()
    items = [item_id for (item_id,) in rows("SELECT item_id FROM clips ORDER BY 1")]
    fail(workspace, items[0], "transient", "HTTP Error 503 (gave up after 7 days)")
    fail(workspace, items[1], "gone", "Private video")
    fail(workspace, items[2], "restricted", "Sign in to confirm your age")
    fail(workspace, items[3], "rejected", "the download is silent")
    for arrived, options in enumerate([[], ["--gone"], ["--restricted"]], start=1):
        earmark("retry", *options)
        ready = rows("SELECT item_id FROM clips WHERE status = 'ready' ORDER BY 1")
        assert [item_id for (item_id,) in ready] == items[:arrived]


def test_a_list_that_was_never_fetched_is_not_downloaded(
    earmark, workspace, crawl, site, rows, tmp_path
):
    crawl()
    urls = [url for (url,) in rows("SELECT url FROM clips")]
    earmark("remove", "web", "--yes")
    earmark("gc", "--downloads")
    (tmp_path / "list.csv").write_text("source,labels\n" + "".join(f"{u},a\n" for u in urls))
    workspace.store.drop([p for p in workspace.store.manifest_parts() if p.startswith("fetches#")])
    earmark("import", "csv", tmp_path / "list.csv", "--name", "listed")
    assert earmark("retry").out == NOTHING

    [(item_id,)] = rows("SELECT min(item_id) FROM clips")
    fail(workspace, item_id, "transient", "HTTP Error 503 (gave up after 7 days)")
    earmark("retry")
    assert rows("SELECT DISTINCT item_id FROM fetches") == [(item_id,)]
    assert rows("SELECT count(*) FROM clips WHERE status = 'ready'") == [(1,)]


def test_new_audio_brings_a_pipeline_up_to_date(earmark, workspace, site, rows):
    rules = {"labels": site.world.labels, "source": site.url, "limit": 5}
    write_settings(workspace, {"crawl": rules, "train": {"epochs": 1}})
    earmark("crawl", "--name", "web")
    [(item_id,)] = rows("SELECT min(item_id) FROM clips WHERE split = 'train'")
    fail(workspace, item_id, "gone", "Private video")
    earmark("pipeline")
    assert rows(f"FROM run_clips WHERE item_id = '{item_id}'") == []

    fetched, night = earmark("retry", "--gone").out.split("pipeline tagger: done\n")
    assert fetched.startswith("fetch web: done\nweb@2: 11 clips")
    assert night.startswith("tagger@2: kept epoch 1 of 1")
    assert "test clips of web@2, as agreement with the query: mAP" in night
    assert "On fewer than 30 test clips, these metrics mean little." in night
    assert night.endswith(f"The report is {workspace.report}\n")
    assert rows(f"SELECT split FROM run_clips WHERE item_id = '{item_id}'") == [("train",)]
    assert rows("SELECT DISTINCT run_version FROM metrics WHERE latest") == [(2,)]
