import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from kit import files_in
from stock import Stock, clip

from earmark.review.queues import ReviewScope

pytestmark = pytest.mark.slow


def test_five_raters_lose_no_acknowledged_vote_when_the_server_is_killed(crawl, server, site, rows):
    crawl(segments=20)
    process, link = server("--sample", "5")
    acknowledged, enough = [], threading.Event()

    def rate(rater):
        session = {"rater": rater, "queue": "top"}
        with httpx.Client(base_url=link, timeout=120, trust_env=False) as client:
            assignment = client.post("/assign", json=session).json()
            with suppress(httpx.TransportError):
                while assignment["questions"]:
                    question = assignment["questions"][0]["id"]
                    answer = "correct" if question < "8" else "incorrect"
                    post = session | {"question": question, "answer": answer}
                    assignment = client.post("/answer", json=post).raise_for_status().json()
                    acknowledged.append((rater, question, answer == "correct"))
                    if len(acknowledged) >= 70:  # By then the ledger has been merged twice.
                        enough.set()

    with ThreadPoolExecutor(5) as pool:
        raters = [pool.submit(rate, rater) for rater in "abcde"]
        for each in raters:
            each.add_done_callback(lambda _: enough.set())
        enough.wait()
        process.send_signal(signal.SIGKILL)
    assert [each.result() for each in raters] == [None] * 5

    questions = site().state.assigner.questions
    expected = {
        (rater, questions[each].item_id, questions[each].start_s, present)
        for rater, each, present in acknowledged
    }
    stored = rows("SELECT rater, item_id, start_s, present FROM stored.votes")
    assert expected <= set(stored)
    assert 70 <= len(acknowledged) == len(expected) <= len(stored) <= len(expected) + 5
    said = process.stderr.read()
    assert "Short segments: 0 of 80 settled" in said
    assert "--votes 3" in said
    assert "--sample 5" in said


def test_a_rule_stays_in_force_until_it_is_changed(crawl, site, rows):
    crawl()
    site(votes=1)
    assert site(sample=1).assign("a", "sample")["left"] == 2
    assert site().state.rule.votes == 1
    assert rows("FROM stored.review_rules") == [(1, 1)]


def test_an_imported_dataset_is_sampled_only_when_it_is_named(crawl, site, workspace):
    Stock(workspace).dataset("mine", crawl()[:1])
    assert {row["dataset"] for row in site().state.rows["sample"]} == {"secret-web"}
    named = site(scope=ReviewScope(datasets=["mine"]))
    assert (list(named.state.queues), named.assign("a", "sample")["left"]) == (["sample"], 1)
    assert "Nothing to browse" in named.client.get("/browse").text


def test_with_nothing_to_review_it_says_what_to_run_first(earmark, workspace):
    assert "earmark detect" in earmark("review", "--votes", 1, "--port", 0, status=2).err
    assert not workspace.root.exists()


def test_a_mistake_is_explained_and_changes_nothing(crawl, earmark, workspace):
    crawl()
    stock = Stock(workspace)
    stock.dataset("listed", [clip("far", "dog")])
    for version in (1, 2):
        stock.run("idle", "listed", version)
    with workspace.lock("review"):
        assert "already serving" in earmark("review", "--port", 0, status=1).err
    before = files_in(workspace.root)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, said in {
            ("--run", "secret-ru"): 'Did you mean "secret-run"?',
            ("--run", "idle"): "earmark detect",
            ("--run", "idle@1"): "idle@2",
            ("--dataset", "listed"): "earmark fetch",
            ("--sample", 0): "--sample",
            ("--port", taken.getsockname()[1]): "--port",
        }.items():
            assert said in earmark("review", "--votes", 1, "--port", 0, *options, status=2).err
    assert files_in(workspace.root) == before


def test_the_site_loads_neither_prefect_nor_torch():
    code = "import sys, earmark.cli, earmark.review.server"
    code += "; sys.exit(bool({'torch', 'prefect'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
