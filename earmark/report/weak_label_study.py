"""The tables and figures of the density, corruption and wild studies, as in the weak-label paper.

Each metric is shown beside its 95 % confidence interval over seeds.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from earmark.progress import pluralise
from earmark.report import charts
from earmark.report.formats import small_sample_warning
from earmark.report.queries import Context, ReportReader, Row, group_by
from earmark.report.study_outputs import StudyOutputs, StudyTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUESTIONS = {
    "density": "How much does mAP drop when a label's sound fills less of its clip?",
    "corruption": "How much does mAP drop with label noise?",
    "wild": "How much does mAP drop when the labels are search queries?",
}
_TABLE_TITLES = {
    "study_summary": "mAP and MAUC",
    "study_best_and_worst": "Best and worst labels",
    "study_drops": "Largest drops",
    "study_histogram": "Clips per label",
}
_METRIC_HEADINGS = {
    "density": "Label density",
    "map": "mAP",
    "map_change": "mAP change",
    "map_change_percent": "Relative",
    "published_map": "Published mAP",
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
_OUR_COLOUR, _PUBLISHED_COLOUR = charts.PALETTE[:2]


def gather_section(reports: ReportReader) -> Context | None:
    """The HTML report's section on these studies."""
    studies = []
    for rows in _rows_by_study(reports).values():
        summary, figures = rows["study_summary"], _draw_figures(rows)
        tables = {_TABLE_TITLES[name]: format_table(rows[name]) for name in rows}
        del tables[_TABLE_TITLES["study_histogram"]]  # Its figure says the same.
        studies.append(
            {
                "summary": summary,
                "question": _QUESTIONS[summary[0]["kind"]],
                "caption": caption(summary),
                "figures": {name: charts.to_chart(ax) for name, ax in figures.items()},
                "tables": [(title, t, {key: key for key in t[0]}) for title, t in tables.items()],
            }
        )
    return {"studies": studies} if studies else None


def _rows_by_study(reports: ReportReader) -> dict[str, dict[str, list[Row]]]:
    """Each study's rows of each report, for the studies that have results."""
    rows = {name: group_by(reports.rows(name), "study") for name in _TABLE_TITLES}
    return {
        study: {name: rows[name][study] for name in _TABLE_TITLES if study in rows[name]}
        for study in rows["study_summary"]
    }


def gather_outputs(reports: ReportReader, study: str) -> StudyOutputs:
    rows = _rows_by_study(reports)[study]
    summary = rows["study_summary"]

    tables = {
        name.removeprefix("study_"): StudyTable(table, format_table(table))
        for name, table in rows.items()
    }
    return StudyOutputs(
        tables, partial(_draw_figures, rows), caption(summary), summary[0]["simulated"]
    )


def format_table(rows: Sequence[Row]) -> list[dict[str, str]]:
    """One study's rows as text, under their headings. Empty columns are dropped."""
    used = [name for name in _METRIC_HEADINGS if any(row.get(name) is not None for row in rows)]
    return [
        {
            **_row_headings(row),
            **{_METRIC_HEADINGS[name]: _format_metric(row, name) for name in used},
        }
        for row in rows
    ]


def _condition_title(condition: str) -> str:
    if condition.startswith("pad"):
        return "as labelled" if condition == "pad0" else f"±{condition.removeprefix('pad')} s"
    if condition.startswith("r"):
        rate = float(condition.removeprefix("r"))
        return f"r = {rate:g} ({rate / 2:g} % moved)"
    return condition


def caption(summary: Sequence[Row]) -> str:
    """The model, dataset, seeds, test set size and caveats to show with any of a study's tables."""
    study = summary[0]
    spread = (
        f"Mean of {study['seeds']} seeds ± its 95 % confidence interval; changes are paired by seed"
        if study["seeds"] > 1
        else "One seed, so no confidence intervals"
    )
    simulated = " Simulated." if study["simulated"] else ""
    published = " Published results are for the paper's full data." * bool(study["published_map"])
    clips = pluralise(study["test_clips"], "test clip[s]")
    size = f"{clips}. {small_sample_warning(study['test_clips'])}".rstrip()
    return f"{study['model']} on {study['dataset']}. {spread}. {size}{simulated}{published}"


