"""Other people's scores as runs, and `compare` on them. None of it starts Prefect."""

import csv
import json

import numpy as np
import pytest
from kit import files_in
from sklearn.metrics import average_precision_score, roc_auc_score
from stock import NIGHT, Stock, at, clip

from earmark.datasets import catalog
from earmark.report.page import write_report
from earmark.runs.comparison_plan import subsample_versions
from earmark.workspace.schemas.curation import Vote
from earmark.workspace.schemas.datasets import FetchAttempt
from earmark.workspace.versions import Version

LABELS = ("dog", "<b>rain")
N = 40
TARGETS = np.eye(2, dtype=bool)[np.arange(N) % 2]
NOISE = np.random.default_rng(0).normal(size=(N, 2))


@pytest.fixture
def web(workspace):
    clips = [clip(f"c{n:02}", LABELS[n % 2], split="test") for n in range(N)]
    clips += [clip("taught", "dog"), clip("unfetched", "dog", split="test")]
    catalog.save(workspace, catalog.DatasetSpec("web", {"made_by": "crawl"}), clips)
    ended = (NIGHT[0], at(0), "ok", None, False, "", "manifest.json", 1)
    fetches = [FetchAttempt(c.item_id, "youtube", 1, *ended, c.item_id, 1800) for c in clips[:-1]]
    workspace.store.append("fetches", {"fetches": fetches})
    return clips


def logits(skill):
    return (skill * TARGETS + NOISE).round(1)


def lines_of(scores):
    return [f"c{n:02},{LABELS[c].upper()},{score}" for (n, c), score in np.ndenumerate(scores)]


@pytest.fixture
def give(earmark, tmp_path, web):
    def run(name, lines, *options, dataset="web", status=0):
        (path := tmp_path / "scores.csv").write_text("\n".join(["clip_id,label,score", *lines]))
        return earmark("evaluate", name, dataset, "--scores", path, *options, status=status)

    return run


@pytest.mark.slow
def test_a_file_of_logits_becomes_a_run_like_the_others(give, earmark, workspace, rows):
    said = give("ast", [*lines_of(logits(1)), "taught,dog,0", "c00,speech,1"])
    assert "2 scores are for other clips or labels" in said.err
    assert "ast@1 on 40 test clips of web@1, as agreement with the query" in said.out
    assert "mean little" not in said.out
    [(found,)] = rows("SELECT value FROM metrics WHERE metric = 'map'")
    assert found == pytest.approx(average_precision_score(TARGETS, logits(1)))
    assert rows("SELECT run, model, dataset FROM runs") == [("ast", "external", None)]
    assert rows("SELECT min(score) FROM scores") == [(logits(1).min(),)]

    before = files_in(workspace.root)
    assert give("ast", lines_of(logits(1))[::-1] * 2).out == said.out
    assert earmark("evaluate", "ast", "web").out == said.out
    assert files_in(workspace.root) == before

    status = {row["name"]: row for row in json.loads(earmark("status", "--format", "json").out)}
    assert (status["ast"]["state"], "weights" in status) == ("ready", False)
    assert "only scores from a file" in earmark("detect", "ast", "web", status=2).err
    earmark("remove", "ast", "--yes")
    assert rows("FROM runs") + rows("FROM stored.scores") == []


@pytest.mark.slow
def test_only_scores_that_disagree_make_a_new_version(give, earmark, workspace, web, rows):
    Stock(workspace).dataset("other", web)
    give("ast", lines_of(logits(1)))
    give("ast", lines_of(logits(1)), dataset="other")
    give("ast", lines_of(logits(2)))
    tested = rows("SELECT run_version, dataset FROM evaluations ORDER BY ALL")
    assert tested == [(1, "other"), (1, "web"), (2, "web")]


def test_a_bad_file_is_refused_with_its_cause_and_nothing_is_stored(give, workspace):
    Stock(workspace).run("trained", "web")
    good, before = lines_of(logits(1)), files_in(workspace.root)
    for lines, cause in [
        (good[2:], 'no rows for 1 of the 40 test clips, such as "c00"'),
        (good[1::2], 'no rows for the label "dog"'),
        (good[:-1], 'lacks 1 of 80 scores, such as that of "c39" for "<b>rain"'),
        ([*good, "c00,dog,99"], 'line 82: "c00" already has the score'),
        (["c99,dog,1", *good], 'line 2: web@1 has no clip "c99"'),
        *((["c00,dog," + bad, *good[1:]], "line 2: score") for bad in ("nan", "-inf", "1e999", "")),
    ]:
        [line] = give("ast", lines, status=2).err.splitlines()
        assert "scores.csv" in line
        assert cause in line
    assert "is a trained run" in give("trained", good, status=2).err
    assert files_in(workspace.root) == before
    assert "trained@2" in give("trained", good, "--replace").out


