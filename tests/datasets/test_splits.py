from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from earmark.datasets.splits import deal
from earmark.workspace.tables import Clip


def clips_of(grouped):
    return [
        Clip(f"clip {n}", f"item {n}", "local", tuple(sorted(labels)), f"group {group}")
        for n, (group, labels) in enumerate(grouped)
    ]


def homes(clips):
    return {clip.group_id: clip.split for clip in clips}


grouped = st.lists(st.tuples(st.integers(0, 20), st.sets(st.sampled_from("abcd"))), max_size=60)
seeds = st.integers(0, 99)


@given(grouped.map(clips_of), seeds)
def test_every_group_goes_whole_to_one_split_whatever_the_order(clips, seed):
    dealt = deal(clips, {}, seed)
    assert all(clip.split in ("train", "val", "test") for clip in dealt)
    assert len({(clip.group_id, clip.split) for clip in dealt}) == len(homes(clips))
    assert deal(clips[::-1], {}, seed) == dealt[::-1]


@given(grouped.map(clips_of), st.integers(0, 60), seeds)
def test_a_group_stays_where_it_was_as_clips_arrive(clips, so_far, seed):
    first = deal(clips[:so_far], {}, seed)
    assert deal(clips, homes(first), seed)[:so_far] == first


@given(st.lists(st.sampled_from("abc"), max_size=120), st.integers(1, 120), seeds)
def test_each_label_is_60_20_20_to_within_a_clip_however_it_arrives(labels, nightly, seed):
    clips, dealt = clips_of(enumerate(labels)), []
    for so_far in range(nightly, len(clips) + nightly, nightly):
        dealt = deal(clips[:so_far], homes(dealt), seed)
    held = Counter((clip.labels[0], clip.split) for clip in dealt)
    for label, size in Counter(labels).items():
        for split, share in {"train": 0.6, "val": 0.2, "test": 0.2}.items():
            assert abs(held[label, split] - share * size) < 1


def test_a_rare_label_among_common_ones_reaches_every_split():
    clips = clips_of((n, ["speech", "rare"] if n < 5 else ["speech"]) for n in range(200))
    assert Counter(clip.split for clip in deal(clips, {}, 0)[:5]) == {
        "train": 3,
        "val": 1,
        "test": 1,
    }


def test_another_seed_deals_otherwise():
    clips = clips_of(enumerate("a" * 50))
    assert deal(clips, {}, 0) != deal(clips, {}, 1)
