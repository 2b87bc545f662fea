"""The report's sections, top to bottom.

A section is a module here, the template `templates/sections/NAME.html` and a line in `SECTIONS`.
Its `gather` returns the template's variables, or None when the workspace has nothing to show.
"""

from collections.abc import Callable
from dataclasses import dataclass

from earmark.report.reports import Context, Reports
from earmark.report.sections import (
    accuracy,
    audit,
    crawl,
    datasets,
    detections,
    history,
    labels,
    listeners,
    nights,
    precision,
    runs,
    studies,
    training,
    trend,
    truth,
)


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    gather: Callable[[Reports], Context | None]


SECTIONS = (
    Section("trend", "Is it getting better?", trend.gather),
    Section("runs", "Runs", runs.gather),
    Section("studies", "Studies", studies.gather),
    Section("training", "Training", training.gather),
    Section("labels", "AP per label", labels.gather),
    Section("accuracy", "Accuracy", accuracy.gather),
    Section("precision", "Precision@K", precision.gather),
    Section("truth", "Query or listeners", truth.gather),
    Section("detections", "Detections", detections.gather),
    Section("listeners", "Listeners", listeners.gather),
    Section("audit", "Suspect labels", audit.gather),
    Section("history", "Runs over time", history.gather),
    Section("crawl", "Fetched and lost", crawl.gather),
    Section("nights", "Night by night", nights.gather),
    Section("datasets", "Datasets", datasets.gather),
)
