import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from earmark.metrics.thresholds import best_threshold


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 8)), min_size=2, max_size=20))
def test_no_other_threshold_has_a_better_f1(clips):
    positive, eighths = map(np.array, zip(*clips, strict=True))
    assume(positive.any() and not positive.all())
    peaks = (eighths / 8).astype(np.float32)
    best = max(f1_score(positive, peaks >= peak) for peak in set(peaks))
    assert f1_score(positive, peaks >= best_threshold(positive, peaks)) == pytest.approx(best)


def test_the_threshold_lies_midway_between_the_classes():
    peaks = np.array([0.875, 0.125, 0.75, 0.25], np.float32)
    assert best_threshold(peaks > 0.6, peaks) == 0.5
    assert best_threshold(peaks > 0.2, peaks) == 0.1875


@pytest.mark.parametrize("positive", [True, False])
def test_a_label_that_validation_cannot_judge_gets_one_half(positive):
    assert best_threshold(np.full(2, positive), np.array([0.9, 0.8], np.float32)) == 0.5
