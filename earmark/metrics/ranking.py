"""AP, ROC-AUC and accuracy, as scikit-learn defines them. Arrays are (clips, labels)."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score, roc_auc_score

from earmark.workspace.schemas.runs import MetricRow

Targets = NDArray[np.bool_]
Scores = NDArray[np.floating[Any]]


def average_precisions(targets: Targets, scores: Scores) -> dict[int, float]:
    """By column. A label with no positive clip has no AP."""
    columns = np.flatnonzero(targets.any(axis=0))
    return {int(c): float(average_precision_score(targets[:, c], scores[:, c])) for c in columns}


def roc_aucs(targets: Targets, scores: Scores) -> dict[int, float]:
    """By column. A label needs a positive and a negative clip to have one."""
    columns = np.flatnonzero(targets.any(axis=0) & ~targets.all(axis=0))
    return {int(c): float(roc_auc_score(targets[:, c], scores[:, c])) for c in columns}


def mean_average_precision(targets: Targets, scores: Scores) -> float:
    return fmean(average_precisions(targets, scores).values())


def compute_metrics(
    labels: Sequence[str], targets: Targets, scores: Scores, label_counts: Sequence[int]
) -> list[MetricRow]:
    """AP and ROC-AUC for each label, their means, and accuracy if no clip has two labels.

    `label_counts` is each clip's number of labels, including any that the model does not know.
    """
    n = len(targets)
    aps, aucs = average_precisions(targets, scores), roc_aucs(targets, scores)
    metrics = [MetricRow("ap", labels[column], ap, n) for column, ap in aps.items()]
    metrics += [MetricRow("auc", labels[column], auc, n) for column, auc in aucs.items()]
    metrics.append(MetricRow("map", None, fmean(aps.values()), n))
    if aucs:
        metrics.append(MetricRow("mauc", None, fmean(aucs.values()), n))
    if max(label_counts) == 1 and len(labels) > 1:  # With one label, no answer could be wrong.
        # Background clips have no correct label, so they are not counted.
        n_correct = targets[np.arange(n), scores.argmax(axis=1)].sum()
        metrics.append(
            MetricRow("accuracy", None, n_correct / sum(label_counts), sum(label_counts))
        )
    return metrics
