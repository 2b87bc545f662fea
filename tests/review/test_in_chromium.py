from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from stock import Stock

pytestmark = pytest.mark.slow

pytest_plugins = ["browser"]
expect.set_options(timeout=120_000)

LABEL = "<img src=x> & $\\frac{a$ 犬" + "W" * 60
NAME = '"><b>me</b> & ?x=#'


def press(page, key, then):
    """Answer by keyboard, as soon as enough of the audio has played."""
    button = page.locator("#incorrect" if key == "i" else "#correct")
    expect(button).to_have_attribute("aria-disabled", "false")
    page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text(then)


def open_and_play(page, address):
    """Chromium does not autoplay on a page that was opened by its address."""
    page.goto(address)
    page.wait_for_function("() => audio.readyState > 1 && (audio.play(), true)")


def test_a_lone_rater_votes_by_keyboard_through_a_restart_and_sees_the_result(
    crawl, server, tab, rows
):
    crawl(["dog", "rain"], items=1, segments=2, detected=["dog"])
    page, (process, link) = tab.page, server("--votes", "1")
    page.goto(link)
    page.get_by_label("Your name").press_sequentially("me")
    page.keyboard.press("Enter")
    expect(page.locator("#time")).to_have_text("0.7 / 0.7 s")
    assert page.evaluate("audio.played.end(0)") > 0.65  # Of 0.7 s. Its clock ticks coarsely.
    assert page.locator("#label").inner_text() == "dog"
    assert len({url for url in tab.requests if "/audio/" in url}) == 2  # The next is preloaded.
    page.wait_for_function("() => audio.ended")  # The time that is shown gets there first.
    page.evaluate("audio.onplay = () => task.title = 'replayed'; 0")
    page.keyboard.press("r")
    expect(page.locator("#task")).to_have_attribute("title", "replayed")

    press(page, "c", then="1 answered · 1 to go")
    assert rows("SELECT rater, present FROM votes") == [("me", True)]
    page.locator("body").dispatch_event("keydown", {"key": "я", "code": "KeyZ"})  # In Russian.
    expect(page.locator("#status")).to_have_text("Took back Correct for dog. Answer again.")
    assert rows("FROM votes") == []
    press(page, "i", then="1 answered · 1 to go")
    assert tab.errors == []

    expect(page.locator("#correct")).to_have_attribute("aria-disabled", "false")
    process.kill()
    process.wait()
    page.keyboard.press("c")
    expect(page.locator("#status")).to_contain_text("Not saved")
    expect(page.locator("#count")).to_have_text("1 answered · 1 to go")
    server(port=urlsplit(link).port)
    press(page, "c", then="2 answered · 0 to go")

    page.get_by_text("See the results").press("Enter")
    expect(page.locator("#progress")).to_contain_text("2 of 2 settled")
    assert {"query", "annotators"} <= set(page.locator("#curves svg text").all_text_contents())
    at_2 = "SELECT truth, precision FROM precision_at_k WHERE level = 'segment' AND k = 2"
    assert set(rows(at_2)) == {("label", 1), ("human", 0.5)}
    assert all(url.removeprefix("blob:").startswith(link) for url in tab.requests)


def test_on_a_phone_text_stays_text_and_a_long_clip_seeks(crawl, server, tab, workspace):
    crawl([LABEL], items=1, seconds=40, url="javascript:console.error('ran')")
    page, (_, link) = tab.page, server("--votes", "1")
    page.set_viewport_size({"width": 320, "height": 568})

    def check(holder):
        expect(page.locator(holder).first).to_have_text(LABEL)
        assert page.locator("img, [href^=javascript]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.goto(link)
    page.get_by_label("Your name").fill(NAME)
    page.get_by_role("button", name="Whole clips").click()
    check("#label")
    assert page.locator(".rater").inner_text() == NAME
    expect(page.locator("#correct")).to_have_attribute("aria-disabled", "false")
    page.get_by_label("Play or pause").click()
    page.evaluate("seek.value = 30; seek.dispatchEvent(new Event('input'))")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#time")).to_have_text("0:35 / 0:40")
    page.set_viewport_size({"width": 568, "height": 320})
    for button in page.locator("#task button").all():
        expect(button).to_be_in_viewport(ratio=1)
    page.set_viewport_size({"width": 320, "height": 568})
    page.locator("#correct").click()
    page.get_by_text("See the results").click()
    check("#listeners td")
    open_and_play(page, f"{link}listen/top")
    press(page, "c", then="1 answered · 1 to go")
    page.get_by_role("link", name="Results").click()

    page.get_by_role("link", name="Browse").click()
    page.locator("#labels a").click()
    check("#segments h2")
    assert page.locator("#segments li:has(.verdict) div").bounding_box()["width"] > 160
    page.get_by_label("Play number 2").click()
    expect(page.get_by_label("Play number 2")).to_have_class("play playing")
    expect(page.get_by_label("Play number 2")).to_have_class("play")
    assert page.evaluate("audio.played.end(0)") > 0.69
    assert tab.errors == []

    for cut in workspace.cache.glob("review/*"):
        cut.unlink()
    recording = workspace.recordings / "secret-item-0-0.wav"
    audio = recording.read_bytes()
    recording.write_bytes(b"no longer audio")
    page.goto(f"{link}listen/top?rater=late")
    expect(page.get_by_text("The audio is missing")).to_be_visible()
    expect(page.locator("#finished")).to_be_hidden()
    recording.write_bytes(audio)
    press(page, "c", then="1 answered · 0 to go")


def test_only_someone_who_has_heard_all_of_a_clip_can_clear_it(crawl, server, tab, workspace, rows):
    [clip] = crawl(["dog"], items=1, seconds=2)
    Stock(workspace).dataset("secret-web", [replace(clip, split="test")], "crawl")
    page, (_, link) = tab.page, server("--votes", "1")
    # Each clip jumps to its last half second as it loads, however slow the machine is.
    page.add_init_script("addEventListener('loadedmetadata', () => audio.currentTime = 1.5, true)")
    for queue in ("sample", "held_out"):
        open_and_play(page, f"{link}listen/{queue}?rater=me")
        page.wait_for_function("() => audio.ended")
        expect(page.locator("#correct")).to_have_attribute("aria-disabled", "false")
        assert page.locator("#incorrect").get_attribute("aria-disabled") == "true"
        page.keyboard.press("i")
        expect(page.locator("#unheard")).to_contain_text("You skipped 0.0 to 1.5")
    assert rows("FROM stored.votes") == []

    page.get_by_label("Play or pause").click()
    press(page, "i", then="1 answered · 0 to go")
    assert rows("SELECT heard FROM judged_clips") == [([],)]
    assert tab.errors == []
