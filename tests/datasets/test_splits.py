import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.datasets.splits import assign_splits
from earmark.workspace.schemas.datasets import Clip


def clips_of(grouped):
    return [
        Clip(f"clip {n}", f"item {n}", "local", tuple(sorted(labels)), f"group {group}")
        for n, (group, labels) in enumerate(grouped)
    ]


def group_splits(clips):
    return {clip.group_id: clip.split for clip in clips}


grouped = st.lists(st.tuples(st.integers(0, 20), st.sets(st.sampled_from("abcd"))), max_size=60)
seeds = st.integers(0, 99)


@pytest.mark.slow
@given(grouped.map(clips_of), seeds)
def test_every_group_goes_whole_to_one_split_whatever_the_order(clips, seed):
    assigned = assign_splits(clips, {}, seed)
    assert all(clip.split in ("train", "val", "test") for clip in assigned)
    assert len({(clip.group_id, clip.split) for clip in assigned}) == len(group_splits(clips))
    assert assign_splits(clips[::-1], {}, seed) == assigned[::-1]


@given(grouped.map(clips_of), st.integers(0, 60), seeds)
def test_a_group_stays_where_it_was_as_clips_arrive(clips, so_far, seed):
    first = assign_splits(clips[:so_far], {}, seed)
    assert assign_splits(clips, group_splits(first), seed)[:so_far] == first


@given(st.lists(st.sampled_from("abc"), max_size=120), st.integers(1, 120), seeds)
def test_each_label_is_60_20_20_to_within_a_clip_however_it_arrives(labels, nightly, seed):
    clips, assigned = clips_of(enumerate(labels)), []
    for so_far in range(nightly, len(clips) + nightly, nightly):
        assigned = assign_splits(clips[:so_far], group_splits(assigned), seed)
    counts = Counter((clip.labels[0], clip.split) for clip in assigned)
    for label, size in Counter(labels).items():
        for split, share in {"train": 0.6, "val": 0.2, "test": 0.2}.items():
            assert abs(counts[label, split] - share * size) < 1


def test_a_rare_label_among_common_ones_reaches_every_split():
    clips = clips_of((n, ["speech", "rare"] if n < 5 else ["speech"]) for n in range(200))
    assert Counter(clip.split for clip in assign_splits(clips, {}, 0)[:5]) == {
        "train": 3,
        "val": 1,
        "test": 1,
    }


@pytest.mark.parametrize("seed", range(10))
def test_two_huge_groups_neither_swamp_a_small_split_nor_make_up_training(seed):
    sizes = [79, 72, 26, 22, 12, 11, 8, 7, 2, 1]  # The jackhammers of two UrbanSound8K folds.
    clips = clips_of((group, "j") for group, size in enumerate(sizes) for _ in range(size))
    assigned = assign_splits(clips, {}, seed)
    counts = Counter(clip.split for clip in assigned)
    # No assignment is nearer than 0.1 unless training gets the two huge recordings and little else.
    assert [counts[split] / 240 for split in ("train", "val", "test")] == pytest.approx(
        [0.6, 0.2, 0.2], abs=0.15
    )
    assert Counter(group_splits(assigned).values())["train"] >= 5


def test_a_few_recordings_with_many_labels_each_give_every_split_every_label():
    events = [41, 42, 27, 56, 94, 23, 26, 155, 24, 60, 37]  # TUT 2016's, in its 10 homes.
    draw = random.Random(0)
    clips = clips_of(
        (home, [str(label)])
        for label, count in enumerate(events)
        for home in draw.choices(range(10), [draw.gammavariate(0.6, 1) for _ in range(10)], k=count)
    )
    assignments = [assign_splits(clips, {}, seed) for seed in range(5)]
    assert {len({(clip.labels, clip.split) for clip in assigned}) for assigned in assignments} == {
        33
    }
    assert len(set(map(tuple, assignments))) >= 3


def test_another_seed_gives_other_splits():
    clips = clips_of(enumerate("a" * 50))
    assert assign_splits(clips, {}, 0) != assign_splits(clips, {}, 1)


def test_training_gets_its_share_of_the_recordings_as_well_as_of_the_clips():
    draw = random.Random(0)
    sizes = [1 + int(draw.expovariate(1 / 8)) for _ in range(40)]
    clips = clips_of((group, "a") for group, size in enumerate(sizes) for _ in range(size))
    for seed in range(10):
        assert (
            abs(Counter(group_splits(assign_splits(clips, {}, seed)).values())["train"] - 24) <= 1
        )
