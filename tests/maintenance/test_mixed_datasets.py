import json
import shlex

import pytest
from stock import Stock, at, clip

from earmark import sql
from earmark.orchestration.jobs import Job
from earmark.report import first_screen
from earmark.report.queries import read_reports
from earmark.workspace import database
from earmark.workspace.schemas.curation import Audit, LabelIssue
from earmark.workspace.schemas.datasets import MixBackground, Provenance

WEB = [clip("a", "dog"), clip("b", "dog", split="val")]
NOISE = [clip("x", "hum"), clip("y", "hum", split="val")]


@pytest.fixture
def stock(workspace):
    stock = Stock(workspace)
    stock.download(list("abxy"))
    stock.dataset("web", WEB, "crawl")
    stock.dataset("noise", NOISE, "crawl")
    return stock


@pytest.fixture
def datasets(earmark):
    def read():
        found = json.loads(earmark("status", "--format", "json").out)
        return {line["name"]: line for line in found if line["kind"] == "dataset"}

    return read


def mix(stock, *backgrounds):
    provenance = Provenance("mix", "{}", "web", 1, None, False, at(0))
    clips = [*WEB, clip("x"), clip("y", split="val")]
    tables = {"datasets": [provenance], "clips": clips, "mixed_in": backgrounds}
    stock.store.commit("dataset/mixed@1", tables, {"dataset": "mixed", "version": 1})


def test_a_mix_is_stale_once_its_background_has_a_new_version(stock, datasets):
    assert datasets()["noise"]["next"] == "earmark train noise --name noise-tagger"
    mix(stock, MixBackground("noise", 1))
    stock.dataset("noise", NOISE, "crawl", version=2)
    noise, mixed = map(datasets().get, ("noise", "mixed"))
    assert (noise["next"], mixed["state"]) == (None, "behind")
    assert mixed["note"] == "from web@1; background noise@1, which is now at @2"
    assert shlex.split(mixed["next"])[1:] == [
        "mix",
        "web",
        "--background",
        "noise",
        "--name",
        "mixed",
    ]


def test_a_pipelines_background_and_mix_are_left_to_the_pipeline(workspace, stock, datasets):
    job = Job.new(workspace, "pipeline")
    with job.running(), job.stage("crawl", "noise"), job.stage("mix", "mixed"):
        mix(stock)
    stock.dataset("web", WEB, "crawl", version=2)
    lines = datasets()
    assert (lines["noise"]["next"], lines["mixed"]["next"]) == (None, "earmark pipeline")


def test_a_mix_does_not_repeat_the_leaks_of_its_parent(workspace, stock):
    mix(stock)
    stock.dataset("exam", [clip("a", "dog", split="test")])
    leaks = database.rows(workspace, sql.report("leaks"))
    assert [(leak["dataset"], leak["shared_with"]) for leak in leaks] == [("web", "exam")]


def test_the_audit_of_a_mix_judges_its_crawls_searches(workspace, stock):
    mix(stock)
    stock.search("web", "dog", ["a", "b"])
    found = {
        "audits": [Audit(0.5, 0, at(0))],
        "findings": [LabelIssue("a", "dog", 0.9, None, True)],
    }
    stock.store.commit("audit/mixed@1", found, {"dataset": "mixed", "version": 1})
    [worst] = database.rows(workspace, sql.report("worst_queries"))
    assert (worst["dataset"], worst["query"], worst["suspect"]) == ("mixed", "dog sound", 1)


def test_the_report_does_not_take_background_searches_for_labels(workspace, stock):
    mix(stock, MixBackground("noise", 1))
    stock.search("web", "dog", [], night=1)
    stock.search("noise", "hum", [], night=1)
    with read_reports(workspace) as reports:
        assert first_screen.gather(reports)["empty_labels"] == ["dog"]
        assert reports.rows("overview")[0]["labels"] == 1
