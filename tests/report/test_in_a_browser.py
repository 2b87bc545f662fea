import warnings

import pytest
from stock import Stock, clip

from earmark.report.page import write_report
from earmark.workspace import WorkspaceDir

pytestmark = pytest.mark.slow

pytest_plugins = ["browser"]

LABELS = ["<img src=x>", "</svg><b>&amp;", r"$\frac{a$", "$x^2$", "_quiet", "犬の鳴き声"]
TITLE = "<script>console.error('ran')</script>"
REASON = "<iframe src=refused></iframe>"
RUN = "_<u>$run$</u>"
CAUSES = list("abcdefghijklm")
SECTIONS = ["runs", "training", "labels", "precision", "history", "crawl", "nights", "datasets"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two nights of a sandbox pipeline, with something to show in every section."""
    workspace = WorkspaceDir.at(tmp_path_factory.mktemp("hostile"))
    stock, labels = Stock(workspace, "sandbox"), [*LABELS, "W" * 200]
    stock.dataset("web", [clip(f"0/{label}", label) for label in labels], "crawl")
    stock.search("web", "_quiet", [TITLE])
    stock.fetch([TITLE], "gone", REASON)
    stock.search("web", "_quiet", CAUSES, night=1)
    for cause in CAUSES:
        stock.fetch([cause], "gone", f"{REASON} The uploader has made this video {cause}", night=1)
    for night in (0, 1):
        for label in labels:
            stock.search("web", label, [f"{night}/{label}"], night)
        stock.fetch([f"{night}/{label}" for label in labels], night=night)
        stock.run(RUN, "web", version=night + 1)
        stock.evaluation(RUN, "web", dict.fromkeys(labels, 0.5), run_version=night + 1)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # A missing glyph must not reach the user.
        return write_report(workspace).as_uri()


def test_the_page_needs_nothing_but_itself(tab, report):
    tab.page.goto(report, wait_until="networkidle")
    assert tab.requests == [report]
    assert tab.errors == []
    assert tab.page.locator("script").count() == 0


def test_users_text_stays_text(tab, report):
    page = tab.page
    page.goto(report)
    for cells in ("#labels td", "#crawl td", "#nights td", "#datasets svg text"):
        assert set(LABELS) <= set(page.locator(cells).all_text_contents()), cells
    assert {TITLE, REASON} <= set(page.locator("#crawl td").all_inner_texts())
    assert page.locator("#precision .legend li").all_inner_texts() == [RUN]
    assert page.locator("#crawl img, iframe, u").count() == 0


def test_every_section_says_what_its_figures_are_and_where_they_come_from(tab, report):
    tab.page.goto(report)
    for name in SECTIONS:
        section = tab.page.locator(f"#{name}")
        assert section.get_by_text("simulated", exact=True).first.is_visible(), name
        assert "earmark sql" in section.locator(".cited").inner_text(), name
    for name in ("runs", "training", "labels", "precision", "history"):
        assert "agreement with the query" in tab.page.locator(f"#{name}").inner_text().lower()


def test_a_phone_does_not_scroll_sideways(tab, report):
    tab.page.set_viewport_size({"width": 360, "height": 740})
    tab.page.goto(report)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(("width", "height"), [(390, 664), (1280, 720)])
def test_the_first_screen_has_four_answers_and_nothing_is_cut_off(tab, report, width, height):
    page = tab.page
    page.set_viewport_size({"width": width, "height": height})
    page.goto(report)
    box = page.locator("#summary").bounding_box()
    assert box["y"] + box["height"] <= height
    night, failed, tagger, steps = page.locator("#summary article").all_inner_texts()
    assert "7 items arrived, 3.5 hours" in night
    assert "13 download attempts, of 13 causes" in failed
    assert REASON in failed
    assert "mAP 0.500" in tagger
    assert "earmark " in steps
    is_cut = "e => e.scrollHeight > e.clientHeight + 1 || e.scrollWidth > e.clientWidth + 1"
    causes = page.locator("#nights .scroll").last
    assert not any(each.evaluate(is_cut) for each in [page.locator("nav"), causes])
    if width == 390:
        assert not any(each.evaluate(is_cut) for each in page.locator(".scroll").all())
