"""The arithmetic of audit and clean, on made-up embeddings."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from earmark.curation import rulings, spans, suspicion
from earmark.curation.fit import Claims, fits
from earmark.curation.jury import Jury
from earmark.curation.points import as_one
from earmark.curation.rulings import Ruling, Verdict
from earmark.datasets.catalog import SettledClip

SOUNDS = np.random.default_rng(0).normal(size=(40, 32))


def heard(sounds, noise=0.5):
    added = np.random.default_rng(1).normal(0, noise, (*np.shape(sounds), 32))
    return (SOUNDS[sounds] + added).astype(np.float16)


def fits_of(points, labels, groups=None):
    targets = np.eye(max(labels) + 1, dtype=bool)[labels]
    groups = np.arange(len(labels)) if groups is None else groups
    found = fits(list(points), Claims(targets, groups, np.zeros(len(labels), bool)))
    return np.stack([*found]), targets


def judged(sounds, labels, groups=None, noise=0.5):
    """The share of wrong labels, and each one's suspicion and better label."""
    groups = np.arange(len(labels)) if groups is None else groups
    found, targets = fits_of(heard(sounds[:, None], noise), labels, groups)
    doubts = suspicion.doubts(found[:, 0], targets, ~targets, groups)
    return doubts.wrong_share, doubts.chances[targets], doubts.better[targets]


def test_swapped_labels_and_outside_sounds_are_both_suspected():
    labels = np.arange(120) % 4
    sounds = labels.copy()
    sounds[:16] = (labels[:16] + 1) % 4
    sounds[16:32] = np.arange(10, 26)
    _, chances, better = judged(sounds, labels)
    assert roc_auc_score(sounds != labels, chances) == 1
    assert better[:16].tolist() == sounds[:16].tolist()
    assert set(better[32:]) == {-1}


@pytest.mark.parametrize(
    "others", [np.arange(60) % 30 + 10, (np.arange(60) + 1 + np.arange(60) % 5) % 6]
)
def test_the_wrong_share_is_found_whether_sounds_are_from_outside_or_swapped(others):
    labels = np.arange(240) % 6
    sounds = np.r_[others, labels[60:]]
    wrong_share, chances, _ = judged(sounds, labels, noise=1.2)
    assert wrong_share == pytest.approx(0.25, abs=0.07)
    assert ((chances > 0.5) == (sounds != labels)).mean() > 0.92


def test_one_swap_among_four_labels_is_found_though_it_fits_a_little_better_than_usual():
    peaks = np.array([[0.6, 0.15, 0.14], [0.19, 0.04, 0.7], [0.15, 0.7, 0.07], [0.18, 0.04, 0.6]])
    given = np.eye(3, dtype=bool)[[0, 0, 1, 2]]
    doubts = suspicion.doubts(peaks, given, ~given, np.arange(4))
    assert doubts.better[given].tolist() == [-1, 2, -1, -1]


def test_a_clean_dataset_shows_no_wrong_share():
    labels = np.arange(60) % 3
    wrong_share, chances, _ = judged(labels, labels)
    assert wrong_share < 0.01
    assert chances.max() < 0.01


def test_one_odd_recording_in_many_clips_does_not_make_a_dataset_look_wrong():
    labels, sounds = np.r_[np.arange(90) % 3, [0] * 30], np.r_[np.arange(90) % 3, [1] * 30]
    assert judged(sounds, labels, np.minimum(np.arange(120), 90))[0] < 0.03


def test_clips_of_one_group_do_not_vouch_for_each_other():
    labels = np.r_[np.arange(60) % 3, [0] * 30]
    points = heard(np.r_[labels[:60], [9] * 30][:, None])
    apart = fits_of(points, labels)[0][60:, 0, 0]
    together = fits_of(points, labels, np.minimum(np.arange(90), 60))[0][60:, 0, 0]
    assert together.max() < apart.min()
    assert together.mean() < apart.mean() / 2


def test_a_sound_is_found_among_backgrounds_and_distractors_that_every_label_has():
    labels, rng = np.arange(48) % 4, np.random.default_rng(2)
    sounds = np.repeat(rng.integers(4, 7, (48, 1)), 40, axis=1)
    sounds[:, 5:9], sounds[:, 20:24] = rng.integers(10, 30, (48, 1)), labels[:, None]
    for fit, own in zip(*fits_of(heard(sounds), labels), strict=True):
        [run] = spans.heard_in(spans.margins(fit, own)[:, 0], np.inf)
        assert {21, 22} <= set(run) <= set(range(19, 25))


def test_silence_after_a_short_clip_does_not_move_it():
    sound = np.array([[1, 2, 0.3, 0.3], [3, 0, 0.3, 0.3]], "f")
    silence = np.tile(np.array([-5, 9, 0, 0], "f"), (8, 1))
    assert as_one(np.r_[sound, silence]) == pytest.approx([2, 1, 0.3, 0.3], abs=1e-3)
    assert as_one(silence) == pytest.approx(silence[0])


def test_the_nearest_seats_are_one_from_each_group():
    points = [np.array([[1, 0], [0.8, 0.6]]), np.array([[0.6, 0.8]]), np.array([[-0.6, 0.8]])]
    jury = Jury.of(points, [np.ones(len(p), "f") for p in points], np.arange(3))
    seats, likeness = jury.nearest(np.array([[1, 0]], "f"), np.zeros(4, bool), 9)
    assert seats.tolist() == [[0, 2, 3]]
    assert likeness[0] == pytest.approx([1, 0.6, -0.6], abs=1e-3)


@pytest.mark.parametrize(
    ("model", "votes", "kept"),
    [
        ([], [(0, 30, True)], [(0, 30)]),
        ([], [(4, 6, True)], [(4, 6)]),
        ([(10, 12)], [(0, 30, True)], [(10, 12)]),
        ([(10, 12)], [(4, 6, True)], [(4, 6), (10, 12)]),
        ([(10, 12)], [(0, 30, False)], []),
        ([(10, 12)], [(0, 30, False), (10, 12, True)], [(10, 12)]),
        ([(10, 12), (20, 23)], [(10, 11.5, False)], [(20, 23)]),
        ([(10, 12)], [(10, 12, False), (0, 30, True)], [(0, 10), (12, 30)]),
        ([(10, 12)], [(40, 50, False)], [(10, 12)]),
        ([], [(25, 35, True)], []),
    ],
)
def test_listeners_overrule_the_model_as_far_as_they_listened(model, votes, kept):
    names = "c", "i", "local", None, None, "train", "g", ("dog",), "ready", None
    clip = SettledClip(*names, 0, 30, "sha", "path", 60, 0, None)
    verdicts = [Verdict("i", "dog", *vote) for vote in votes]
    assert rulings.overruled(Ruling("", "model", model), clip, verdicts).kept == kept
