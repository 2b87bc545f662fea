"""A small crawl of real tone files, with detections, and the site that reviews it."""

import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass, replace

import pytest
from fastapi.testclient import TestClient
from kit import write_tone
from stock import NIGHT, Stock, at, clip

from earmark.review.pages import voting_routes
from earmark.review.queues import ReviewScope
from earmark.review.server import AccessGuard, create_app
from earmark.review.state import ReviewState
from earmark.workspace.schemas.datasets import FetchAttempt
from earmark.workspace.schemas.runs import Detection, DetectionShard, ScoredClip


@pytest.fixture
def crawl(workspace):
    """Every name that a rater must not see holds the word `secret`."""

    def populate(labels=("dog", "rain"), items=2, segments=2, seconds=3.0, url=None, detected=None):
        stock, clips, fetches, detections = Stock(workspace), [], [], []
        for number, label in enumerate(labels):
            names = [f"secret-item-{number}-{each}" for each in range(items)]
            stock.search("secret-web", label, names)
            for take, item in enumerate(names):
                path = f"recordings/{item}.wav"
                write_tone(workspace.root / path, 220 * (number + 1), seconds, seed=take)
                listed = clip(item, label)
                clips.append(replace(listed, url=url or listed.url))
                ended = (NIGHT[0], at(0), "ok", None, False)
                fetches.append(FetchAttempt(item, "youtube", 1, *ended, "", path, 1, item, seconds))
                # Times that no short decimal holds, as real segments' are.
                spans = [(n / 43, n / 43 + 0.7) for n in range(1, segments + 1)]
                detections += [
                    Detection(item, *span * 2, label, 0.987 - n / 100, 0.5, True)
                    for n, span in enumerate(spans)
                    if label in (detected or labels)
                ]
        stock.dataset("secret-web", clips, "crawl")
        stock.store.append("fetches", {"fetches": fetches})
        stock.run("secret-run", "secret-web")
        scanned = {
            "scan_shards": [DetectionShard("key", tuple(labels), 0.1, at(0))],
            "scans": [ScoredClip(each.clip_id, each.item_id, 0, seconds) for each in clips],
            "detections": detections,
        }
        owner = {"run": "secret-run", "run_version": 1, "dataset": "secret-web", "shard": "0"}
        stock.store.commit("detection/secret-run@1/secret-web#0", scanned, owner, key="key")
        return clips

    return populate


@dataclass
class ReviewClient:
    state: ReviewState
    guard: AccessGuard
    client: TestClient

    def assign(self, rater, queue="top"):
        return self._post("/assign", rater=rater, queue=queue)

    def answer(self, rater, question, answer="correct", queue="top"):
        return self._post("/answer", rater=rater, queue=queue, question=question, answer=answer)

    def answer_all(self, rater, answer="correct", queue="top", at_most=1000):
        """Answer until nothing is left, and return the ids that were asked."""
        asked, assignment = [], self.assign(rater, queue)
        while assignment["questions"] and len(asked) < at_most:
            asked.append(assignment["questions"][0]["id"])
            assignment = self.answer(rater, asked[-1], answer, queue)
        return asked

    def _post(self, address, **fields):
        return self.client.post(address, json=fields).raise_for_status().json()


@pytest.fixture
def site(workspace):
    """Start the site in this process, with no socket."""
    with ExitStack() as stack:

        def start(needs_token=False, scope=None, **rule):
            state = ReviewState.start(workspace, scope or ReviewScope(), **rule)
            guard = AccessGuard(state.secret, needs_token)
            client = TestClient(create_app(voting_routes(state), guard), "http://127.0.0.1:8440")
            return ReviewClient(state, guard, stack.enter_context(client))

        yield start


@pytest.fixture
def server(workspace):
    """Start the real command on loopback. Returns its process and its link."""
    with ExitStack() as stack:

        def start(*options, port=0):
            command = [sys.executable, "-c", "from earmark.cli import main; main()", "review"]
            command += ["-w", workspace.root, "--port", str(port), *options]
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            link = process.stdout.readline().strip()
            assert link, process.stderr.read()
            return process, link

        yield start
