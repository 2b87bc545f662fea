"""The queue of validation and test clips, the truth that it gives, and the sample beside it."""

from dataclasses import replace

import pytest
from stock import Stock, at

from earmark import sql
from earmark.datasets import catalog
from earmark.runs.truth import corrected
from earmark.workspace import database
from earmark.workspace.rows.runs import Alarm, Evaluation
from earmark.workspace.rows.votes import Vote


@pytest.fixture
def held_out(crawl, workspace):
    def stock_up(split="test", **options):
        clips = [replace(each, split=split) for each in crawl(**options)]
        Stock(workspace).dataset("secret-web", clips, "crawl")
        return clips

    return stock_up


def labels_by_ear(workspace):
    dataset = catalog.find(workspace, "secret-web")
    clips = corrected(workspace, dataset, catalog.settled_clips(workspace, dataset))
    return [each.labels for each in clips]


def test_a_long_clip_is_asked_part_by_part_until_its_sound_is_heard(held_out, site, rows):
    held_out(labels=["dog"], items=1, seconds=61.5)
    up = site(votes=2)
    assert "data-to-the-end" in up.client.get("/listen/held_out?rater=a").text
    [first] = up.work("a", "incorrect", "held_out", at_most=1)
    [second] = up.work("a", "correct", "held_out")
    spans = [(q.start_s, q.end_s) for q in map(up.hearing.dealer.questions.get, (first, second))]
    assert spans == [(0, 20.5), (20.5, 41)]
    assert up.work("b", "incorrect", "held_out", at_most=1) == [first]
    assert rows("FROM clip_verdicts") == []
    assert up.work("b", "correct", "held_out") == [second]
    assert up.deal("c", "held_out")["left"] == 0
    assert up.hearing.dealer.settled("held_out") == 3
    assert rows("SELECT heard FROM judged_clips") == [(["dog"],)]


@pytest.mark.parametrize(
    ("said", "labels"),
    [
        ([(0, 3, "dog", False)], ()),
        ([(0, 2, "dog", False)], ("dog",)),
        ([(0, 1, "dog", False), (2, 3, "dog", False)], ("dog",)),
        ([(0, 2, "dog", False), (0.5, 1, "dog", False), (2, 9, "DOG", False)], ()),
        ([(0, 3, "dog", False), (1, 2, "dog", True)], ("dog",)),
        ([(1, 2, "Rain", True)], ("dog", "rain")),
        ([(2, 9, "rain", True)], ("dog",)),
    ],
)
def test_a_yes_on_a_part_settles_a_clip_and_a_no_must_cover_it(held_out, workspace, said, labels):
    item = held_out("val", items=1)[0].item_id
    votes = [Vote(item, *s[:3], rater, s[3], False, 1, at(0)) for s in said for rater in "abc"]
    workspace.store.append("votes", {"votes": votes})
    assert labels_by_ear(workspace) == [labels, ("rain",)]


def test_background_is_asked_about_only_where_a_run_raised_an_alarm(held_out, site, workspace):
    [noise] = held_out(labels=["dog"], items=1, seconds=61.5)
    Stock(workspace).dataset("secret-web", [replace(noise, labels=())], "crawl")
    tables = {
        "evaluations": [Evaluation(1, 0, 0, 0, (), (), at(0))],
        "alarms": [Alarm(noise.clip_id, start_s, start_s + 1, "dog", 1) for start_s in (45, 50)],
    }
    owner = {"run": "secret-run", "run_version": 1, "dataset": "secret-web", "version": 1}
    workspace.store.commit("evaluation/secret-run@1/secret-web@1", tables, owner)
    up = site(votes=1)
    [asked] = map(up.hearing.dealer.questions.get, up.work("a", "correct", "held_out"))
    assert (asked.start_s, asked.end_s, asked.label) == (41, 61.5, "dog")
    assert labels_by_ear(workspace) == [("dog",)]


def test_another_queues_verdict_counts_once_the_sample_comes_to_it(held_out, site, workspace):
    held_out(labels=["dog"], items=6)
    up = site(votes=1)
    in_order = sorted(up.hearing.rows["sample"], key=lambda row: row["tier"])

    def counts():
        [row] = database.rows(workspace, sql.report("crawl_precision"))
        return row["correct"], row["judged"]

    for rank in (2, 6):
        up.answer("a", in_order[rank - 1]["question"], "incorrect", "held_out")
    assert counts() == (0, 0)
    for expected in [(1, 1), (2, 3), (3, 4), (4, 6)]:
        up.work("a", "correct", "sample", at_most=1)
        assert counts() == expected
