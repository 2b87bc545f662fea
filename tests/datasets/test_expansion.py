import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.datasets import catalog, transforms
from earmark.workspace import WorkspaceDir, clock
from earmark.workspace.schemas.datasets import Clip, FetchAttempt

pytestmark = pytest.mark.slow

WINDOWS = "SELECT start_s, end_s FROM clips WHERE dataset = '{}' ORDER BY clip_id"


def arrives(workspace, durations):
    now = clock.now()
    fetches = [
        FetchAttempt(
            item, "youtube", 1, now.date(), now, "ok", None, True, "", item, 1, item, seconds
        )
        for item, seconds in durations.items()
    ]
    workspace.store.append("fetches", {"fetches": fetches})


@pytest.fixture
def imported(tmp_path, earmark):
    def run(lines):
        path = tmp_path / "clips.csv"
        path.write_text("\n".join(["source,labels,start,end,duration,split", *lines]))
        earmark("import", "csv", path, "--name", "ds")

    return run


def test_every_window_that_the_authors_published(shared_data, imported, earmark, rows):
    with (shared_data / "walnet-lists" / "windows-30s.csv").open() as file:
        published = sorted(list(csv.reader(file))[1:])
    imported(
        f"{video},x,{start},{end},{length},train" for video, start, end, length, *_ in published
    )
    earmark("expand", "ds", "--pad", 10, "--name", "wide")
    windows = rows(WINDOWS.format("wide"))
    assert len(windows) == 21_508
    for ours, theirs in zip(windows, published, strict=True):
        assert max(abs(a - float(b)) for a, b in zip(ours, theirs[4:], strict=True)) < 1e-6, theirs


def test_only_training_clips_widen_and_padding_adds_up(imported, earmark, rows):
    imported(f"{n:011},x,50,60,,{split}" for n, split in enumerate(["train", "val", "test"]))
    earmark("expand", "ds", "--pad", 10, "--name", "at30")
    earmark("expand", "at30", "--pad", 15, "--name", "at60")
    assert rows(WINDOWS.format("at60")) == [(25, 85), (50, 60), (50, 60)]


def test_a_window_is_resolved_when_its_recording_arrives(imported, earmark, workspace, rows):
    imported(f"{n:011},x,30,40,,train" for n in range(4))
    earmark("expand", "ds", "--pad", 10, "--name", "wide")
    assert rows(WINDOWS.format("wide")) == [(20, 50)] * 4
    arrives(workspace, {f"{n:011}": seconds for n, seconds in enumerate([99, 44, 36, 25])})
    assert rows(WINDOWS.format("ds"))[:3] == [(30, 40), (30, 40), (30, 36)]
    assert rows(WINDOWS.format("wide"))[:3] == [(20, 50), (14, 44), (6, 36)]
    past_the_end = ("unusable", "starts after the recording ends, at 25.0 s")
    assert rows("SELECT status, reason FROM clips ORDER BY dataset, clip_id") == [
        *[("ready", None)] * 2,
        ("ready", "shortened: the recording ends at 36.0 s"),
        past_the_end,
        *[("ready", None)] * 3,
        past_the_end,
    ]


def test_expand_says_that_whole_items_cannot_grow(imported, earmark):
    imported(["aaaaaaaaaaa,x,,,,train", "bbbbbbbbbbb,x,5,9,,train"])
    assert (
        "1 training clip already covers" in earmark("expand", "ds", "--pad", 5, "--name", "x").err
    )


quarters = st.integers(1, 400).map(lambda n: n / 4)


@settings(max_examples=8)
@given(st.lists(st.tuples(quarters, quarters, quarters), min_size=20, max_size=20), quarters)
def test_a_window_holds_its_clip_and_keeps_its_width_inside_the_item(tmp_path_factory, spans, pad):
    workspace = WorkspaceDir.at(tmp_path_factory.mktemp("windows"))
    listed = {
        str(n): Clip(str(n), str(n), "youtube", ("x",), str(n), "train", start, start + length)
        for n, (start, length, _) in enumerate(spans)
    }
    durations = {str(n): start + rest for n, (start, _, rest) in enumerate(spans)}
    parent = catalog.save(
        workspace, catalog.DatasetSpec("ds", {"made_by": "test"}), [*listed.values()]
    )
    wide = transforms.expand(workspace, transforms.expand_spec(parent, pad, "wide"))
    arrives(workspace, durations)
    for window in catalog.load_clips(workspace, wide):
        clip, duration = listed[window.clip_id], durations[window.clip_id]
        assert 0 <= window.start_s <= clip.start_s
        assert min(clip.end_s, duration) <= window.end_s <= duration
        assert window.end_s - window.start_s == min(clip.end_s - clip.start_s + 2 * pad, duration)
        assert window.start_s in (0, clip.start_s - pad) or window.end_s == duration
