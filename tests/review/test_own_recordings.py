"""`earmark review FILE…`, on the probe of two tones that the tests of `teach` use."""

import io
import re
import shutil
import time
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
from fastapi.testclient import TestClient
from matplotlib.image import imread
from playwright.sync_api import expect
from tone_probe import DOORBELL, SR, heard, make_home, write_scene

from earmark.errors import DiskFullError
from earmark.review.questions import SigningKey
from earmark.review.recordings import height_of
from earmark.review.server import OWNER_ONLY, AccessGuard, create_app
from earmark.review.teaching import TeachingSession
from earmark.review.teaching_pages import teaching_routes

pytest_plugins = ["browser"]
pytestmark = pytest.mark.slow

WHISTLE = "whistle, shrill"
NEW_LABEL = "<img src=x> bell"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, workspace, tmp_path):
    return make_home(tmp_path_factory, workspace, tmp_path)


def full_disk(_):
    raise DiskFullError("The disk is <full>.")


class Client(TestClient):
    def call(self, address, **fields):
        return self.post(address, json=fields).raise_for_status().json()

    def when_idle(self):
        while (progress := self.call("/progress"))["activity"]:
            time.sleep(0.05)
        return progress


@pytest.fixture
def open_files(workspace):
    """Start the site in this process, with no socket. Its training always fails."""
    with ExitStack() as stack:

        def start(*paths, needs_token=False):
            session = TeachingSession(workspace, paths, "tagger", full_disk)
            stack.enter_context(session.working())
            guard = AccessGuard(SigningKey.load(workspace), needs_token, OWNER_ONLY)
            app = create_app(teaching_routes(session), guard)
            return stack.enter_context(Client(app, "http://127.0.0.1:8440"))

        yield start


def test_from_a_recording_through_corrections_to_a_better_detect(
    earmark, server, tab, rows, home, tmp_path
):
    unseen = tmp_path / "unseen.wav"
    for take, path in enumerate([home / "0.wav", home / "1.wav", unseen]):
        write_scene(path, (3000,), (3000, 3500), seed=100 + 7 * take)
    (home / "2.wav").unlink()
    assert heard(earmark, unseen) == [(WHISTLE, 0), (WHISTLE, 1)]  # The second is a false alarm.
    page, (_, link) = tab.page, server(home)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(link)
    expect(page.locator("#recordings option")).to_have_count(2, timeout=60_000)
    page.evaluate("audio.defaultPlaybackRate = 8")
    page.keyboard.press("r")

    def press(key, button):
        expect(page.locator(f"#{button}")).to_have_attribute(
            "aria-disabled", "false", timeout=30_000
        )
        with page.expect_response(re.compile("/marks$")):
            page.keyboard.press(key)
        expect(page.locator("#undo")).to_have_attribute("aria-disabled", "false")

    while page.locator("#label").inner_text() != "That is all":
        second = int(re.match(r"0:(\d+)", page.locator("#detail").inner_text())[1])
        is_right = page.locator("#label").inner_text() == f"{WHISTLE}?" and second < 5
        press(*(("c", "correct") if is_right else ("i", "incorrect")))
    assert len(rows("FROM answers WHERE correct")) == 2

    page.get_by_role("button", name="Train again").click()
    expect(page.locator("#changes")).to_contain_text("tagger@2 is trained", timeout=120_000)
    changed = page.locator("#outcome table").nth(1).locator("tr", has_text=WHISTLE).locator("td")
    expect(changed).to_have_text([WHISTLE, "4", "2", "2", "0"], timeout=60_000)
    assert heard(earmark, unseen) == [(WHISTLE, 0)]
    page.get_by_role("button", name="Close").click()

    # On a phone: a finger marks a missed sound and names it, and Undo takes that back.
    page.set_viewport_size({"width": 320, "height": 568})
    box, touch = page.locator("#spectrogram").bounding_box(), page.context.new_cdp_session(page)
    for kind, shares in [("Start", [0.35]), ("Move", [0.42]), ("Move", [0.5]), ("End", [])]:
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + 40} for share in shares]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.get_by_role("button", name="Name this sound").click()
    page.get_by_label("Label", exact=True).fill(NEW_LABEL)
    page.keyboard.press("Enter")
    expect(page.locator("#marks [aria-current]")).to_have_text(f"✓ {NEW_LABEL}")
    [marked] = rows("SELECT start_s, end_s FROM answers WHERE adds_label AND correct")
    assert marked == pytest.approx((7, 10), abs=0.1)
    for width, height in [(320, 568), (568, 320)]:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        for button in page.locator("#train, #question button:visible").all():
            expect(button).to_be_in_viewport(ratio=1)
    page.locator("#undo").click()
    expect(page.locator("#status")).to_have_text(f"Took back Correct for {NEW_LABEL}.")
    assert rows("FROM answers WHERE adds_label") == []
    assert tab.errors == []
    assert all(url.startswith((link, "blob:", "data:")) for url in tab.requests)


