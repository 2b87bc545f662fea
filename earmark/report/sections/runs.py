"""The runs side by side, one table for each test set."""

from earmark.report.reports import Context, Reports, grouped, outside_studies


def gather(reports: Reports) -> Context | None:
    test_sets = grouped(outside_studies(reports.rows("leaderboard")), "dataset")
    return {"test_sets": test_sets} if test_sets else None
