from statistics import fmean

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from earmark.metrics.ranking import compute_metrics

# For two labels, whether a clip has it and its score. Few values, so that many tie.
judged = st.tuples(st.booleans(), st.integers(0, 5))
clips = st.lists(st.tuples(judged, judged), min_size=2, max_size=15)


def metrics_of(rows, scale=lambda scores: scores / 5):
    table = np.array(rows)
    targets, scores = table[..., 0].astype(bool), scale(table[..., 1]).astype(np.float32)
    assume(targets.any())
    found = compute_metrics("ab", targets, scores, targets.sum(axis=1).tolist())
    return {(each.metric, each.label): each.value for each in found}


@settings(max_examples=30)
@given(clips)
def test_ap_and_auc_follow_their_definitions_ties_included(rows):
    expected = {"ap": {}, "auc": {}}
    for label, column in zip("ab", zip(*rows, strict=True), strict=True):
        yes, no = ([score for has, score in column if has == side] for side in (True, False))
        if yes:
            precisions = (fmean(has for has, score in column if score >= cut) for cut in yes)
            expected["ap"][label] = fmean(precisions)
        if yes and no:
            expected["auc"][label] = fmean((a > b) + (a == b) / 2 for a in yes for b in no)
    found = metrics_of(rows)
    for metric, by_label in expected.items():
        assert {x: v for (name, x), v in found.items() if name == metric} == pytest.approx(by_label)
        mean = fmean(by_label.values()) if by_label else None
        assert found.get((f"m{metric}", None)) == pytest.approx(mean)


@settings(max_examples=20)
@given(clips, st.randoms())
def test_only_the_order_of_scores_counts_and_never_that_of_rows(rows, random):
    shuffled = random.sample(rows, len(rows))
    assert metrics_of(shuffled, lambda scores: scores**3 / 200) == pytest.approx(metrics_of(rows))
