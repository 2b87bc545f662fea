"""Precision@K over segments, against a plain recomputation from `detections`."""

import random
from collections import defaultdict
from statistics import fmean

import pytest
from stock import Stock, at, clip

from earmark import sql
from earmark.report import query_truth_study
from earmark.report.queries import read_reports
from earmark.review import queues
from earmark.workspace import database
from earmark.workspace.schemas.curation import Duplicate, FingerprintRow, Vote
from earmark.workspace.schemas.runs import Detection, DetectionShard, RunClip, ScoredClip

pytestmark = pytest.mark.slow

LABELS = ("bark", "rain", "siren")


def detect(stock, run, clips, segments, labels=LABELS):
    """Segments are (item, start, label, score, is_best), and last 2.3 s."""
    stock.run(run, "web", study="study")
    scanned = {
        "scan_shards": [DetectionShard("key", tuple(labels), 0.1, at(0))],
        "scans": [ScoredClip(c.clip_id, c.item_id, 0, 1800) for c in clips],
        "detections": [
            Detection(item, *(start_s, start_s + 2.3) * 2, label, score, 0.5, is_best)
            for item, start_s, label, score, is_best in segments
        ],
    }
    owner = {"run": run, "run_version": 1, "dataset": "web", "shard": "0"}
    stock.store.commit(f"detection/{run}@1/web#0", scanned, owner)


def vote(stock, item, start_s, label, answers, simulated=False):
    votes = [
        Vote(item, start_s, start_s + 2.3, label, f"rater {n}", yes, simulated, 1, at(0))
        for n, yes in enumerate(answers)
    ]
    stock.store.append("votes", {"votes": votes})


@pytest.fixture
def clips():
    return [clip(f"v{n}", *{LABELS[n % 3], LABELS[n % 2]}) for n in range(9)]


@pytest.fixture
def stock(workspace, clips):
    stock = Stock(workspace)
    stock.dataset("web", clips, made_by="crawl")
    stock.fetch([each.item_id for each in clips])
    return stock


@pytest.mark.parametrize("level", ["segment", "stretch"])
def test_it_equals_a_plain_recomputation_ties_included(stock, clips, rows, level):
    draw = random.Random(0)
    segments = [
        (each.item_id, round(n * 0.232, 3), label, draw.randrange(8) / 8, place == 0)
        for each in clips
        for n in range(400)
        for place, label in enumerate(draw.sample(LABELS, 2))
    ]
    detect(stock, "m", clips, draw.sample(segments, len(segments)))

    carried = {(each.clip_id, label) for each in clips for label in each.labels}
    ranked = defaultdict(list)
    stored = rows("SELECT -score, clip_id, start_s, end_s, label FROM detections WHERE is_best")
    for _, item, start_s, end_s, label in sorted(stored):
        overlaps = (i == item and s < end_s and e > start_s for i, s, e in ranked[label])
        if len(ranked[label]) < 40 and (level == "segment" or not any(overlaps)):
            ranked[label].append((item, start_s, end_s))
    expected = {
        (label, k): fmean((item, label) in carried for item, *_ in top[:k])
        for label, top in ranked.items()
        for k in range(1, 41)
    }
    expected |= {(None, k): fmean(expected[each, k] for each in LABELS) for k in range(1, 41)}

    found = rows(f"FROM precision_at_k SELECT label, k, precision WHERE level = '{level}' "
                 "AND truth = 'label'")  # fmt: skip
    assert {(label, k): value for label, k, value in found} == pytest.approx(expected)


def test_a_segment_without_a_majority_is_unjudged_and_not_wrong(stock, clips, rows):
    detect(stock, "m", clips, [("v0", 10.0 * n, "bark", 1 - n / 10, True) for n in range(5)])
    answers = [[True, True], [True, False, True], [True, False] * 2, [False, False, True], []]
    for n, given in enumerate(answers):
        vote(stock, "v0", 10.0 * n, "Bark", given)
    vote(stock, "v0", 0.0, "bark", [False] * 3, simulated=True)
    curve = (
        "SELECT precision, unjudged FROM precision_at_k "
        "WHERE level = 'segment' AND label = 'bark' AND truth = '{}' ORDER BY k"
    )
    assert rows(curve.format("human")) == [(None, 1), (1, 1), (1, 2), (0.5, 2), (0.5, 3)]
    assert rows(curve.format("simulated")) == [(0, n) for n in range(5)]
    assert set(rows("SELECT truth, simulated FROM precision_at_k")) == {
        ("label", False),
        ("human", False),
        ("simulated", True),
    }


