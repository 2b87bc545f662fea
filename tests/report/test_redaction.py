import pyarrow as pa
import pytest
from stock import Stock, clip

from earmark.report import night
from earmark.report.page import write_report
from earmark.report.redaction import holds_a_secret, redacted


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
    ],
)
def test_an_address_loses_its_secret_and_nothing_else(text, shown):
    assert redacted(text) == (shown or text)
    assert holds_a_secret(text) == bool(shown)


def test_neither_the_report_nor_a_nights_summary_shows_a_password(workspace):
    address, stock = "https://me:hunter2@example.org/a.mp3", Stock(workspace)
    stock.dataset("mine", [clip(address, "dog")])
    stock.fetch([address], "gone", "HTTP Error 404")
    assert "https://[hidden]@example.org/a" in write_report(workspace).read_text()
    assert "hunter2" not in workspace.report.read_text()
    assert "hunter2" not in night.markdown_table(pa.table({"latest_item": [address]}))
