"""The queue of validation and test clips, the truth that it gives, and the sample beside it."""

from dataclasses import replace

import pytest
from sklearn.metrics import average_precision_score
from stock import Stock, at

from earmark import sql
from earmark.datasets import catalog
from earmark.runs.verified_labels import corrected
from earmark.workspace import database
from earmark.workspace.schemas.curation import Vote, VoteQueue
from earmark.workspace.schemas.runs import (
    BackgroundClip,
    ClipScore,
    EvaluationInfo,
    FalseAlarm,
    MetricRow,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def held_out(crawl, workspace):
    def populate(split="test", **options):
        clips = [replace(each, split=split) for each in crawl(**options)]
        Stock(workspace).dataset("secret-web", clips, "crawl")
        return clips

    return populate


def verified_labels(workspace):
    dataset = catalog.find(workspace, "secret-web")
    clips = corrected(workspace, dataset, catalog.load_clips(workspace, dataset))
    return [each.labels for each in clips]


def test_a_long_clip_is_asked_part_by_part_until_its_sound_is_heard(held_out, site, rows):
    held_out(labels=["dog"], items=1, seconds=61.5)
    review = site(votes=2)
    [first] = review.answer_all("a", "incorrect", "held_out", at_most=1)
    [second] = review.answer_all("a", "correct", "held_out")
    spans = [
        (q.start_s, q.end_s) for q in map(review.state.assigner.questions.get, (first, second))
    ]
    assert spans == [(0, 20.5), (20.5, 41)]
    assert review.answer_all("b", "incorrect", "held_out", at_most=1) == [first]
    assert rows("FROM clip_verdicts") == []
    assert review.answer_all("b", "correct", "held_out") == [second]
    assert review.assign("c", "held_out")["left"] == 0
    assert review.state.assigner.n_settled("held_out") == 3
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
def test_a_yes_on_a_part_settles_a_clip_and_a_no_must_cover_it(
    held_out, workspace, site, rows, said, labels
):
    item = held_out("val", items=1)[0].item_id
    votes = [Vote(item, *s[:3], rater, s[3], False, 1, at(0)) for s in said for rater in "abc"]
    workspace.store.append("votes", {"votes": votes})
    assert verified_labels(workspace) == [labels, ("rain",)]
    settled = rows("FROM clip_verdicts WHERE list_contains(listed_labels, label)")
    assert site().state.assigner.n_settled("held_out") == len(settled)


def test_a_finished_queue_keeps_its_history_and_opens_again_for_more_votes(held_out, site, rows):
    held_out()
    asked = site(votes=1).answer_all("a", queue="held_out")
    again = site().assign("a", "held_out")
    assert (again["answered"], again["left"], again["last"]) == (4, 0, asked[-1])
    review = site(votes=3)
    assert review.assign("b", "held_out")["left"] == 4
    assert review.answer("a", asked[-1], "undo", "held_out")["left"] == 1
    assert len(rows("FROM votes")) == 3


def test_a_clip_that_another_queue_settles_is_dropped_at_once_and_returns_on_undo(held_out, site):
    held_out(labels=["dog"], items=2, seconds=31)
    review = site(votes=1)
    assert review.assign("a", "held_out")["left"] == 4
    [whole] = review.answer_all("b", "incorrect", "sample", at_most=1)
    assert review.assign("a", "held_out")["left"] == 2
    review.answer("b", whole, "undo", "sample")
    assert review.assign("a", "held_out")["left"] == 4
    review.answer_all("b", "correct", "top")
    assert review.assign("a", "held_out")["questions"] == []


def test_undo_stays_in_its_own_queue_and_says_what_it_takes_back(held_out, site, rows):
    held_out(labels=["dog"], items=3)  # These clips are the same questions in both queues.
    review = site(votes=1)
    [own] = review.answer_all("a", "incorrect", "held_out", at_most=1)
    [other] = review.answer_all("a", "correct", "sample", at_most=1)
    for started in (review, site()):
        assignment = started.answer("a", other, "undo", "held_out")
        assert (assignment["answered"], assignment["last"]) == (1, own)
        assert assignment["undoes"] == {"label": "dog", "answer": "incorrect"}
    assert len(rows("FROM votes")) == 2


def evaluated(workspace, **tables):
    tables |= {
        "evaluations": [EvaluationInfo(1, 0, 0, 0, (), (), at(0))],
        "metrics": [MetricRow("ap", "dog", 1, 1)],
    }
    owner = {"run": "secret-run", "run_version": 1, "dataset": "secret-web", "version": 1}
    workspace.store.commit("evaluation/secret-run@1/secret-web@1", tables, owner)


def cast(workspace, queue, items, label, present, span=(0, 3), raters="abc"):
    """Votes as the site stores them, each with the next turn."""
    [last] = database.rows(workspace, "SELECT coalesce(max(turn), 0) AS turn FROM stored.votes")
    asked = enumerate(((item, rater) for item in items for rater in raters), last["turn"] + 1)
    votes = [
        Vote(item, *span, label, rater, present, False, n, at(0)) for n, (item, rater) in asked
    ]
    queues = [VoteQueue(vote.turn, queue) for vote in votes]
    workspace.store.append("dealt_votes", {"votes": votes, "vote_queues": queues})


def test_background_is_asked_about_only_where_a_run_raised_an_alarm(
    held_out, site, workspace, rows
):
    [noise] = held_out(labels=["dog"], items=1, seconds=61.5)
    Stock(workspace).dataset("secret-web", [replace(noise, labels=())], "crawl")
    alarms = [FalseAlarm(noise.clip_id, start_s, start_s + 1, "dog", 1) for start_s in (5, 45, 50)]
    evaluated(workspace, alarms=alarms, background=[BackgroundClip(noise.clip_id, 61.5)])
    review = site(votes=1)
    asked = review.answer_all("a", "correct", "held_out", at_most=1)
    # Hearing one alarm says nothing of the others, nor may it make the clip a test of the run.
    counts = "SELECT truth, alarms FROM false_alarm_rates WHERE label IS NULL ORDER BY truth"
    assert rows(counts) == [("human", 2), ("label", 3)]
    asked += review.answer_all("a", "incorrect", "held_out")
    spans = [(q.start_s, q.end_s, q.label) for q in map(review.state.assigner.questions.get, asked)]
    assert spans == [(0, 20.5, "dog"), (41, 61.5, "dog")]
    assert rows("SELECT start_s FROM false_alarms WHERE confirmed") == [(5,)]
    assert (verified_labels(workspace), rows("FROM judged_clips")) == ([()], [])
    assert site().assign("a", "held_out")["answered"] == 2


def test_a_part_is_asked_about_until_each_of_its_alarms_is_confirmed(held_out, site, workspace):
    [noise] = held_out(labels=["dog"], items=1, seconds=10)
    Stock(workspace).dataset("secret-web", [replace(noise, labels=())], "crawl")
    alarms = [FalseAlarm(noise.clip_id, start_s, start_s + 1, "dog", 1) for start_s in (0, 5)]
    evaluated(workspace, alarms=alarms, background=[BackgroundClip(noise.clip_id, 10)])
    for span, left in [((0.5, 2), 1), ((4, 5.5), 0)]:
        cast(workspace, "top", [noise.item_id], "dog", True, span)
        assert site().assign("d", "held_out")["left"] == left


def test_short_segments_count_only_once_the_test_clips_come_to_them(
    held_out, site, workspace, rows
):
    clips = held_out(labels=["dog"], items=6)
    order = sorted(site().state.rows["held_out"], key=lambda row: row["tier"])
    items = [row["item_id"] for row in order]
    # The run is sure of three true hits, fooled by one of two wrong hits, and misses a true one.
    heard, scores = [1, 0, 1, 1, 0, 1], [0.9, 0.5, 0.8, 0.1, 0.2, 0.7]
    evaluated(
        workspace, scores=[ClipScore(i, "dog", s, True) for i, s in zip(items, scores, strict=True)]
    )

    def by_listeners():
        return rows("SELECT n_clips, value FROM metrics WHERE truth = 'human' AND metric = 'map'")

    def of_the_first(n):
        return [(n, pytest.approx(average_precision_score(heard[:n], scores[:n])))]

    cast(workspace, "top", [items[0], items[2], items[5]], "dog", True, span=(1, 2))
    assert by_listeners() == []
    cast(workspace, "held_out", [items[3]], "dog", True, raters="a")  # Which settles nothing.
    assert by_listeners() == []
    cast(workspace, "held_out", [items[1]], "dog", False)
    assert by_listeners() == of_the_first(2)
    cast(workspace, "held_out", [items[3]], "dog", True, raters="bc")
    assert by_listeners() == of_the_first(4)
    cast(workspace, "held_out", [items[4]], "dog", False)
    assert by_listeners() == of_the_first(len(clips))


@pytest.mark.parametrize("queue", ["top", "suspect"])
def test_a_clip_that_a_model_chose_corrects_no_validation_label(held_out, workspace, queue):
    dog, rain = (each.item_id for each in held_out("val", items=1))
    cast(workspace, queue, [dog], "dog", False)  # Every clip of its label, but not of the dataset.
    cast(workspace, queue, [dog], "rain", True)
    assert verified_labels(workspace) == [("dog",), ("rain",)]
    cast(workspace, "sample", [rain], "rain", False)
    assert verified_labels(workspace) == [(), ()]  # No queue asks blindly about the rain in `dog`.


def test_an_unsettled_vote_on_the_sample_lets_no_suspect_clip_in(held_out, workspace, rows):
    held_out("train", labels=["dog"], items=2)
    [(first,), (second,)] = rows("SELECT item_id FROM sampled_clips ORDER BY rank")
    cast(workspace, "suspect", [first], "dog", False)
    cast(workspace, "sample", [second], "dog", True, raters="a")
    [row] = database.rows(workspace, sql.report("crawl_precision"))
    assert row["judged"] == 0


def test_another_queues_verdict_counts_once_the_sample_comes_to_it(held_out, site, workspace):
    held_out(labels=["dog"], items=6)
    review = site(votes=1)
    in_order = sorted(review.state.rows["sample"], key=lambda row: row["tier"])

    def counts():
        [row] = database.rows(workspace, sql.report("crawl_precision"))
        return row["correct"], row["judged"], row["waiting"]

    for rank in (2, 6):
        review.answer("a", in_order[rank - 1]["question"], "incorrect", "held_out")
    assert counts() == (0, 0, 2)
    results = review.client.get("/results").text
    assert "2 of 6 settled" in results
    assert "Settled clips: 2, with 0 judged and 2 waiting." in results
    for expected in [(1, 1, 2), (2, 3, 1), (3, 4, 1), (4, 6, 0)]:
        review.answer_all("a", "correct", "sample", at_most=1)
        assert counts() == expected
