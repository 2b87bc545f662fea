import html

import pyarrow as pa
import pytest
from markdown_it import MarkdownIt

from earmark.report import night


@pytest.mark.parametrize(
    "label",
    [
        "dog | cat",
        "<b>bark</b> &amp;",
        "![siren](http://127.0.0.1/x.png)",
        "*loud* _and_ `clear` ~~too~~",
        "ends with \\",
        "two\n\n# lines",
    ],
)
def test_a_label_stays_text_in_its_own_cell(label):
    markdown = night.markdown_table(pa.table({"label": [label], "clips": [3]}))
    page = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    assert f"<td>{html.escape(' '.join(label.split()))}</td>\n<td>3</td>" in page


def test_a_long_table_says_that_it_was_cut():
    assert night.markdown_table(pa.table({"n": range(527)})).endswith("The first 200 of 527.")
