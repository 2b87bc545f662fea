"""What goes wrong in the second month. Each test starts from a copy of one good night."""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from kit import files_in, tiny_design
from simulated_nights import TINY_MODEL, Nights, webhook

from earmark.errors import BlockedError
from earmark.flows.pipeline import PipelineRequest
from earmark.orchestration import notifications
from earmark.orchestration.nights import NextRun, schedule_lock
from earmark.report import page
from earmark.sandbox.faults import Faults
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.tasks import crawl
from earmark.workspace import WorkspaceDir, locks

pytestmark = pytest.mark.slow

WORLD = World(tiny_design(labels=4, videos_per_label=9, video_s=(1.5, 1.6)))
*LABELS, ADDED, BACKGROUND = WORLD.labels
READY = "SELECT item_id FROM clips WHERE dataset = 'web' AND status = 'ready'"
RUNS = "SELECT run_version FROM runs ORDER BY 1"


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    """Every label has its five videos, so a later night crawls only if the limit is raised."""
    with serve(WORLD) as site, pytest.MonkeyPatch.context() as patch:
        # The report and the summary would double each test's time.
        patch.setattr(page, "is_done", lambda _: True)
        patch.setattr(PipelineRequest, "print_summary", lambda *_: None)
        settings = {
            "crawl": {"labels": LABELS, "source": site.url, "min_s": 1, "limit": 5},
            "train": {"model": "tiny:Tiny", "epochs": 1},
            "fetch": {"backoff_s": 0, "workers": 2},
        }
        nights = Nights(WorkspaceDir.at(tmp_path_factory.mktemp("first")), site, settings)
        (nights.workspace.root / "tiny.py").write_text(TINY_MODEL)
        ran = nights.next()
        assert ran.status == 0, ran.output
        yield nights


@pytest.fixture
def inbox():
    with webhook() as server:
        yield server


@pytest.fixture
def nights(first_night, workspace, inbox):
    shutil.copytree(first_night.workspace.root, workspace.root)
    first_night.site.faults = Faults()
    settings = first_night.settings | {"notify": {"urls": [inbox.url]}}
    return Nights(workspace, first_night.site, settings, number=1)


def status_of(nights):
    output = nights.command("status", "--format", "json").output
    return {row["name"]: row for row in json.loads(output) if row["kind"] == "night"}


@pytest.mark.parametrize(
    ("change", "said", "trained"),
    [
        ({"train": {"model": "walnet"}}, 'model: from "tiny:Tiny" to "walnet"', "walnet on web"),
        (
            {"train": {"epochs": 2}, "pipeline": {"pad_s": 1, "corruption_rate": 34}},
            "pipeline.corruption_rate: from 0 to 34",
            "tiny:Tiny on web-pad1-r34",
        ),
        (
            {"crawl": {"query": "a {label}", "max_s": 100, "seed": 7, "limit": 6}},
            "crawl.max_s: from 600 to 100",
            "tiny:Tiny on web",
        ),
        (
            {"crawl": {"labels": [LABELS[0], ADDED]}},
            f'crawl.labels: added "{ADDED}", removed "{LABELS[1]}"',
            "tiny:Tiny on web",
        ),
    ],
    ids=["model", "training", "search", "labels"],
)
def test_a_changed_setting_gives_a_new_version_and_moves_no_clip(
    nights, inbox, change, said, trained
):
    kept = files_in(nights.workspace.runs) | files_in(nights.workspace.recordings)
    nights.change(**change)
    ran = nights.next()
    assert ran.status == 0, ran.output
    assert said in ran.output
    runs = "SELECT run || '@' || run_version || ': ' || model || ' on ' || dataset FROM runs"
    assert sorted(nights.column(runs)) == ["tagger@1: tiny:Tiny on web", f"tagger@2: {trained}"]
    assert kept.items() <= files_in(nights.workspace.root).items()
    splits = "SELECT count(DISTINCT split) FROM stored.clips GROUP BY item_id"
    assert set(nights.column(splits)) == {1}
    assert len(nights.column(READY)) >= 10
    assert not nights.leaked()
    assert not inbox.messages


