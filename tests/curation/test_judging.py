"""The arithmetic of audit and clean, on made-up embeddings."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from earmark.curation import rulings, spans, suspicion
from earmark.curation.fit import Claims, fits
from earmark.curation.jury import Jury
from earmark.curation.rulings import Ruling, Verdict
from earmark.datasets.catalog import SettledClip

SOUNDS = np.random.default_rng(0).normal(size=(40, 32))


def heard(sounds, seed=1):
    noise = np.random.default_rng(seed).normal(0, 0.5, (*np.shape(sounds), 32))
    return (SOUNDS[sounds] + noise).astype(np.float16)


def margins_of(points, labels, groups=None):
    targets = np.eye(max(labels) + 1, dtype=bool)[labels]
    groups = np.arange(len(labels)) if groups is None else groups
    found = fits(list(points), Claims(targets, groups, np.zeros(len(labels), bool)))
    return np.stack(
        [suspicion.margins(*pair) for pair in zip(found, targets, strict=True)]
    ), targets


def test_swapped_labels_and_outside_sounds_are_both_suspected():
    labels = np.arange(120) % 4
    sounds = labels.copy()
    sounds[:16] = (labels[:16] + 1) % 4
    sounds[16:32] = np.arange(10, 26)
    margins, targets = margins_of(heard(sounds[:, None]), labels)
    chances, _ = suspicion.chances(margins[:, 0], targets, ~targets)
    assert roc_auc_score(sounds != labels, chances[targets]) == 1
    assert chances[:16].argmin(axis=1).tolist() == sounds[:16].tolist()


def test_a_clean_dataset_shows_no_wrong_share():
    labels = np.arange(60) % 3
    margins, targets = margins_of(heard(labels[:, None]), labels)
    chances, wrong_share = suspicion.chances(margins[:, 0], targets, ~targets)
    assert wrong_share < 0.01
    assert chances[targets].max() < 0.01


def test_clips_of_one_group_do_not_vouch_for_each_other():
    labels = np.r_[np.arange(60) % 3, [0] * 30]
    points = heard(np.r_[labels[:60], [9] * 30][:, None])
    apart = margins_of(points, labels)[0][60:, 0, 0]
    together = margins_of(points, labels, np.minimum(np.arange(90), 60))[0][60:, 0, 0]
    assert together.max() < apart.min()
    assert together.mean() < apart.mean() / 2


def test_a_sound_is_found_among_backgrounds_and_distractors_that_every_label_has():
    labels, rng = np.arange(48) % 4, np.random.default_rng(2)
    sounds = np.repeat(rng.integers(4, 7, (48, 1)), 40, axis=1)
    sounds[:, 5:9], sounds[:, 20:24] = rng.integers(10, 30, (48, 1)), labels[:, None]
    margins, _ = margins_of(heard(sounds), labels)
    for its, label in zip(margins, labels, strict=True):
        [run] = spans.heard_in(its[:, label], np.inf)
        assert {21, 22} <= set(run) <= set(range(19, 25))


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
