import pytest
from kit import files_in


@pytest.fixture
def listed(earmark, tmp_path):
    def make(name, *lines):
        path = tmp_path / f"{name}.csv"
        urls = [f"http://127.0.0.1:9/{line}" for line in lines]
        path.write_text("\n".join(["source,id,labels,split,group", *urls]))
        earmark("import", "csv", path, "--name", name)

    make("web", "a,1,dog bark,train,", "b,2,siren,test,yard")
    return make


def test_background_loses_its_labels_and_keeps_its_splits(earmark, listed, rows):
    listed("rooms", "c,1,kitchen,val,", "d,4,,test,")
    earmark("mix", "web", "--background", "rooms", "--name", "both")
    assert sorted(
        rows("SELECT clip_id, split, labels FROM clip_versions WHERE dataset = 'both'")
    ) == [
        ("1", "train", ["dog bark"]),
        ("2", "test", ["siren"]),
        ("4", "test", []),
        ("rooms/1", "val", []),
    ]


def test_a_clip_that_may_hold_one_of_the_sounds_is_no_background(earmark, listed, rows):
    listed("rooms", "a,3,hall,val,", "c,4,Dog_Bark|hall,val,", "d,5,hall,val,yard", "e,6,hall,val,")
    ran = earmark("mix", "web", "--background", "rooms", "--name", "both")
    assert "3 background clips" in ran.err
    assert rows("SELECT clip_id FROM clips WHERE dataset = 'both' AND split = 'val'") == [("6",)]


def test_new_background_makes_a_version_and_the_same_does_not(earmark, listed, rows):
    for lines in (["c,3,,val,"], ["c,3,,val,"], ["c,3,,val,", "d,4,,val,"]):
        listed("rooms", *lines)
        earmark("mix", "web", "--background", "rooms", "--name", "both")
    assert rows("SELECT max(version) FROM datasets WHERE dataset = 'both'") == [(2,)]


@pytest.mark.parametrize(
    ("background", "name", "message"),
    [
        ("web", "both", "its own background"),
        ("dogs", "dogs", "one of the backgrounds"),
        ("dogs", "both", "Every background clip shares"),
    ],
)
def test_a_mix_that_makes_no_sense_is_refused(
    earmark, listed, workspace, background, name, message
):
    listed("dogs", "c,3,dog bark,val,")
    before = files_in(workspace.root / "tables")
    assert (
        message in earmark("mix", "web", "--background", background, "--name", name, status=2).err
    )
    assert files_in(workspace.root / "tables") == before
