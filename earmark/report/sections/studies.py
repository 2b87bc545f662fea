"""The weak-label paper's tables and figures, for each study."""

from earmark.report import charts, study_figures, study_tables
from earmark.report.reports import Context, Reports

_QUESTIONS = {
    "density": "What does it cost when a label's sound fills less of its clip?",
    "corruption": "What does it cost when labels are on the wrong clips?",
    "wild": "What does it cost to take labels from a search engine?",
}


def gather(reports: Reports) -> Context | None:
    studies = []
    for rows in study_tables.by_study(reports).values():
        summary, figures = rows["study_summary"], study_figures.figures(rows)
        tables = {study_tables.REPORTS[name]: study_tables.laid_out(rows[name]) for name in rows}
        del tables[study_tables.REPORTS["study_histogram"]]  # Its figure says the same.
        studies.append(
            {
                "summary": summary,
                "question": _QUESTIONS[summary[0]["kind"]],
                "caption": study_tables.caption(summary),
                "figures": {name: charts.finish(plot) for name, plot in figures.items()},
                "tables": [(title, t, {key: key for key in t[0]}) for title, t in tables.items()],
            }
        )
    return {"studies": studies} if studies else None
