"""Label-noise detection and cleaning decisions, on synthetic embeddings."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from earmark.curation.audit import hysteresis, label_margins
from earmark.curation.decisions import Consensus, LabelDecision, apply_votes
from earmark.curation.embeddings import NeighbourIndex, weighted_mean_pool
from earmark.curation.label_scores import GivenLabels, out_of_fold_scores
from earmark.curation.noise_model import estimate_noise
from earmark.workspace.schemas.datasets import ResolvedClip

SOUNDS = np.random.default_rng(0).normal(size=(40, 32))


def embeddings_of(sounds, noise=0.5):
    added = np.random.default_rng(1).normal(0, noise, (*np.shape(sounds), 32))
    return (SOUNDS[sounds] + added).astype(np.float16)


def scores_of(embeddings, labels, groups=None):
    targets = np.eye(max(labels) + 1, dtype=bool)[labels]
    groups = np.arange(len(labels)) if groups is None else groups
    found = out_of_fold_scores(
        list(embeddings), GivenLabels(targets, groups, np.zeros(len(labels), bool))
    )
    return np.stack([*found]), targets


def audited(sounds, labels, groups=None, noise=0.5):
    """The noise rate, and for each label the probability that it is wrong and the suggestion."""
    groups = np.arange(len(labels)) if groups is None else groups
    found, targets = scores_of(embeddings_of(sounds[:, None], noise), labels, groups)
    estimate = estimate_noise(found[:, 0], targets, ~targets, groups)
    return estimate.noise_rate, estimate.p_wrong[targets], estimate.suggested_label[targets]


def test_swapped_labels_and_outside_sounds_are_both_suspected():
    labels = np.arange(120) % 4
    sounds = labels.copy()
    sounds[:16] = (labels[:16] + 1) % 4
    sounds[16:32] = np.arange(10, 26)
    _, p_wrong, suggested = audited(sounds, labels)
    assert roc_auc_score(sounds != labels, p_wrong) == 1
    assert suggested[:16].tolist() == sounds[:16].tolist()
    assert set(suggested[32:]) == {-1}


@pytest.mark.parametrize(
    "others", [np.arange(60) % 30 + 10, (np.arange(60) + 1 + np.arange(60) % 5) % 6]
)
def test_the_noise_rate_is_found_whether_sounds_are_from_outside_or_swapped(others):
    labels = np.arange(240) % 6
    sounds = np.r_[others, labels[60:]]
    noise_rate, p_wrong, _ = audited(sounds, labels, noise=1.2)
    assert noise_rate == pytest.approx(0.25, abs=0.07)
    assert ((p_wrong > 0.5) == (sounds != labels)).mean() > 0.92


def test_one_swap_among_four_labels_is_found_though_it_scores_a_little_higher_than_usual():
    peaks = np.array([[0.6, 0.15, 0.14], [0.19, 0.04, 0.7], [0.15, 0.7, 0.07], [0.18, 0.04, 0.6]])
    given = np.eye(3, dtype=bool)[[0, 0, 1, 2]]
    estimate = estimate_noise(peaks, given, ~given, np.arange(4))
    assert estimate.suggested_label[given].tolist() == [-1, 2, -1, -1]


def test_a_clean_dataset_has_a_noise_rate_near_zero():
    labels = np.arange(60) % 3
    noise_rate, p_wrong, _ = audited(labels, labels)
    assert noise_rate < 0.01
    assert p_wrong.max() < 0.01


def test_one_odd_recording_in_many_clips_does_not_make_a_dataset_look_wrong():
    labels, sounds = np.r_[np.arange(90) % 3, [0] * 30], np.r_[np.arange(90) % 3, [1] * 30]
    assert audited(sounds, labels, np.minimum(np.arange(120), 90))[0] < 0.03


def test_clips_of_one_group_do_not_raise_each_others_scores():
    labels = np.r_[np.arange(60) % 3, [0] * 30]
    embeddings = embeddings_of(np.r_[labels[:60], [9] * 30][:, None])
    apart = scores_of(embeddings, labels)[0][60:, 0, 0]
    together = scores_of(embeddings, labels, np.minimum(np.arange(90), 60))[0][60:, 0, 0]
    assert together.max() < apart.min()
    assert together.mean() < apart.mean() / 2


def test_a_sound_is_found_among_backgrounds_and_distractors_that_every_label_has():
    labels, rng = np.arange(48) % 4, np.random.default_rng(2)
    sounds = np.repeat(rng.integers(4, 7, (48, 1)), 40, axis=1)
    sounds[:, 5:9], sounds[:, 20:24] = rng.integers(10, 30, (48, 1)), labels[:, None]
    for scores, own in zip(*scores_of(embeddings_of(sounds), labels), strict=True):
        [run] = hysteresis(label_margins(scores, own)[:, 0], np.inf)
        assert {21, 22} <= set(run) <= set(range(19, 25))


def test_silence_after_a_short_clip_does_not_move_it():
    sound = np.array([[1, 2, 0.3, 0.3], [3, 0, 0.3, 0.3]], "f")
    silence = np.tile(np.array([-5, 9, 0, 0], "f"), (8, 1))
    assert weighted_mean_pool(np.r_[sound, silence]) == pytest.approx([2, 1, 0.3, 0.3], abs=1e-3)
    assert weighted_mean_pool(silence) == pytest.approx(silence[0])


def test_the_nearest_neighbours_are_one_from_each_group():
    embeddings = [np.array([[1, 0], [0.8, 0.6]]), np.array([[0.6, 0.8]]), np.array([[-0.6, 0.8]])]
    index = NeighbourIndex.build(
        embeddings, [np.ones(len(p), "f") for p in embeddings], np.arange(3)
    )
    neighbours, similarity = index.nearest(np.array([[1, 0]], "f"), np.zeros(4, bool), 9)
    assert neighbours.tolist() == [[0, 2, 3]]
    assert similarity[0] == pytest.approx([1, 0.6, -0.6], abs=1e-3)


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
def test_votes_override_the_model_within_the_interval_voted_on(model, votes, kept):
    names = "c", "i", "local", None, None, "train", "g", ("dog",), "ready", None
    clip = ResolvedClip(*names, 0, 30, "sha", "path", 60, 0, None)
    consensus = [Consensus("i", "dog", *vote) for vote in votes]
    assert apply_votes(LabelDecision("", "model", model), clip, consensus).kept == kept