def test_a_renamed_dataset_keeps_every_split(nights):
    nights.change(pipeline={"dataset": "web2"}, crawl={"seed": 7})
    ran = nights.next()
    assert ran.status == 0, ran.output
    splits = "SELECT count(DISTINCT split) FROM stored.clips GROUP BY item_id HAVING count(*) > 1"
    assert nights.column(splits) == [1] * 10
    assert not nights.leaked()


def test_changing_to_a_crawl_that_is_split_otherwise_is_refused(nights):
    assert nights.command("crawl", "--name", "other", "--seed", "7").status == 0
    nights.change(pipeline={"dataset": "other"})
    ran = nights.next()
    assert (ran.status, nights.column(RUNS)) == (2, [1])
    assert "would train on test clips" in ran.output


@pytest.mark.parametrize("dataset", ["web", "web2"])
def test_a_change_that_would_train_on_test_clips_is_refused(nights, dataset):
    nights.change(crawl={"split": "train"}, pipeline={"dataset": dataset})
    ran = nights.next()
    assert (ran.status, nights.column(RUNS)) == (2, [1])
    assert "could train on its test clips" in ran.output


def test_a_dry_run_says_what_and_why_and_touches_nothing(nights):
    nights.change(train={"epochs": 2})
    before, requests = files_in(nights.workspace.root), nights.site.requests
    plan = " ".join(nights.next("--dry-run").output.split())
    assert "─ train tagger@2 train.epochs has changed evaluate" in plan
    assert "Downloads: none." in plan
    assert files_in(nights.workspace.root) == before

    nights.change(crawl={"limit": 8}, machine={"disk_budget_gb": 0.001})
    plan = " ".join(nights.next("--dry-run").output.split())
    assert "crawl web@2 its quota has room for 6 videos" in plan
    assert "Downloads: up to 6 items" in plan
    assert "going by an earlier night" in plan
    assert "That may be too little." in plan
    assert nights.site.requests == requests


@pytest.mark.parametrize("command", [("pipeline",), ("crawl", "--name", "web")])
def test_an_alias_for_no_label_gets_a_warning(nights, command):
    nights.change(crawl={"aliases": {LABELS[0].upper(): ["wail"], LABELS[1] + "z": ["ping"]}})
    ran = nights.command(*command)
    assert (ran.status, ran.output.count("matches no label")) == (0, 1)
    assert f'Did you mean "{LABELS[1]}"?' in " ".join(ran.output.split())


def test_a_dry_run_names_an_unusable_url_and_an_exclusion_for_no_label(nights, inbox):
    nights.change(
        crawl={"exclude": {"*": ["remix"], "owl": ["city"]}},
        notify={"urls": [inbox.url, inbox.url.replace("json", "nothing")]},
    )
    said = " ".join(nights.next("--dry-run").output.split())
    assert "URL 2 of notify.urls" in said
    assert "hunter2" not in said
    assert '"owl" in crawl.exclude matches no label' in said
    assert '"*" in crawl.exclude' not in said


@pytest.mark.parametrize("outage", ["404", "drm"])
def test_a_night_on_which_every_video_fails_condemns_none(nights, inbox, outage):
    nights.change(crawl={"limit": 8})
    nights.site.faults = Faults(outage=outage)
    assert nights.next().status == 75
    assert not nights.condemned()
    [message] = inbox.messages
    assert f"the night of {nights.date} was blocked" in message


def test_a_blocked_night_crawls_the_background_and_trains_on_what_arrived(
    nights, inbox, monkeypatch
):
    def download_then_block(job, fetcher, pending, name):
        download(job, fetcher, pending[:1] if name == "web" else pending, name)
        if name == "web":
            raise BlockedError("sandbox is blocking us")

    download = crawl.download
    background = {"background_searches": [BACKGROUND], "background_nightly": 1}
    nights.change(crawl={"limit": 6}, pipeline=background)
    with monkeypatch.context() as patch:
        patch.setattr(crawl, "download", download_then_block)
        ran = nights.next()
    assert ran.status == 75, ran.output
    assert len(nights.column(READY)) == 11
    assert len(nights.column(READY.replace("'web'", "'web-background'"))) == 1
    assert nights.column("SELECT dataset FROM runs WHERE run_version = 2") == ["web-mixed"]
    assert nights.column("SELECT max(run_version) FROM evaluations") == [2]
    [message] = inbox.messages
    assert "tagger@2 is trained on what has arrived" in message
    status = status_of(nights)
    assert status["last night"]["state"] == "blocked"
    assert status["last success"]["note"] == "2030-01-01, 1 day ago"

    assert nights.command("retry").status == 0
    assert len(nights.column(READY)) == 12
    assert status_of(nights)["last success"]["time"] == "2030-01-02"
    assert len(inbox.messages) == 1


