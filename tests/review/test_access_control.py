import json
import re

import pytest
from kit import files_in

from earmark.review import server
from earmark.review.pages import source_link


@pytest.fixture
def review(crawl, site):
    crawl()
    return site()


def vote(review):
    question = review.state.rows["top"][0]["question"]
    return {"rater": "a", "queue": "top", "question": question, "answer": "correct"}


def test_nothing_that_reaches_a_rater_tells_more_than_the_label(review):
    review.answer_all("secret-rater", at_most=3)
    responses = [review.client.get("/"), review.client.get("/static/listen.js")]
    for queue in ("top", "sample"):
        session = {"rater": "b", "queue": queue}
        assigned = review.client.post("/assign", json=session)
        [first, _] = assigned.json()["questions"]
        assert first.keys() == {"id", "label", "seconds"}
        responses += [
            assigned,
            review.client.get(f"/listen/{queue}?rater=b"),
            review.client.get(f"/audio/{first['id']}"),
            review.client.post(
                "/answer", json=session | {"question": first["id"], "answer": "skip"}
            ),
        ]
    for response in responses:
        sent = str(response.raise_for_status().headers.raw).encode() + response.content
        assert not re.search(rb"secret|example\.org|0\.987|dog sound|rain sound", sent)
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_what_a_rater_is_sent_does_not_depend_on_how_others_voted(crawl, site):
    crawl(["dog"], items=1, segments=1)
    review = site()
    [question] = review.answer_all("a")
    before = review.assign("b")
    review.answer("a", question, "incorrect")
    assert review.assign("b") == before


@pytest.mark.slow
def test_beyond_loopback_each_link_opens_only_its_own_pages(crawl, site):
    crawl()
    review = site(needs_token=True)
    client, links = review.client, server.links("127.0.0.1", 8440, review.guard)
    post = vote(review)
    addresses = ["/", "/listen/top?rater=a", f"/audio/{post['question']}", "/results", "/browse"]

    def statuses():
        asked = [client.post("/answer", json=post), *map(client.get, addresses)]
        return [response.status_code for response in asked]

    for wrong in (links["rater"][:-1], f"{links['rater']}é", "/?token="):
        assert client.get(wrong).status_code == 403
    assert statuses() == [403] * 6

    entered = client.get(links["rater"], follow_redirects=False)
    assert (entered.status_code, entered.headers["Location"]) == (303, "/")
    assert {"httponly", "samesite=lax"} <= set(entered.headers["Set-Cookie"].lower().split("; "))
    assert statuses() == [200, 200, 200, 200, 403, 403]
    assert "/results" not in client.get("/").text + client.get(addresses[1]).text

    assert client.get(links["owner"]).url == "http://127.0.0.1:8440/results"
    client.get(links["rater"])
    assert statuses() == [200] * 6


@pytest.mark.slow
def test_links_last_until_the_key_is_deleted(crawl, site, workspace):
    crawl()
    token, key = site().guard.token("rater"), workspace.root / "review.key"
    assert site().guard.token("rater") == token
    assert key.stat().st_mode & 0o077 == 0
    key.unlink()
    assert site().guard.token("rater") != token


def test_only_loopback_goes_without_a_token():
    addresses = ["127.0.0.1", "::1", "0.0.0.0", "::", "192.0.2.7"]
    assert list(map(server.is_private, addresses)) == [True, True, False, False, False]


def test_on_loopback_the_site_answers_to_no_other_name(review):
    expected = {"localhost:9": 200, "[::1]:9": 200, "example.org": 403, "127.0.0.1.test": 403}
    expected |= {"[": 403, "": 403}
    assert {
        host: review.client.get("/", headers={"Host": host}).status_code for host in expected
    } == expected


def test_a_post_that_is_foreign_large_or_malformed_changes_nothing(review, workspace):
    post, before = vote(review), files_in(workspace.root)
    body = json.dumps(post)
    cases = [
        (403, body, {"Origin": "https://example.org"}),
        (403, body, {"Origin": "http://127.0.0.1:9"}),
        (403, body, {"Origin": "null"}),
        (403, body, {"Sec-Fetch-Site": "same-site"}),
        (403, body, {"Content-Type": "text/plain"}),
        (413, body + " " * 5000, {}),
        (413, iter([body.encode()]), {}),
        (400, body[:-1], {}),
        (400, json.dumps(post | {"answer": "maybe"}), {}),
        *(
            (400, json.dumps(post | {"rater": name}), {})
            for name in (" ", "a" * 41, "a\x1b[2J", "\ud800", None)
        ),
        (404, json.dumps(post | {"queue": "../views/votes"}), {}),
        (410, json.dumps(post | {"question": "secret-item-0-0"}), {}),
    ]
    for status, content, headers in cases:
        headers = {"Content-Type": "application/json"} | headers
        response = review.client.post("/answer", content=content, headers=headers)
        assert response.status_code == status, (content, headers)
    assert files_in(workspace.root) == before


def test_only_questions_audio_is_served(review):
    addresses = ["/audio/secret-item-0-0", "/audio/..%2Freview.key", "/static/..%2Fquestions.py"]
    for address in [*addresses, "/recordings/secret-item-0-0.wav", "/docs", "/openapi.json"]:
        assert review.client.get(address).status_code in (404, 410), address


def test_the_browse_page_shows_no_password(crawl, site):
    crawl(url="https://me:hunter2@example.org/a.mp3")
    started = site()
    for row in started.state.rows["top"]:
        row.update(title=None, clip_id=row["url"])
    shown = started.client.get("/browse").text
    assert ("example.org/a.mp3" in shown, "hunter2" in shown) == (True, False)


@pytest.mark.parametrize(
    ("source", "url", "link"),
    [
        ("youtube", "https://www.youtube.com/watch?v=x", "https://www.youtube.com/watch?v=x&t=65s"),
        ("soundcloud", "https://soundcloud.com/a/b", "https://soundcloud.com/a/b#t=1:05"),
        ("example.org", "http://example.org/a.mp3", "http://example.org/a.mp3"),
        ("youtube", "javascript:alert(1)//https://", None),
        ("example.org", "file:///a.mp3", None),
        ("example.org", "http://[", None),
        ("example.org", "http://me:hunter2@example.org/a.mp3", None),
        ("local", None, None),
    ],
)
def test_a_source_link_is_a_web_page_at_the_segments_start(source, url, link):
    assert source_link(source, url, 65.7) == link
