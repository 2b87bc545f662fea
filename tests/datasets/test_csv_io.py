import csv
import io
import os
import re
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from earmark.datasets.csv_cells import BadRow, escape_formula, parse_seconds
from earmark.datasets.csv_io import Columns, read_table
from earmark.datasets.name_lists import read_names
from earmark.errors import InputError

COLUMNS = Columns(["source", "labels"], ["start"])
HEADERS = ["label", "display_name"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("lists") / "list.csv"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def read(path):
    return read_table(
        path,
        COLUMNS,
        lambda cells: (cells["source"], cells["labels"], parse_seconds(cells, "start")),
    )


@pytest.mark.parametrize(
    "text",
    [
        'source,labels,start\n-a,"Café, busy",90.5\n',
        '\ufeffsource,labels,start\r\n-a,"Café, busy",90.5',
        "source;labels;start\n-a;Café, busy;90,5\n",
        "source\tlabels\tstart\n-a\tCafé, busy\t1:30.5\n",
        ' Start , notes, LABELS, Source\n00:01:30.5 , x, "Café, busy" , -a\n',
        '"My" clips\n\nsource,labels,start,,\n,,,,\n-a,"Café, busy",9.05E+01,,\n\n',
        'source,labels,start\n# checked\n-a,"Café, busy",90.5\nsource,labels,start\n',
        '```csv\nsource,labels,start\n-a,"Café, busy",90.5\n```\n',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(saved, text):
    assert read(saved(text)) == [("-a", "Café, busy", 90.5)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("source,labels\n#NAME?,dog\n", "line 2: source is #NAME\\?: a spreadsheet"),
        ("source,labels\na,Boat, Water vehicle\n", "line 2: has 3 cells.*quotes"),
        ("source,labels,,\na,Boat, Water vehicle,\n", "line 2: has 4 cells.*quotes"),
        ('source,labels\na,dog\nb,"Boat, Wa', "line 3: a quote is not closed"),
        ("source,labels\na,dog\nb", "line 3: has only 1 .* cut off"),
        ('source,labels,start\na,"two\nlines",1\nb,dog,soon\n', "line 4: start \\(soon\\)"),
        ("source;labels;start\na;dog;1,234\n", "line 2: .*thousands or decimals"),
        ("source,labels,start\na,dog,nan\n", "line 2: .*not a time"),
        ("source,labels,start\na,dog,-1\n", "line 2: .*not a time"),
        ("source,labels,Labels\n", "line 1: two columns mean labels"),
        ("source,labels\na,Café\n".encode("latin-1"), "line 2: not UTF-8"),
        ("source,labels\na,dog\n".encode("utf-16-le"), "not UTF-8"),
        (b"source,labels\ra,dog\rb,Caf\x8e\r", "line 3: not UTF-8"),
        (b"PK\x03\x04\x14\x00", "a workbook or an archive. Save it as CSV"),
        pytest.param(f"source,labels\na,{'x' * 200_000}", "line 2: a cell has over", id="long"),
        ("My clips\nsource,tags,start\na,dog,1\n", "Line 2 lacks labels"),
        ("a,dog,1\nsource,labels,start\nz,dog,2\n", "line 1: a row is above the header"),
        ("source,labels\n", "lists nothing"),
        ("file,tags\na,dog\n", "no header row with the columns source, labels"),
    ],
)
def test_a_fault_is_refused_with_its_line_and_cause(saved, content, said):
    with pytest.raises(InputError, match=f"list.csv.*{said}"):
        read(saved(content))


def test_faults_are_reported_together_up_to_a_screenful(saved):
    with pytest.raises(InputError) as refused:
        read(saved("source,labels,start\n" + "a,dog,soon\n" * 25))
    said = str(refused.value).splitlines()
    assert (len(said), said[-1]) == (21, "And 5 more.")
    assert "line 21:" in said[-2]


@pytest.mark.parametrize(
    "text",
    [
        "Dog\nBoat, Water vehicle",
        '\ufeff#mine\r\n Dog \r\n\r\n"Boat,\xa0Water vehicle",,\r\n',
        "Sounds\n\nLabel\nDog\nBoat, Water vehicle\n",
        "```\nDog\nBoat, Water vehicle\n```",
        'mid,display_name\n/m/1,Dog\n/m/2,"Boat, Water vehicle"\n',
        "display_name;label\nx;Dog\ny;Boat, Water vehicle\n",
    ],
)
def test_names_come_from_a_plain_list_or_a_column(saved, text):
    assert read_names(saved(text), HEADERS) == ["Dog", "Boat, Water vehicle"]


@pytest.mark.parametrize(
    "text",
    [
        "id,event\n1,Dog\n",
        "id;event\n1;Dog\n",
        "event\tcount\nDog\t3\n",
        "id, event\n1, Dog\n",
        '"id", "event"\n"1", "Dog"\n',
        "Dog, Siren, Rain",
    ],
)
def test_a_table_with_no_known_header_is_not_taken_for_names(saved, text):
    with pytest.raises(
        InputError, match=r"line 1: has several cells\. Head the column of names label"
    ):
        read_names(saved(text), HEADERS)


def test_names_that_all_have_commas_need_quotes_a_header_or_to_be_known(saved):
    names = ["Boat, Water vehicle", "Male speech, man speaking"]
    assert read_names(saved("\n".join(f'"{name}"' for name in names)), HEADERS) == names
    assert read_names(saved("\n".join(["label", *names])), HEADERS) == names
    assert read_names(saved("\n".join(names)), HEADERS, str) == names


def test_names_can_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"id,label\n1,Dog\n")
    os.close(writing)
    with os.fdopen(reading):
        assert read_names(Path(f"/dev/fd/{reading}"), HEADERS) == ["Dog"]


def test_lines_keep_their_numbers_through_a_list_of_megabytes(saved):
    with pytest.raises(InputError, match=r"^\S+ line 3002: start \(soon\)[^\n]*$"):
        read(saved("source,labels,start\n" + f"{'a' * 1000},dog,1\n" * 3000 + "b,dog,soon"))


@pytest.mark.parametrize("text", ["dog\n\ncat\n", "id,label\n1,dog\n2,cat\n"])
def test_a_refused_name_is_reported_with_its_line(saved, text):
    def only_dogs(name):
        if name != "dog":
            raise BadRow(f"{name} is no dog")
        return name

    with pytest.raises(InputError, match=r"line 3: cat is no dog\.$"):
        read_names(saved(text), HEADERS, only_dogs)


cell = st.text("ab é犬,;\t\"'=+-@|", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(
    st.lists(st.tuples(cell, cell), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_saves_is_read_back(saved, table, delimiter, newline, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    writer.writerows([("source", "labels"), *(map(escape_formula, row) for row in table)])
    assert read(saved(text.getvalue())) == [(*row, None) for row in table]


@given(st.text("a1,;\t\" \r\n#:.'", max_size=40))
def test_any_text_is_either_read_or_refused(saved, text):
    try:
        rows = read(saved(f"source,labels,start\n{text}"))
    except InputError as refused:
        rows = str(refused).splitlines()
    assert rows


@given(st.integers(0, 9_000_000), st.sampled_from(".,"))
def test_a_time_is_the_same_number_in_every_notation(centiseconds, point):
    whole, fraction = centiseconds // 100, f"{point}{centiseconds % 100:02}"
    written = [
        f"{whole}",
        f"{whole // 60}:{whole % 60:02}",
        f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}",
    ]
    assert {parse_seconds({"t": each + fraction}, "t") for each in written} == {centiseconds / 100}


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.data())
def test_order_case_titles_and_empty_rows_change_nothing(saved, table, data):
    def any_of(*choices):
        return data.draw(st.sampled_from(choices))

    order = data.draw(st.permutations(range(3)))
    header = [any_of(name, name.upper(), f" {name.title()} ") for name in ("source", "labels", "x")]
    text = io.StringIO()
    text.write(any_of("", "\ufeff") + any_of("", "Clips, May; 2\n", "sep=;\n", "\n\n"))
    writer = csv.writer(text, delimiter=any_of(*",;\t"), lineterminator=any_of("\n", "\r\n", "\r"))
    for row in [header, *([*map(escape_formula, row), any_of("", "a note")] for row in table)]:
        writer.writerows([[row[n] for n in order], *any_of([], [[]], [["", " ", ""]])])
    # Above a header that is spaced as prose is, a title with a delimiter could be a sorted row.
    assume(not re.match(r".?Clips.*\n.*[,;] ", text.getvalue()))
    assert read(saved(text.getvalue())) == [(*row, None) for row in table]