@pytest.mark.slow
def test_runs_are_compared_with_the_first_and_versions_with_the_one_before(
    give, earmark, workspace, rows
):
    for skill in (0, 3, 3.01):
        give("m", lines_of(logits(skill) + skill))
    named = json.loads(earmark("compare", "m@2", "m@1", "m", "--on", "web", "--format", "json").out)
    assert [(row["baseline"], row["verdict"]) for row in named] == [
        (None, None),
        ("m@2", "worse"),
        ("m@2", "cannot tell yet"),
    ]
    maps = [average_precision_score(TARGETS, logits(skill)) for skill in (3, 0)]
    assert [row["map"] for row in named[:2]] == pytest.approx(maps)
    assert named[1]["change_low"] < maps[1] - maps[0] < named[1]["change_high"] < 0

    said = earmark("compare", "m", "--on", "web").out
    assert "m@3 is better than m@1" in said
    assert "with no usable audio: 1" in said
    before = files_in(workspace.root)
    series = csv.DictReader(
        earmark("compare", "m", "--on", "web", "--format", "csv").out.split("\n")
    )
    assert [row["baseline"] for row in series] == ["", "m@1", "m@2"]
    assert files_in(workspace.root) == before

    section = write_report(workspace).read_text().partition('id="trend"')[2].partition("</section")
    assert "external" in section[2]
    assert "m@3 is better than m@1" in section[0]
    assert "Agreement with the query" in section[0]
    assert "named twice" in earmark("compare", "m", "m@3", "--on", "web", status=2).err
    earmark("remove", "m@2", "--yes")
    assert rows("FROM stored.standings") == []


def test_scores_for_an_older_test_set_are_not_compared_on_new_clips(give, earmark, workspace, web):
    give("m", lines_of(logits(1)))
    Stock(workspace).fetch(["unfetched"])
    assert "no scores for 1 of the 41" in earmark("compare", "m", "--on", "web", status=2).err


@pytest.mark.slow
def test_votes_give_a_human_truth_with_nothing_scored_again(give, earmark, workspace, rows):
    give("m", lines_of(logits(1)))
    earmark("compare", "m", "--on", "web")  # Which the votes must outdate.
    verified = TARGETS.copy()
    verified[:6], verified[6] = False, True  # Six wrong hits, and a clip with both sounds.

    def cast(numbers, simulated=False):
        asked = [(n, c) for n in numbers for c in (0, 1) if TARGETS[n, c] or verified[n, c]]
        votes = [
            Vote(
                f"c{n:02}",
                0,
                1800,
                LABELS[c].title(),
                rater,
                bool(verified[n, c]),
                simulated,
                1,
                at(0),
            )
            for n, c in asked
            for rater in "abc"
        ]
        workspace.store.append("votes", {"votes": votes})

    cast(range(N), simulated=True)
    assert rows("SELECT DISTINCT truth FROM metrics") == [("label",)]
    cast(range(30))
    truth, scores = verified[:30], logits(1)[:30]
    expected = {}
    for name, measure in (("ap", average_precision_score), ("auc", roc_auc_score)):
        expected[f"m{name}", None] = measure(truth, scores)
        expected |= {(name, LABELS[c]): measure(truth[:, c], scores[:, c]) for c in (0, 1)}
    found = rows("SELECT metric, label, value, n_clips FROM metrics WHERE truth = 'human'")
    assert {(m, label): value for m, label, value, _ in found} == pytest.approx(expected)
    assert {row[3] for row in found} == {30}

    best = np.argsort(-logits(1)[:, 0], kind="stable")[:20]
    at_20 = (
        "SELECT precision FROM precision_at_k WHERE truth = 'human' AND label = 'dog' AND k = 20"
    )
    assert rows(at_20) == [(pytest.approx(verified[best[best < 30], 0].mean()),)]
    by_ear = f"{expected['map', None]:.3f}"
    assert (
        f"By annotators, on the 30 they judged: mAP {by_ear}" in earmark("evaluate", "m", "web").out
    )
    human, query = earmark("compare", "m", "--on", "web").out.split("As agreement with the query")
    assert "By annotators, on 30 test clips" in human
    assert by_ear in human
    assert "on 40 test clips" in query
    page = write_report(workspace).read_text()
    assert page.count("Judged by annotators") == 3
    assert "<b>rain" not in page


def test_a_year_of_nights_is_subsampled_to_a_few_that_stay_the_same():
    runs = [Version("run", "m", number) for number in range(1, 366)]
    last_night = set()
    for night in range(1, 366):
        tonight = set(subsample_versions(runs[:night]))
        assert len(tonight) <= 14
        assert {runs[0], *runs[:night][-7:]} <= tonight
        assert tonight - last_night == {runs[night - 1]}
        last_night = tonight
