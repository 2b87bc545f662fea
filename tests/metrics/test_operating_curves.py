import numpy as np
import pytest
from scipy.special import logit

from earmark.metrics.operating_curves import LOGITS, OperatingCurve, index_for, threshold_at


def background(seed, hours):
    """Clips of 30 s with a peak every 5 s, of which 720 e^−x an hour exceed x − 3."""
    clips = np.full((round(120 * hours), 60), -20.0)
    clips[:, 5::10] = np.random.default_rng(seed).exponential(size=(len(clips), 6)) - 3
    return list(clips)


@pytest.mark.parametrize("target", [2, 15, 60])
def test_the_threshold_keeps_all_labels_together_to_the_rate(target):
    curves = [OperatingCurve.measure(np.full(9, 20), 9, background(s, 5), 2) for s in range(3)]
    true_rate = 3 * 720 * np.exp(-(logit(threshold_at(index_for(curves, target))) + 3))
    assert true_rate == pytest.approx(target, rel=0.35)
    assert curves[0].negative_hours == 5


def test_recall_is_the_share_of_peaks_that_reach_the_threshold():
    curve = OperatingCurve.measure(np.array([0.55, 2.05, 2.05, 7.05]), 4, background(0, 1), 2)
    assert [curve.recall[np.searchsorted(LOGITS, x)] for x in (0, 1, 3, 8)] == [1, 0.75, 0.25, 0]


def test_a_background_clip_that_holds_the_sound_does_not_raise_the_threshold():
    clean = background(0, 1)
    with_stray = [np.full(60, 8.0), *clean]
    first, second = (OperatingCurve.measure(np.full(9, 6), 9, x, 2) for x in (clean, with_stray))
    assert first == second


def test_with_no_audio_that_lacks_the_label_the_threshold_is_a_half():
    curve = OperatingCurve.measure(np.full(3, 6), 3, [], 2)
    assert threshold_at(index_for([curve], 15)) == pytest.approx(0.5)
