import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.datasets import lists
from earmark.datasets.lists import BadRow, Columns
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
    return lists.read_table(
        path,
        COLUMNS,
        lambda cells: (cells["source"], cells["labels"], lists.seconds(cells, "start")),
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
        ("source,labels,Labels\n", "line 1: two columns stand for labels"),
        ("source,labels\na,Café\n".encode("latin-1"), "line 2: not UTF-8"),
        ("source,labels\na,dog\n".encode("utf-16-le"), "not UTF-8"),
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
    assert lists.read_names(saved(text), HEADERS) == ["Dog", "Boat, Water vehicle"]


@pytest.mark.parametrize("text", ["dog\n\ncat\n", "id,label\n1,dog\n2,cat\n"])
def test_a_refused_name_is_reported_with_its_line(saved, text):
    def only_dogs(name):
        if name != "dog":
            raise BadRow(f"{name} is no dog")
        return name

    with pytest.raises(InputError, match=r"line 3: cat is no dog\.$"):
        lists.read_names(saved(text), HEADERS, only_dogs)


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
    writer.writerows([("source", "labels"), *(map(lists.guarded, row) for row in table)])
    assert read(saved(text.getvalue())) == [(*row, None) for row in table]


@given(st.text("a1,;\t\" \r\n#:.'", max_size=40))
def test_any_text_is_either_read_or_refused(saved, text):
    try:
        rows = read(saved(f"source,labels,start\n{text}"))
    except InputError as refused:
        rows = str(refused).splitlines()
    assert rows