def test_a_killed_night_is_reported_and_finished_by_the_next(nights, inbox):
    nights.change(crawl={"limit": 6})
    assert nights.next_with_kill().status == -9
    assert status_of(nights)["last night"]["state"] == "interrupted"
    assert nights.next().status == 0
    assert len(nights.column(READY)) == 12
    [message] = inbox.messages
    assert "the night of 2030-01-02 was interrupted" in message


@pytest.mark.parametrize("mistake", ["epoch = 3", 'epochs = "3'])
def test_a_refused_night_shows_in_status_and_sends_one_message(nights, inbox, mistake, monkeypatch):
    nights.workspace.report.write_text("yesterday's")
    monkeypatch.setattr(page, "render", lambda *_: "today's")
    file = nights.workspace.settings_file
    file.write_text(file.read_text().replace("epochs = 1", mistake))
    assert nights.next().status == nights.command("pipeline").status == 2
    [message] = inbox.messages
    assert "the night of 2030-01-02 was refused" in message
    assert mistake.split()[0] in message
    assert nights.workspace.report.read_text() == "today's"
    nights.change()
    assert status_of(nights)["last night"]["state"] == "refused"


def test_nights_with_nothing_new_send_one_message_even_if_the_webhook_was_down(nights, inbox):
    nights.change(notify={"empty_nights": 2})
    nights.next()
    assert not inbox.messages
    inbox.status = 500
    ran = nights.next()
    assert ran.status == 0
    assert "could not be sent to URL 1" in ran.output
    assert "hunter2" not in ran.output
    inbox.status = 200
    nights.next()
    [message] = inbox.messages
    assert "nothing new for 2 nights" in message
    assert not any(
        b"hunter2" in each for each in files_in(nights.workspace.root / "tables").values()
    )


def test_nights_are_skipped_while_one_runs_and_that_is_reported_in_time(nights, inbox):
    endless = replace(PipelineRequest().job(nights.workspace), night=nights.date)
    with nights.workspace.lock("night"), endless.running():
        for n_messages in (0, 0, 1, 1):
            assert "this one is skipped" in nights.next().output
            assert len(inbox.messages) == n_messages
    assert "the night of 2030-01-01 is still running after 3 days" in inbox.messages[0]


def test_status_tells_a_live_schedule_from_a_dead_one(nights):
    assert status_of(nights)["schedule"]["state"] == "not running"
    at = datetime(2030, 1, 2, 10, tzinfo=UTC)
    nights.workspace.prefect_home.mkdir()
    NextRun(flow="pipeline", at=at, timezone="America/Los_Angeles").write(nights.workspace)
    with locks.exclusive(schedule_lock(nights.workspace)):
        alive = status_of(nights)["schedule"]
    assert alive["state"] == "running"
    assert "2030-01-02 02:00 (America/Los_Angeles)" in alive["note"]
    assert status_of(nights)["schedule"]["state"] == "died"


def test_a_schedule_that_keeps_stopping_sends_one_message_a_day(nights, inbox):
    for _ in range(2):
        notifications.send_schedule_stopped(nights.workspace, nights.date, "Its worker died.")
    [message] = inbox.messages
    assert "the schedule has stopped\nIts worker died." in message


def test_doctor_tries_the_urls_and_shows_none(nights, inbox):
    assert "reached 1 of 1 URL" in nights.command("doctor", "--notify").output
    assert len(inbox.messages) == 1
    nights.change(notify={"urls": [inbox.url.replace("json", "nothing")]})
    ran = nights.command("doctor")
    assert ran.status == 1
    assert "URL 1 of notify.urls" in ran.output
    assert "hunter2" not in ran.output
