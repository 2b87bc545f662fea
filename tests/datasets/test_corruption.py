import csv
import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import chain
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kit import files_in

from earmark.datasets import catalog
from earmark.datasets.corruption import move_labels
from earmark.errors import InputError

GRID = [0, 1, 2, 4, 5, 10, 20, 30, 40, 50]


def lost_labels(before, after, rate):
    """Check what holds at any rate, and count what each label lost."""
    sizes = Counter(chain(*before))
    lost = Counter(chain(*(set(b) - set(a) for b, a in zip(before, after, strict=True))))
    assert Counter(chain(*map(set, after))) == sizes
    assert all(abs(lost[label] - size * rate / 200) < 1 for label, size in sizes.items())
    assert all(a for b, a in zip(before, after, strict=True) if b)
    return lost


@pytest.fixture(scope="module")
def balanced(shared_data):
    with (shared_data / "audioset" / "balanced_train_segments.csv").open() as file:
        rows = list(csv.reader(file, skipinitialspace=True))[3:]
    return [tuple(sorted(row[3].split(","))) for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("rate", GRID)
def test_audioset_keeps_every_count_and_moves_half_the_rate(balanced, rate):
    lost = lost_labels(balanced, move_labels(balanced, rate, Random(0)), rate)
    assert abs(lost.total() - 52_882 * rate / 200) < 1


rates, seeds = st.floats(0, 100).map(lambda rate: round(rate, 1)), st.integers(0, 99)


@given(st.lists(st.integers(10, 19), min_size=3, max_size=6), st.integers(0, 5), rates, seeds)
def test_single_label_stays_single_label_and_background_stays_unlabelled(
    sizes, background, rate, seed
):
    before = [(f"class {n}",) for n, size in enumerate(sizes) for _ in range(size)]
    before += [()] * background
    after = move_labels(before, rate, Random(seed))
    lost_labels(before, after, rate)
    assert list(map(len, after)) == list(map(len, before))


@given(st.lists(st.sets(st.sampled_from("abcdefgh"), max_size=3), max_size=40), rates, seeds)
def test_any_labels_keep_their_counts_where_there_is_room(drawn, rate, seed):
    room = [(f"other {n % 10}",) for n in range(40)]
    before = [tuple(sorted(labels)) for labels in drawn] + room
    lost_labels(before, move_labels(before, rate, Random(seed)), rate)


def test_two_equal_classes_trade_even_when_the_exact_total_is_odd():
    before = [("cat",), ("dog",)] * 30
    assert lost_labels(before, move_labels(before, 10, Random(0)), 10).total() in (2, 4)


@pytest.mark.parametrize(
    ("clips", "said"),
    [
        ([("a", "speech")] * 19 + [("b", "speech"), ("a", "b")], '"(a|speech)".*Lower the rate'),
        ([("dog",)] * 80 + [("cat",), ("rain",)] * 10, '"dog", which has 80 of the 100.*half'),
    ],
)
def test_an_impossible_rate_names_the_class(clips, said):
    with pytest.raises(InputError, match=said):
        move_labels(clips, 50, Random(0))


@pytest.mark.slow
def test_a_seed_gives_the_same_labels_in_every_process():
    script = """
from random import Random
from earmark.datasets.corruption import move_labels
print(move_labels([(f"a{n % 7}", f"b{n % 5}")[: 1 + n % 2] for n in range(99)], 50, Random(3)))
"""
    [first, second] = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": salt}, timeout=300
        )
        for salt in "12"
    )
    assert first == second


@pytest.fixture
def imported(tmp_path, earmark):
    def run(labels, *options):
        lines = [f"{n:011},{label}" for n, label in enumerate(labels)]
        (tmp_path / "clips.csv").write_text("\n".join(["source,labels", *lines]))
        earmark("import", "csv", tmp_path / "clips.csv", "--name", "ds", *options)

    return run


def test_only_training_labels_move_and_the_moves_can_be_queried(imported, earmark, workspace, rows):
    imported("abc" * 50)
    ran = earmark("corrupt", "ds", "--rate", 40, "--name", "noisy")
    assert "r = 40 moved 18 of 90 training labels (20.0 %)" in ran.out
    before, after = (
        catalog.stored_clips(workspace, catalog.find(workspace, name)) for name in ("ds", "noisy")
    )
    moves = set()
    for old, new in zip(before, after, strict=True):
        if new != old:
            assert new == replace(old, labels=new.labels, split="train")
            moves |= {(old.clip_id, *old.labels, "removed"), (old.clip_id, *new.labels, "added")}
    assert len(moves) == 36
    assert set(rows("SELECT clip_id, label, change FROM moved_labels")) == moves


def test_a_derived_dataset_gains_a_version_only_with_its_parent(imported, earmark, workspace, rows):
    command = ("corrupt", "ds", "--rate", 40, "--name", "noisy")
    imported("abc" * 10)
    earmark(*command)
    before = files_in(workspace.root)
    earmark(*command)
    assert "--replace" in earmark(*command, "--seed", 1, status=2).err
    cycle = earmark("expand", "noisy", "--pad", 1, "--name", "ds", "--replace", status=2)
    assert "would be made from" in cycle.err
    assert files_in(workspace.root) == before
    imported("abc" * 15)
    earmark(*command)
    made = "SELECT version, parent_version FROM datasets WHERE parent = 'ds' ORDER BY 1"
    assert rows(made) == [(1, 1), (2, 2)]


@pytest.mark.parametrize("command", [("corrupt", "--rate"), ("expand", "--pad")])
def test_a_dataset_with_no_training_clips_is_refused(command, imported, earmark):
    imported("abc", "--split", "test")
    assert "training clips to" in earmark(*command, 10, "ds", "--name", "x", status=2).err
