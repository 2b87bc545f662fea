import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from earmark.metrics.thresholds import best_f1_threshold, choose_thresholds, follow_answers


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 8)), min_size=2, max_size=20))
def test_no_other_threshold_has_a_better_f1(clips):
    positive, eighths = map(np.array, zip(*clips, strict=True))
    assume(positive.any() and not positive.all())
    peaks = (eighths / 8).astype(np.float32)
    best = max(f1_score(positive, peaks >= peak) for peak in set(peaks))
    assert f1_score(positive, peaks >= best_f1_threshold(positive, peaks)) == pytest.approx(best)


def test_the_threshold_lies_midway_between_the_classes():
    peaks = np.array([0.875, 0.125, 0.75, 0.25], np.float32)
    assert best_f1_threshold(peaks > 0.6, peaks) == 0.5
    assert best_f1_threshold(peaks > 0.2, peaks) == 0.1875


@pytest.mark.parametrize("positive", [True, False])
def test_a_label_that_validation_cannot_judge_gets_one_half(positive):
    assert best_f1_threshold(np.full(2, positive), np.array([0.9, 0.8], np.float32)) == 0.5


def threshold_for(positives, background):
    """Of one label. A positive clip is its peak, and a background clip its windows' scores."""
    clips = [np.array(scores, float).reshape(-1, 1) for scores in [*positives, *background]]
    return choose_thresholds(np.arange(len(clips))[:, None] < len(positives), clips)[0]


def test_hours_of_background_raise_a_threshold_to_one_alarm_an_hour():
    two_hours = [0.1] * 1435 + [0.61, 0.62, 0.63, 0.64, 0.65]
    positives = [0.3, 0.35, 0.9, 0.9, 0.9]
    assert threshold_for(positives, [[0.1]]) == pytest.approx(0.2)
    assert sum(score >= threshold_for(positives, [two_hours]) for score in two_hours) == 2


def test_a_background_clip_that_holds_the_sound_is_ignored_as_an_outlier():
    assert threshold_for([0.5, 0.6, 0.9], [[0.95], *[[0.1]] * 9]) == pytest.approx(0.3)


def test_quiet_background_brings_a_high_threshold_down_to_one_half():
    assert threshold_for([0.98, 0.99], [[0.3]]) == 0.5


def test_background_never_silences_a_label():
    assert threshold_for([0.5, 0.6, 0.9], [[0.99], [0.1]]) == 0.6


def test_a_label_with_one_clip_is_shrunk_towards_a_label_with_many():
    targets = np.array([[True, False]] * 200 + [[False, True]])
    peaks = np.where(targets, [0.9, 0.04], [0.5, 0.02])
    many, one = choose_thresholds(targets, list(peaks[:, None]))
    assert 0.6 < many < 0.7
    assert 0.15 < one < many


def test_a_threshold_moves_between_the_answers_and_other_labels_keep_theirs():
    correct, scores = np.array([True, True, False, False]), np.array([0.99, 0.98, 0.7, 0.6])
    start, labels = np.array([0.5, 0.4]), np.zeros(4, int)
    moved, other = follow_answers(start, labels, correct, scores, is_fine_tuned=False)
    assert 0.7 < moved < 0.98
    assert other == 0.4


def test_answers_of_only_no_move_a_threshold_only_if_the_model_has_not_learnt_them():
    answers = np.array([0.5]), np.zeros(2, int), np.zeros(2, bool), np.array([0.7, 0.6])
    assert follow_answers(*answers, is_fine_tuned=True) == pytest.approx([0.5])
    assert follow_answers(*answers, is_fine_tuned=False) > 0.7