def test_the_query_cannot_judge_a_label_that_was_not_crawled(stock, clips, rows):
    segments = [("v0", 0.0, "bark", 0.9, True), ("v0", 9.0, "cough", 0.9, True)]
    detect(stock, "m", clips, segments, labels=["bark", "cough"])
    assert rows(
        "SELECT label, precision FROM precision_at_k "
        "WHERE level = 'segment' AND truth = 'label' ORDER BY 1"
    ) == [("bark", 1), ("cough", None), (None, 1)]


def test_models_are_combined_by_their_numbers_of_labels(workspace, stock, clips):
    detect(stock, "three", clips, [("v0", 0.0, "bark", 0.9, True)])
    detect(stock, "one", clips, [("v0", 0.0, "siren", 0.9, True)], labels=["siren"])
    curves = database.rows(workspace, sql.report("query_truth"))
    at_1 = {
        r["run"]: r["precision"] for r in curves if (r["level"], r["truth"]) == ("segment", "label")
    }
    assert at_1 == {"three": 1, "one": 0, None: 3 / 4}


def test_precision_over_all_segments_counts_each_once(workspace, stock, clips):
    given = [("bark", True)] * 3 + [("rain", True), ("siren", False)]
    detect(stock, "m", clips, [("v0", 3.0 * n, g, 0.5, best) for n, (g, best) in enumerate(given)])
    found = database.rows(workspace, sql.report("segment_precision"))
    assert [(row["label"], row["segments"], row["precision"]) for row in found] == [
        (None, 4, 0.75),
        ("bark", 3, 1),
        ("rain", 1, 0),
    ]


def test_audio_that_the_run_was_trained_or_validated_on_is_not_ranked(
    workspace, stock, clips, rows
):
    detect(stock, "m", clips, [(c.item_id, 0.0, "bark", 0.9, True) for c in clips])
    used = [
        RunClip("a", "train", "v0", "other", "other"),
        RunClip("b", "val", "other", "v1", "other"),
        RunClip("c", "train", "other", "other", "v2"),
        RunClip("d", "val", "other", "other", "original"),
    ]
    stock.store.commit("more", {"run_clips": used}, {"run": "m", "run_version": 1})
    prints = [
        FingerprintRow(f"of {each}", each, 0, 9, b"") for each in ("original", "v3", "v4", "v5")
    ]
    copies = [Duplicate("of v3", "of original", 0, 1), Duplicate("of v4", "of v5", 0, 1)]
    stock.store.append("fingerprints", {"fingerprints": prints, "copies": copies})

    unseen = ["v4", "v5", "v6", "v7", "v8"]  # Of which v5 and v7 have no bark.
    asked = queues.load(workspace, queues.ReviewScope())[queues.QUEUES[0]]
    assert [row["clip_id"] for row in asked] == unseen
    at_5 = "FROM precision_at_k SELECT DISTINCT precision WHERE k = 5 AND truth = 'label'"
    assert rows(at_5) == [(3 / 5,)]
    pooled = database.rows(workspace, sql.report("segment_precision"))[0]
    assert (pooled["segments"], pooled["precision"]) == (5, 3 / 5)


def test_both_truths_are_means_over_the_same_labels_and_the_rest_are_named(
    workspace, stock, clips, rows
):
    given = ["bark", "rain", "cough"]  # v0 has only the first, and no clip has the last.
    detect(stock, "m", clips, [("v0", 0.0, label, 0.9, True) for label in given], given)

    def shown():
        with read_reports(workspace) as reports:
            tables = query_truth_study.gather_outputs(reports, "study").tables
        row = tables["precision_at_k"].formatted[0]
        return tables, [row[column] for column in ("Query", "Annotators")]

    vote(stock, "v0", 0.0, "cough", [True] * 3)
    vote(stock, "v0", 0.0, "rain", [False] * 3)
    assert shown()[1] == ["0.000", "0.000"]
    vote(stock, "v0", 0.0, "bark", [True] * 3)
    tables, figures = shown()
    assert figures == ["0.500", "0.500"]
    assert [row["Labels left out"] for row in tables["labels_left_out"].formatted] == ["cough"]
    assert rows("SELECT DISTINCT precision FROM precision_at_k WHERE label IS NULL") == [(0.5,)]


def test_the_query_cannot_judge_a_label_that_every_clip_has(workspace, stock, clips):
    barks = [each for each in clips if "bark" in each.labels]
    detect(stock, "m", barks, [("v0", 0.0, "bark", 0.9, True)], ["bark", "cough"])
    vote(stock, "v0", 0.0, "bark", [False] * 3)
    curves = database.rows(workspace, sql.report("query_truth"))
    assert {(row["truth"], row["precision"]) for row in curves} == {("label", None), ("human", 0)}
    assert database.rows(workspace, sql.report("segment_precision")) == []
