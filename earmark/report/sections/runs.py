"""The runs side by side, one table for each test set."""

from earmark.report.reports import Context, Reports, grouped, outside_studies


def gather(reports: Reports) -> Context | None:
    test_sets = grouped(outside_studies(reports.rows("leaderboard")), "dataset")
    return {"test_sets": test_sets} if test_sets else None


def leaders(reports: Reports, at_most: int) -> dict[str, list[str]]:
    """Each test set's best runs, best first. A chart of thirty runs would show nothing."""
    test_sets = grouped(outside_studies(reports.rows("leaderboard")), "dataset")
    return {name: [row["run"] for row in rows[:at_most]] for name, rows in test_sets.items()}
