import pyarrow as pa
import pytest
from stock import Stock, clip

from earmark.orchestration.jobs import Job
from earmark.redaction import may_hold_a_secret, redact
from earmark.report import night
from earmark.report.page import write_report
from earmark.runs import event_formats


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss@example.org/a.mp3@0-5", "https://[hidden]@example.org/a.mp3@0-5"),
        ("No https://example.org/a?x=1&Api_Key=2 here", "No https://example.org/a?[hidden] here"),
        ("HTTP://example.org/a#access_token=1", "HTTP://example.org/a#[hidden]"),
        ("https://soundcloud.com/me/song/s-Ab1@0-5", "https://soundcloud.com/me/song/[hidden]@0-5"),
        ("https://soundcloud.com/me/s-bahn", None),
        ("https://www.youtube.com/watch?v=secret_1234@30-40", None),
        ("http://[", None),
        *(
            (f"https://example.org/a.wav?{query}@0-5", "https://example.org/a.wav?[hidden]@0-5")
            for query in ("jwt=x", "code=1234", "ticket=x", "id=3&pass=x", "x", "id=x", "v=x")
        ),
        ("https://example.org/my file.wav?a b", "https://example.org/my file.wav?[hidden]"),
        (
            "No http://x.org/my a.wav?jwt=x here",
            "No http://x.org/my a.wav?[hidden] here",
        ),
        ("rooms 2/ftp://me:x@example.org/a", "rooms 2/ftp://[hidden]@example.org/a"),
        ("https://me:pa/ss@example.org/a", "https://[hidden]"),
        ("https://example.org/a.wav;jsessionid=x", "https://example.org/[hidden]"),
        ("https://example.org/a.wav%3Fjwt%3Dx", "https://example.org/[hidden]"),
        ("https://example.org/s/7qk2m9xw4tb1zr8/a.wav", "https://example.org/s/[hidden]/a.wav"),
        (
            "https://example.org/123e4567-e89b-12d3-a456-426614174000",
            "https://example.org/[hidden]",
        ),
        ("https://example.org/@me/Caf%C3%A9%20DawnChorus_20240501T071720Z.wav?id=3&dl=1", None),
        ("https://soundcloud.com/dj2pac4ever9x/sets/b4a2c9d1e7f3@1.5-2@1.5-", None),
        ("Not at http://127.0.0.1:4200/api: is it up?", None),
    ],
)
def test_an_address_loses_its_secret_and_nothing_else(text, shown):
    assert redact(text) == (shown or text)
    assert may_hold_a_secret(text) == bool(shown)
    assert redact(shown or text) == (shown or text)


@pytest.mark.slow
def test_neither_the_report_nor_a_nights_summary_shows_a_password(workspace):
    address, stock = "https://me:hunter2@example.org/a.mp3", Stock(workspace)
    stock.dataset("mine", [clip(address, "dog")])
    stock.fetch([address], "gone", "HTTP Error 404")
    assert "https://[hidden]@example.org/a" in write_report(workspace).read_text()
    assert "hunter2" not in workspace.report.read_text()
    assert "hunter2" not in night.markdown_table(pa.table({"latest_item": [address]}))


@pytest.mark.parametrize("format", ["table", "json"])
def test_status_hides_a_link_in_an_error_that_was_stored_whole(earmark, workspace, format):
    address, stock = "https://example.org/a.mp3?ticket=hunter2", Stock(workspace)
    stock.dataset("mine", [clip(address, "dog")])
    stock.fetch([address], "transient", f"Unsupported URL: {address}")
    shown = earmark("status", "--format", format).out
    assert ("example.org/a.mp3" in shown, "hunter2" in shown) == (True, False)


def test_a_jobs_error_is_stored_without_a_links_secret(workspace, rows):
    job = Job.new(workspace, "fetch")
    with pytest.raises(ValueError, match="hunter2"), job.running(), job.stage("fetch", "d"):
        raise ValueError("no https://example.org/a?code=hunter2")
    assert rows("SELECT error FROM jobs UNION SELECT error FROM stages") == [
        ("ValueError: no https://example.org/a?[hidden]",)
    ]


def test_tracks_are_not_named_after_a_links_secret(tmp_path):
    names = [f"https://example.org/a.wav?jwt={each}" for each in ("hunter2", "x/hunter2")]
    events = pa.table({"clip_id": []})
    tracks = [path.name for path in event_formats.write_tracks(events, names, tmp_path)]
    assert (len(set(tracks)), "hunter2" in str(tracks)) == (2, False)
