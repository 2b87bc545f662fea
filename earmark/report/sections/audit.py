"""The labels and searches that an audit doubts most, and what `clean` did about them."""

from earmark.report.reports import Context, Reports, grouped


def gather(reports: Reports) -> Context | None:
    names = {"labels": "worst_labels", "queries": "worst_queries", "cleaned": "cleaning"}
    found = {key: grouped(reports.rows(name), "dataset") for key, name in names.items()}
    return found if any(found.values()) else None
