"""The report's sections, top to bottom.

A section is a `gather` function, the template `templates/sections/NAME.html` and a line in
`SECTIONS`. The function returns the template's variables, or None when there is nothing to show.
"""

from collections.abc import Callable
from dataclasses import dataclass

from earmark.report import query_truth_study, weak_label_study
from earmark.report.queries import Context, ReportReader
from earmark.report.sections import data, detections, evaluation, monitoring, training


@dataclass(frozen=True)
class ReportSection:
    name: str
    title: str
    gather: Callable[[ReportReader], Context | None]


SECTIONS = (
    ReportSection("trend", "Is it getting better?", training.gather_trend),
    ReportSection("monitoring", "Events, night by night", monitoring.gather_monitoring),
    ReportSection("answers", "On your own recordings", evaluation.gather_answers),
    ReportSection("expected", "What to expect", evaluation.gather_expected),
    ReportSection("runs", "Runs", evaluation.gather_runs),
    ReportSection("nights", "Nightly downloads", data.gather_nights),
    ReportSection("crawl", "Fetched and lost", data.gather_crawl),
    ReportSection("studies", "Studies", weak_label_study.gather_section),
    ReportSection("training", "Training", training.gather_training),
    ReportSection("labels", "AP per label", evaluation.gather_labels),
    ReportSection("accuracy", "Accuracy", evaluation.gather_accuracy),
    ReportSection("precision", "Precision@K", evaluation.gather_precision),
    ReportSection("truth", "Query or annotators", query_truth_study.gather_section),
    ReportSection("detections", "Detections", detections.gather_detections),
    ReportSection("listeners", "Annotators", data.gather_listeners),
    ReportSection("audit", "Label noise", data.gather_audit),
    ReportSection("history", "Runs over time", training.gather_history),
    ReportSection("datasets", "Datasets", data.gather_datasets),
)
