import pytest
from kit import files_in

A, B, C = "AAAAAAAAAAA", "BBBBBBBBBBB", "CCCCCCCCCCC"


def test_density_is_the_seconds_present_over_the_seconds_of_the_clip(earmark, rows, tmp_path):
    clips = [f"{item},Dog bark,30,40,100,train" for item in (A, B, C)]
    events = [
        *(f"{A},{times},dog_bark" for times in ("28,32", "31,33", "31.5,32.5", "45,46")),
        f"{A},30,40,cat",
        f"{B},,,",  # Known to hold nothing. Nothing is known of C.
    ]
    (tmp_path / "c.csv").write_text("\n".join(["source,labels,start,end,duration,split", *clips]))
    (tmp_path / "e.csv").write_text("\n".join(["source,start,end,label", *events]))
    earmark("import", "csv", tmp_path / "c.csv", "--name", "narrow")
    earmark("expand", "narrow", "--pad", 10, "--name", "wide")
    assert "5 events in 2 items" in earmark("events", tmp_path / "e.csv").out
    assert rows("SELECT dataset, clip_id[1], density, noise FROM label_density ORDER BY ALL") == [
        ("narrow", "A", 0.3, 0.7),
        ("narrow", "B", 0, 1),
        ("wide", "A", 0.2, 0.8),
        ("wide", "B", 0, 1),
    ]


@pytest.mark.parametrize("row", [f"{A},5,2,dog", f"{A},5,,dog", f"{A},1,2,", "lost.wav,1,2,dog"])
def test_a_bad_event_is_refused_with_its_line(earmark, tmp_path, row):
    (tmp_path / "e.csv").write_text(f"source,start,end,label\n{A},1,2,dog\n{row}\n")
    before = files_in(tmp_path)
    assert "e.csv, line 3" in earmark("events", tmp_path / "e.csv", status=2).err
    assert files_in(tmp_path) == before
