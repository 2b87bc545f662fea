import numpy as np
import pytest

from earmark.metrics.ranking import compute_metrics


def metrics_of(targets, scores, label_counts=None):
    targets, scores = np.array(targets, bool), np.array(scores, np.float32)
    counts = label_counts or targets.sum(axis=1).tolist()
    labels = "abc"[: targets.shape[1]]
    return {(m.metric, m.label): m.value for m in compute_metrics(labels, targets, scores, counts)}


def test_ap_and_auc_are_the_textbooks():
    found = metrics_of([[1], [0], [1], [0]], [[0.9], [0.8], [0.7], [0.1]])
    assert found["ap", "a"] == pytest.approx((1 + 2 / 3) / 2)
    assert found["auc", "a"] == 0.75


def test_tied_scores_do_not_depend_on_the_order_of_rows():
    tied = [[0.5]] * 4
    assert metrics_of([[1], [0], [0], [0]], tied)["ap", "a"] == 0.25
    assert metrics_of([[0], [0], [0], [1]], tied)["ap", "a"] == 0.25


def test_a_label_with_no_positive_is_left_out_of_the_means():
    found = metrics_of([[1, 0, 0], [0, 1, 0]], [[0.9, 0.1, 0.5], [0.1, 0.9, 0.5]])
    assert ("ap", "c") not in found
    assert (found["map", None], found["mauc", None]) == (1, 1)


def test_a_label_on_every_clip_has_no_auc():
    assert ("mauc", None) not in metrics_of([[1], [1]], [[0.9], [0.1]])


def test_accuracy_is_only_for_single_label_data():
    assert ("accuracy", None) not in metrics_of([[1, 1], [0, 1]], [[0.9, 0.1], [0.1, 0.9]])


def test_a_model_of_one_label_has_no_accuracy():
    assert ("accuracy", None) not in metrics_of([[1], [0]], [[0.1], [0.9]])


def test_accuracy_skips_background_and_counts_an_unknown_label_as_wrong():
    found = metrics_of([[1, 0], [0, 0], [0, 0]], [[0.9, 0.1]] * 3, label_counts=[1, 1, 0])
    assert found["accuracy", None] == 0.5
