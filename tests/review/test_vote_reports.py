"""The `agreement` and `crawl_precision` reports, on votes committed straight into a workspace."""

import re
from dataclasses import replace
from itertools import combinations, permutations
from statistics import mean

import pytest
from scipy.stats import binomtest
from stock import Stock, at, clip

from earmark import sql
from earmark.report.page import write_report
from earmark.report.query_truth_study import plot_precision_curves
from earmark.workspace import database
from earmark.workspace.schemas.curation import Vote


def cast(workspace, answers, simulated=False):
    """`answers` has each rater's 1 or 0, by item and label."""
    votes = [
        Vote(item, 0, 1800, label, str(rater), bool(present), simulated, 1, at(0))
        for (item, label), given in answers.items()
        for rater, present in enumerate(given)
    ]
    workspace.create()
    workspace.store.append("votes", {"votes": votes})


def report(workspace, name):
    return database.rows(workspace, sql.report(name))


def crawled(workspace, **sizes):
    clips = [clip(f"{label}{n}", label) for label, size in sizes.items() for n in range(size)]
    stock = Stock(workspace)
    stock.dataset("web", clips, "crawl")
    stock.fetch([each.item_id for each in clips])
    return clips


def test_alpha_is_that_of_krippendorffs_binary_example(workspace):
    # "Computing Krippendorff's Alpha-Reliability" (2011), example A.
    pairs = zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0], strict=True)
    cast(workspace, {(str(n), "dog"): pair for n, pair in enumerate(pairs)})
    [row] = report(workspace, "agreement")
    assert (row["alpha"], row["agreement"]) == pytest.approx((0.095, 0.6), abs=5e-4)


def test_agreement_allows_any_number_of_raters_and_keeps_simulated_ones_apart(workspace):
    given = [[1, 1, 1], [1, 0], [0, 0, 0, 1, 0], [0, 0], [1, 1, 0, 1], [1]]
    cast(workspace, {(str(n), "dog"): each for n, each in enumerate(given)})
    cast(workspace, {("0", "dog"): [0, 0, 0]}, simulated=True)
    people, simulated = report(workspace, "agreement")

    paired = given[:-1]
    pooled = [vote for each in paired for vote in each]
    split = sum(a != b for a, b in permutations(pooled, 2)) / (len(pooled) - 1)
    seen = sum((a != b) / (len(each) - 1) for each in paired for a, b in permutations(each, 2))
    assert people["alpha"] == pytest.approx(1 - seen / split)
    pairs = [a == b for each in paired for a, b in combinations(each, 2)]
    assert people["agreement"] == pytest.approx(mean(pairs))
    assert [people[key] for key in ("raters", "questions", "votes", "unanimous")] == [5, 5, 16, 0.4]
    assert (simulated["agreement"], simulated["alpha"], simulated["simulated"]) == (1, None, True)


@pytest.mark.slow
def test_each_labels_interval_is_scipys_and_unjudged_clips_are_not_wrong(workspace):
    crawled(workspace, dog=12, rain=5, bell=3, yeti=2)
    answers = {(f"dog{n}", "Dog"): [1, n < 7, 0] for n in range(9)}
    answers |= {("dog9", "dog"): [0, 0], ("dog10", "dog"): [0, 0, 1, 1]}
    answers |= {(f"rain{n}", "rain"): [1, 1, 1] for n in range(5)}
    answers |= {(f"bell{n}", "bell"): [0, 0, 0] for n in range(3)}
    cast(workspace, answers)
    cast(workspace, {("dog9", "dog"): [1, 1, 1]}, simulated=True)

    found = {(row["truth"], row["label"]): row for row in report(workspace, "crawl_precision")}
    for key, (correct, judged, unjudged) in {
        ("human", "dog"): (7, 9, 3),
        ("human", "rain"): (5, 5, 0),
        ("human", "bell"): (0, 3, 0),
        ("simulated", "dog"): (1, 1, 11),
    }.items():
        row, interval = found[key], binomtest(correct, judged).proportion_ci(method="wilson")
        assert (row["precision"], row["low"], row["high"]) == pytest.approx(
            (correct / judged, *interval)
        )
        assert (row["judged"], row["unjudged"]) == (judged, unjudged)
        assert row["simulated"] == (key[0] == "simulated")
    yeti = found["human", "yeti"]
    assert [yeti[key] for key in ("precision", "low", "high", "unjudged")] == [None, None, None, 2]

    section = write_report(workspace).read_text().partition('id="listeners"')[2]
    for text in ("0.45–0.94", "by annotators", "by simulated annotators", "earmark sql agreement"):
        assert text in section.partition("</section>")[0]


def test_a_corrupted_copy_is_not_measured_by_the_votes_on_its_original(workspace):
    clips = crawled(workspace, dog=2)
    moved = [clips[0], replace(clips[1], labels=("rain",))]
    Stock(workspace).dataset("noisy", moved, "corrupt", parent="web")
    cast(workspace, {(each.item_id, "dog"): [1, 1, 1] for each in clips})
    assert {row["dataset"] for row in report(workspace, "crawl_precision")} == {"web"}
    cast(workspace, {("dog1", "rain"): [0, 0, 0]})
    assert {row["dataset"] for row in report(workspace, "crawl_precision")} == {"web", "noisy"}


@pytest.mark.slow
def test_results_give_precision_at_k_with_the_votes_that_it_rests_on(crawl, site, workspace):
    crawl(items=1, segments=3, detected=["dog"])
    review = site(votes=2)
    first, second, third = (row["question"] for row in review.state.rows["top"])
    for rater in "ab":
        review.answer(rater, first, "correct")
        review.answer(rater, second, "incorrect")
    review.answer("a", third)  # Which settles nothing.

    page = review.client.get("/results").text
    cells = re.findall(r"<t[hd] [^>]*>([^<]*)", page.partition("</table>")[0])
    row = dict(zip(cells[: len(cells) // 2], cells[len(cells) // 2 :], strict=True))
    shown = [row[name] for name in ("K", "Annotators", "Judged", "Unjudged", "Votes")]
    assert shown == ["3", "0.500", "2", "1", "4"]
    assert "rests on 4 votes, on 2 of 3 segments" in page

    curves = [r for r in report(workspace, "query_truth") if r["run"] and r["level"] == "segment"]
    _, solid, dotted = plot_precision_curves(curves).lines
    assert (list(solid.get_xdata()), solid.get_linestyle()) == ([1, 2], "-")
    assert (list(dotted.get_xdata()), dotted.get_linestyle()) == ([1, 2, 3], ":")


@pytest.mark.slow
def test_people_who_hear_simulated_audio_are_not_called_simulated(workspace):
    stock = Stock(workspace, "sandbox")
    stock.dataset("web", [clip("dog0", "dog")], "crawl")
    stock.fetch(["dog0"])
    cast(workspace, {("dog0", "dog"): [1, 1, 1]})
    text = re.sub("<[^>]*>", "", write_report(workspace).read_text())
    assert "Label precision of web simulated audio, by annotators\n" in text
