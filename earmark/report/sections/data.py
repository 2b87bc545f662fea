"""The sections on the data: datasets, download yield, nightly growth and label quality."""

from itertools import groupby
from operator import itemgetter

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.queries import Context, ReportReader, Row, group_by

_MAX_NAMED_LABELS = 20  # With more labels than this, a histogram shows only their ranks.
_RATER_NAMES = {"human": "annotators", "simulated": "simulated annotators"}


def gather_datasets(reports: ReportReader) -> Context | None:
    """The size of each dataset, and its clips per label."""
    sizes = reports.rows("dataset_sizes")
    # These stages keep each label's count, so the histogram would repeat the parent's.
    derived = {row["dataset"] for row in sizes if row["made_by"] in ("expand", "corrupt", "mix")}
    histograms = group_by(reports.rows("label_histogram"), "dataset")
    panels = [
        (rows, _label_histogram(rows)) for name, rows in histograms.items() if name not in derived
    ]
    return {"sizes": sizes, "panels": panels} if sizes else None


def _label_histogram(labels: list[Row]) -> Chart:
    return _bars_by_label(labels) if len(labels) <= _MAX_NAMED_LABELS else _bars_by_rank(labels)


def _bars_by_label(labels: list[Row]) -> Chart:
    ax = charts.new_axes("clips", "", (4.2, 0.7 + 0.24 * len(labels)))
    legend, ranks = charts.assign_colours(["train", "val", "test"]), [row["rank"] for row in labels]
    starts = [0] * len(labels)
    for split, colour in legend.items():
        counts = [row[split] for row in labels]
        ax.barh(ranks, counts, 0.65, left=starts, color=colour)
        starts = [start + count for start, count in zip(starts, counts, strict=True)]
    ax.set_yticks(ranks, [charts.truncate(row["label"]) for row in labels])
    ax.set_ylim(len(labels) + 0.6, 0.4)
    ax.grid(visible=False)
    charts.use_integer_x_axis(ax)
    return charts.to_chart(ax, legend)


def _bars_by_rank(labels: list[Row]) -> Chart:
    ax = charts.new_axes("labels, from the commonest", "clips")
    ax.stairs([row["clips"] for row in labels], fill=True)
    if labels[0]["clips"] > 30 * labels[-1]["clips"]:  # As in AudioSet, where music dwarfs all.
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.minorticks_off()
    return charts.to_chart(ax)


def gather_crawl(reports: ReportReader) -> Context | None:
    """The download yield of each label, and why items were lost."""
    yields = group_by(reports.rows("label_yield"), "dataset")
    losses = group_by(reports.rows("losses"), "dataset")
    rot = {row["dataset"]: row for row in reports.rows("link_rot") if row["label"] is None}
    datasets = [
        {"name": name, "labels": labels, "losses": losses.get(name), "rot": rot.get(name)}
        for name, labels in yields.items()
        if name in rot or name in losses  # A list that was never fetched has nothing to show.
    ]
    datasets.sort(key=lambda each: len(each["losses"] or ()), reverse=True)
    return {"datasets": datasets} if datasets else None


def gather_nights(reports: ReportReader) -> Context | None:
    """A nightly crawl's growth, its latest night's yield, and its failures."""
    growth, last_night = reports.rows("growth"), reports.rows("last_night")
    # After one night, all of this would repeat the section on what was fetched and lost.
    if not last_night or len({row["night"] for row in (*growth, *last_night)}) < 2:
        return None
    series = [nights for nights in group_by(growth, "dataset").values() if len(nights) > 1]
    return {
        "last_night": last_night,
        "panels": [(nights, _growth_chart(nights)) for nights in series],
        "failures": reports.rows("failures"),
    }


def _growth_chart(nights: list[Row]) -> Chart:
    total, new = charts.new_stacked_axes("", ["items in all", "new items"])
    charts.plot_line(total, nights, ("night", "items"), charts.PALETTE[0])
    total.set_ylim(bottom=0)
    new.bar([row["night"] for row in nights], [row["new_items"] for row in nights])
    charts.use_date_x_axis(new, nights[0]["night"], nights[-1]["night"])
    return charts.to_chart(new)


def gather_audit(reports: ReportReader) -> Context | None:
    """The labels and queries with the most label noise, and what `clean` did about them."""
    names = {"labels": "worst_labels", "queries": "worst_queries", "cleaned": "cleaning"}
    context = {key: group_by(reports.rows(name), "dataset") for key, name in names.items()}
    return context if any(context.values()) else None


def gather_listeners(reports: ReportReader) -> Context | None:
    """Each label's precision on the blind sample, and inter-annotator agreement."""
    labels = map(_format_precision, reports.rows("crawl_precision"))
    samples = [list(rows) for _, rows in groupby(labels, itemgetter("dataset", "truth"))]
    judged = [rows for rows in samples if any(row["judged"] or row["waiting"] for row in rows)]
    agreement = [row | {"who": _RATER_NAMES[row["truth"]]} for row in reports.rows("agreement")]
    return {"samples": judged, "agreement": agreement} if judged or agreement else None


def _format_precision(row: Row) -> Row:
    interval = f"{row['low']:.2f}–{row['high']:.2f}" if row["judged"] else None
    return row | {"who": _RATER_NAMES[row["truth"]], "interval": interval}
