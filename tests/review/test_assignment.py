import errno
import re
from collections import Counter

import pytest

from earmark.review.queues import ReviewScope
from earmark.workspace import database, filesystem


def ids(assignment):
    return [question["id"] for question in assignment["questions"]]


@pytest.mark.slow
def test_each_question_gets_three_different_raters_and_no_more(crawl, site, rows):
    crawl()
    review = site()
    asked = [review.answer_all(rater) for rater in "abcd"]
    assert [len(set(each)) for each in asked] == [len(each) for each in asked] == [8, 8, 8, 0]
    assert rows("SELECT DISTINCT votes, present, truth FROM verdicts") == [(3, True, "human")]
    spans = "SELECT item_id, start_s, end_s, label FROM {} ORDER BY ALL"
    assert rows(spans.format("verdicts")) == rows(
        spans.format("top_segments WHERE level = 'segment'")
    )


def test_a_tie_gets_another_rater(crawl, site, rows):
    crawl(["dog"], items=1, segments=1)
    review = site(votes=4)
    answers = ["correct", "correct", "incorrect", "incorrect", "incorrect", "correct"]
    asked = [len(review.answer_all(str(rater), answer)) for rater, answer in enumerate(answers)]
    assert asked == [1, 1, 1, 1, 1, 0]
    assert rows("SELECT votes, yes, present FROM verdicts") == [(5, 2, False)]


@pytest.mark.slow
def test_concurrent_raters_get_different_questions_in_random_order(crawl, site):
    crawl(segments=20)
    review = site()
    held = [each for rater in "abcde" for each in ids(review.assign(rater))]
    assert len(set(held)) == 10
    assert ids(site().assign("a")) + ids(site().assign("a")) != held[:2] * 2


def test_a_rater_who_left_does_not_keep_questions_from_others(crawl, site):
    crawl()
    review = site(votes=1)
    review.assign("gone")
    assert len(review.answer_all("stays")) == 8


@pytest.mark.slow
def test_a_half_finished_sample_is_the_start_of_each_labels_random_order(crawl, site, rows):
    crawl(items=8, seconds=0.1)
    site(votes=1, sample=6).answer_all("a", queue="sample", at_most=6)
    judged = "SELECT label, rank FROM sampled_clips JOIN votes USING (item_id, label) ORDER BY ALL"
    assert rows(judged) == [(label, rank) for label in ("dog", "rain") for rank in (1, 2, 3)]


@pytest.mark.slow
def test_names_that_differ_in_case_or_spacing_are_one_rater_even_after_a_restart(crawl, site, rows):
    crawl()
    site().answer_all("  Rater  É ", at_most=3)
    assert len(site().answer_all("ratere\N{COMBINING ACUTE ACCENT}")) == 5
    assert rows("SELECT rater, count(*) FROM votes GROUP BY ALL") == [("Rater É", 8)]


def test_a_name_may_hold_joiners_and_is_the_same_rater_without_them(crawl, site):
    crawl()
    review = site()
    persian, family = "علی\u200cمحمد", "\U0001f469\u200d\U0001f467"
    for name in (persian, family, "\u200fAnn\u200d", "\U0001fae8"):
        review.answer_all(name, at_most=1)
        assert review.assign(re.sub("[\u200c-\u200f]", "", name))["answered"] == 1
    assert persian in review.client.get("/listen/top", params={"rater": persian}).text
    assert review.client.get("/listen/top", params={"rater": "\u200d"}).status_code == 400


def test_the_site_remembers_a_raters_name(crawl, site):
    crawl()
    client = site().client
    assert client.get("/listen/top").url.path == "/"
    page = client.get("/listen/top", params={"rater": 'Zoë; "Z" 100%'})
    assert 'href="/results">Results' in page.text
    assert "Max-Age=31536000" in page.headers["Set-Cookie"]
    assert 'value="Zoë; &#34;Z&#34; 100%"' in client.get("/").text
    assert 'data-rater="Zoë;' in client.get("/listen/sample").text


@pytest.mark.slow
def test_a_repeated_post_is_stored_once_and_an_undo_brings_the_question_back(crawl, site, rows):
    crawl()
    review = site(votes=1)
    first, second = ids(review.assign("a"))
    assert review.answer("a", first) == review.answer("a", first)
    undone = [review.answer("a", first, "undo") for _ in range(2)][-1]
    assert (ids(undone), undone["answered"], undone["left"]) == ([first, second], 0, 8)
    assert rows("FROM votes") == []
    site().answer("a", first, "incorrect")
    stored = "SELECT present, simulated FROM stored.votes ORDER BY turn"
    assert rows(stored) == [(True, False), (None, False), (False, False)]


def test_a_skip_is_no_vote_and_leaves_the_question_to_others(crawl, site, rows):
    crawl()
    review = site(votes=1)
    skipped = review.answer_all("a", "skip")
    assert (len(skipped), review.assign("a")["skipped"], rows("FROM stored.votes")) == (8, 8, [])
    assert ids(review.answer("a", skipped[-1], "undo")) == skipped[-1:]
    assert Counter(review.answer_all("b")) == Counter(skipped)


def test_a_vote_that_cannot_be_synced_is_refused_and_can_be_cast_again(
    crawl, site, rows, monkeypatch
):
    def full(path):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    crawl()
    review = site()
    assignment = review.assign("a")
    post = {"rater": "a", "queue": "top", "question": ids(assignment)[0], "answer": "correct"}
    with monkeypatch.context() as patch:
        patch.setattr(filesystem, "fsync", full)
        assert review.client.post("/answer", json=post).status_code == 503
    assert (review.assign("a"), rows("FROM votes")) == (assignment, [])
    assert review.client.post("/answer", json=post).json()["answered"] == 1
    assert len(rows("FROM votes")) == 1


def test_assigning_and_voting_run_no_query(crawl, site, monkeypatch):
    crawl()
    review = site()
    monkeypatch.delattr(database, "connect")
    assert len(review.answer_all("a")) == 8


def test_the_ranking_by_stretch_asks_about_overlapping_segments_once(crawl, site):
    crawl(segments=5)
    assert site(scope=ReviewScope(ranking="stretch")).assign("a")["left"] == 4


@pytest.mark.slow
def test_gc_and_remove_keep_every_vote_and_the_rule(crawl, site, earmark, rows, workspace):
    crawl(segments=9)  # Enough votes for the ledger's parts to be merged.
    site(votes=1).answer_all("a")
    before = rows("FROM votes ORDER BY ALL")
    store = workspace.store
    for part_id in ("dataset/secret-web@1", "run/secret-run@1"):  # `remove` looks for their keys.
        part = store.manifest_parts()[part_id]
        store.commit(part_id, {name: store.read(part, name) for name in part.files}, key="key")
    earmark("remove", "secret-web", "--yes")
    earmark("gc", "--downloads")
    assert (len(before), rows("FROM runs")) == (36, [])
    assert rows("FROM votes ORDER BY ALL") == before
    assert rows("FROM review_rules") == [(1, 30)]
