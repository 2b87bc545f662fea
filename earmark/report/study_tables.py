"""A study's reports, laid out as the paper's tables: each figure beside its interval."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from earmark.progress import counted
from earmark.report.exhibit import Exhibit, Table
from earmark.report.formats import caution
from earmark.report.reports import Reports, Row, grouped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REPORTS = {
    "study_summary": "MAP and MAUC",
    "study_best_and_worst": "Best and worst labels",
    "study_drops": "Largest drops",
    "study_histogram": "Clips per label",
}
_FIGURES = {
    "density": "Label density",
    "map": "MAP",
    "map_change": "MAP change",
    "map_change_percent": "Relative",
    "published_map": "Published MAP",
    "mauc": "MAUC",
    "mauc_change": "MAUC change",
    "published_mauc": "Published MAUC",
    "baseline_ap": "Baseline AP",
    "baseline_auc": "Baseline AUC",
    "ap": "AP",
    "auc": "AUC",
    "curated_ap": "Curated AP",
    "curated_auc": "Curated AUC",
    "ap_change": "AP change",
    "ap_change_percent": "Relative",
    "train_labels": "Labels in training",
    "test_labels": "Labels in test",
}


def by_study(reports: Reports) -> dict[str, dict[str, list[Row]]]:
    """Each study's rows of each report, for the studies that have results."""
    rows = {name: grouped(reports.rows(name), "study") for name in REPORTS}
    return {
        study: {name: rows[name][study] for name in REPORTS if study in rows[name]}
        for study in rows["study_summary"]
    }


def exhibit(reports: Reports, study: str) -> Exhibit:
    rows = by_study(reports)[study]
    summary = rows["study_summary"]

    def figures() -> dict[str, "Axes"]:
        from earmark.report import study_figures  # Loads matplotlib.

        return study_figures.figures(rows)

    tables = {name.removeprefix("study_"): Table(its, laid_out(its)) for name, its in rows.items()}
    return Exhibit(tables, figures, caption(summary), summary[0]["simulated"])


def laid_out(rows: Sequence[Row]) -> list[dict[str, str]]:
    """One study's rows as text, under their headings. A column with nothing in it is dropped."""
    used = [name for name in _FIGURES if any(row.get(name) is not None for row in rows)]
    return [
        {**_names(row), **{_FIGURES[name]: _figure(row, name) for name in used}} for row in rows
    ]


def condition_title(condition: str) -> str:
    if condition.startswith("pad"):
        return "as labelled" if condition == "pad0" else f"±{condition.removeprefix('pad')} s"
    if condition.startswith("r"):
        rate = float(condition.removeprefix("r"))
        return f"r = {rate:g} ({rate / 2:g} % moved)"
    return condition


def caption(summary: Sequence[Row]) -> str:
    """What the figures are, for wherever a table is shown."""
    study = summary[0]
    spread = (
        f"Mean of {study['seeds']} seeds ± its 95 % interval; changes are paired by seed"
        if study["seeds"] > 1
        else "One seed, so no intervals"
    )
    simulated = " Simulated." if study["simulated"] else ""
    published = " Published figures are for the paper's full data." * bool(study["published_map"])
    clips = counted(study["test_clips"], "test clip[s]")
    size = f"{clips}. {caution(study['test_clips'])}".rstrip()
    return f"{spread}. {size}{simulated}{published}"


def _names(row: Row) -> dict[str, str]:
    if "clips" in row:
        return {"Clips": row["clips"]}
    names = {"Training set": condition_title(row["condition"])}
    if "among" in row:
        names["Among"] = row["among"]
    if "label" in row:
        names["Label"] = "(mean)" if row["label"] is None else row["label"]
    return names


def _figure(row: Row, name: str) -> str:
    value, interval = row[name], row.get(f"{name}_ci")
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if name.endswith("_percent"):
        return f"{value:+.1f} %"
    sign = "+" if name.endswith("_change") else ""
    return f"{value:{sign}.3f}" + ("" if interval is None else f" ± {interval:.3f}")
