import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from earmark.metrics.bootstrap import paired_bootstrap_map, weighted_map


def targets_and_scores(n, *skills, seed=0):
    """Three labels in turn, and the scores of models whose noise is shared."""
    rng = np.random.default_rng(seed)
    targets = np.eye(3, dtype=bool)[np.arange(n) % 3]
    noise = rng.normal(size=(n, 3))
    return targets, [skill * targets + noise for skill in skills]


def test_a_resample_is_scikit_learns_map_with_its_groups_repeated():
    targets, [scores] = targets_and_scores(40, 1)
    scores, group_of = scores.round(), np.arange(40) // 4  # Rounded, so that many are tied.
    counts = np.random.default_rng(1).integers(0, 3, (10, 5))
    drawn = [np.repeat(np.arange(40), each[group_of]) for each in counts.T]
    expected = [average_precision_score(targets[rows], scores[rows]) for rows in drawn]
    assert weighted_map(targets, scores, group_of, counts.astype(float)) == pytest.approx(expected)


def test_pairing_tells_models_apart_whose_own_intervals_overlap():
    weak, strong, identical = paired_bootstrap_map(
        *targets_and_scores(90, 1, 1.2, 1), list(map(str, range(90)))
    )
    assert strong.interval[0] < weak.interval[1]
    assert [(strong - weak).outcome, (weak - strong).outcome] == ["better", "worse"]
    assert ((identical - weak).outcome, (identical - weak).interval) == ("cannot tell yet", (0, 0))


def test_duplicates_within_a_group_do_not_narrow_the_interval():
    targets, [scores] = targets_and_scores(30, 1)
    groups, thrice = np.arange(30).astype(str), np.tile(np.arange(30), 3)
    [once] = paired_bootstrap_map(targets, [scores], groups)
    [copied] = paired_bootstrap_map(targets[thrice], [scores[thrice]], groups[thrice])
    assert copied.interval == pytest.approx(once.interval)


def test_a_handful_of_groups_gives_no_interval_and_no_outcome():
    bad, perfect = paired_bootstrap_map(
        *targets_and_scores(90, -9, 9), [str(n // 10) for n in range(90)]
    )
    assert (perfect.value, perfect.interval) == (1, (None, None))
    assert (perfect - bad).outcome == "cannot tell yet"