def test_a_changed_label_is_a_no_and_a_yes_that_undo_takes_back_even_after_a_restart(
    open_files, rows, home
):
    client = open_files(home / "0.wav")
    before = client.when_idle()
    first = before["question"]
    for _ in range(2):  # The second is a post that was repeated.
        after = client.call("/answers", **first, correct=False, instead="Low_Hum")
    said = [(WHISTLE, False), ("low hum", True)]
    assert rows("SELECT label, correct FROM stored.answers ORDER BY answer_id") == said
    skipped = client.call("/skip", **after["question"], is_skipped=True)
    assert (skipped["left"], skipped["last"]["answers"]) == (after["left"] - 1, [])

    client = open_files(home / "0.wav")
    assert client.when_idle() == after
    ids = [each["answer_id"] for each in after["last"]["answers"]]
    assert client.call("/take-back", answer_ids=ids) == before

    # A later answer replaces one that it overlaps, though their spans differ.
    client.call("/answers", **first, correct=False)
    client.call("/answers", **first | {"end_s": first["end_s"] + 0.3}, correct=True)
    assert rows("SELECT correct FROM answers") == [(True,)]

    client.call("/train")
    assert client.when_idle()["run"] == "tagger@1"
    assert "answers are kept. The disk is &lt;full&gt;." in client.get("/changes").text
    for wrong in [{"end_s": 21}, {"start_s": -1}, {"end_s": 0}, {"label": "\u200b"}]:
        assert client.post("/answers", json=first | wrong | {"correct": True}).status_code == 400
    assert len(rows("FROM answers")) == 1


def test_any_second_is_drawn_and_played_even_once_the_cache_is_deleted(
    open_files, workspace, home, tmp_path
):
    samples, _ = soundfile.read(write_scene(tmp_path / "scene.wav", (), DOORBELL))
    soundfile.write(home / "quiet.flac", samples / 20, SR)
    (home / "1.wav").write_bytes(b"no audio")
    shutil.copy(home / "0.wav", home / "2.wav")
    client = open_files(home)
    progress = client.when_idle()
    assert [each["name"] for each in progress["recordings"]] == ["0.wav", "quiet.flac"]
    assert [fault.split()[0] for fault in progress["faults"]] == ["1.wav"]

    shutil.rmtree(workspace.cache)
    address = f"/recordings/{progress['recordings'][1]['id']}"
    wav = client.get(f"{address}/audio", params={"start_s": 13, "end_s": 15}).content
    played, rate = soundfile.read(io.BytesIO(wav))
    assert (len(played), np.abs(np.fft.rfft(played)).argmax()) == (2 * rate, 2 * DOORBELL[0])
    assert played.std() == pytest.approx(0.05, rel=0.01)  # It was 0.01.
    tile = client.get(f"{address}/spectrogram", params={"tile": 1}).content
    brightness = imread(io.BytesIO(tile), "jpeg").sum(axis=2, dtype=float)[::-1]
    row = int(height_of(DOORBELL[0]) * len(brightness))
    assert np.flatnonzero(brightness[row] > 600)[[0, -1]] == pytest.approx([300, 500], abs=5)

    shutil.rmtree(workspace.cache)
    (home / "quiet.flac").unlink()
    gone = client.get(f"{address}/audio", params={"start_s": 0, "end_s": 1})
    assert (gone.status_code, "quiet.flac is missing" in gone.text) == (410, True)


def test_beyond_loopback_a_raters_link_does_not_open_your_recordings(open_files, workspace, home):
    client, guard = open_files(home / "0.wav", needs_token=True), SigningKey.load(workspace)
    for role, status in [("rater", 403), ("owner", 200)]:
        assert client.get("/", params={"token": guard.sign("token", role)}).status_code == status
        assert client.post("/progress", json={}).status_code == status


def test_a_mistake_is_explained(earmark, home, tmp_path):
    (tmp_path / "empty").mkdir()
    (home / "0.wav").write_bytes(b"")
    for arguments, said in {
        (home / "none.wav",): "No file or folder",
        (tmp_path / "empty",): "No audio or video files",
        (home / "0.wav",): "0.wav is empty",
        (home, "--run", "taggr"): 'Did you mean "tagger"?',
        (home, "--run", "a", "--run", "b"): "--run once",
        (home, "--votes", 1): "not for your own files",
    }.items():
        assert said in earmark("review", *arguments, "--port", 0, status=2).err