def _row_headings(row: Row) -> dict[str, str]:
    if "clips" in row:
        return {"Clips": row["clips"]}
    names = {"Training set": _condition_title(row["condition"])}
    if "among" in row:
        names["Among"] = row["among"]
    if "label" in row:
        names["Label"] = "(mean)" if row["label"] is None else row["label"]
    return names


def _format_metric(row: Row, name: str) -> str:
    value, interval = row[name], row.get(f"{name}_ci")
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if name.endswith("_percent"):
        return f"{value:+.1f} %"
    sign = "+" if name.endswith("_change") else ""
    return f"{value:{sign}.3f}" + ("" if interval is None else f" ± {interval:.3f}")


def _draw_figures(rows: Mapping[str, Sequence[Row]]) -> dict[str, Axes]:
    return {
        "map": _plot_map(rows["study_summary"]),
        "drop": _plot_drop(rows["study_summary"]),
        "histogram": _plot_histogram(rows["study_histogram"]),
    }


def _plot_map(summary: Sequence[Row]) -> Axes:
    ax = _condition_axes(summary, "mAP")
    _plot_with_error_bars(
        ax, summary, [row["map"] for row in summary], [row["map_ci"] for row in summary]
    )
    published = [
        (x, row["published_map"])
        for x, row in zip(_x_positions(summary), summary, strict=True)
        if row["published_map"] is not None
    ]
    if published:
        ax.plot(*zip(*published, strict=True), "D", color=_PUBLISHED_COLOUR, label="published")
        ax.legend()
    low, high = ax.get_ylim()
    ax.set_ylim(min(0, max(low, -0.02)), min(high, 1.02))
    return ax


def _plot_drop(summary: Sequence[Row]) -> Axes:
    """The right-hand axis of the paper's figure 3, with the paired interval on the same scale."""
    ax, baseline = _condition_axes(summary, "Drop in mAP, %"), summary[0]["map"]
    drops = [-(row["map_change_percent"] or 0) for row in summary]
    _plot_with_error_bars(
        ax, summary, drops, [100 * (row["map_change_ci"] or 0) / baseline for row in summary]
    )
    ax.axhline(0, color=charts.MUTED, linewidth=0.8)
    return ax


def _plot_histogram(bins: Sequence[Row]) -> Axes:
    ax = charts.new_axes("Clips per label", "Labels")
    for split, shift in (("train", -0.2), ("test", 0.2)):
        positions = [x + shift for x in range(len(bins))]
        ax.bar(positions, [row[f"{split}_labels"] for row in bins], 0.4, label=split)
    ax.set_xticks(range(len(bins)), [row["clips"] for row in bins], rotation=45 * (len(bins) > 5))
    ax.legend()
    return ax


def _condition_axes(summary: Sequence[Row], y_title: str) -> Axes:
    if summary[0]["kind"] == "corruption":
        return charts.new_axes("Corruption rate r, %", y_title)
    ax = charts.new_axes("Training set", y_title)
    ax.set_xticks(_x_positions(summary), [_condition_title(row["condition"]) for row in summary])
    ax.set_xlim(-0.5, len(summary) - 0.5)
    return ax


def _x_positions(summary: Sequence[Row]) -> list[float]:
    return [x if row["rate"] is None else row["rate"] for x, row in enumerate(summary)]


def _plot_with_error_bars(
    ax: Axes, summary: Sequence[Row], values: Sequence[float], intervals: Sequence[float | None]
) -> None:
    line = "o" if summary[0]["kind"] == "wild" else "o-"
    errors = [interval or 0 for interval in intervals]
    ax.errorbar(
        _x_positions(summary),
        values,
        errors,
        fmt=line,
        color=_OUR_COLOUR,
        elinewidth=1,
        capsize=3,
        label="here",
    )
