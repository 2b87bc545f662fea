"""The datasets, and how their clips are spread over the labels."""

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row, grouped

_NAMED_UP_TO = 20  # With more labels than this, a histogram shows only their ranks.


def gather(reports: Reports) -> Context | None:
    sizes = reports.rows("dataset_sizes")
    # Widening, corruption and mixing keep each label's count, so their histograms would be copies.
    copies = {row["dataset"] for row in sizes if row["made_by"] in ("expand", "corrupt", "mix")}
    histograms = grouped(reports.rows("label_histogram"), "dataset")
    drawn = [(rows, _histogram(rows)) for name, rows in histograms.items() if name not in copies]
    return {"sizes": sizes, "drawn": drawn} if sizes else None


def _histogram(labels: list[Row]) -> Chart:
    return _named_bars(labels) if len(labels) <= _NAMED_UP_TO else _ranked(labels)


def _named_bars(labels: list[Row]) -> Chart:
    plot = charts.axes("clips", "", (4.2, 0.7 + 0.24 * len(labels)))
    legend, ranks = charts.colours(["train", "val", "test"]), [row["rank"] for row in labels]
    starts = [0] * len(labels)
    for split, colour in legend.items():
        counts = [row[split] for row in labels]
        plot.barh(ranks, counts, 0.65, left=starts, color=colour)
        starts = [start + count for start, count in zip(starts, counts, strict=True)]
    plot.set_yticks(ranks, [charts.short(row["label"]) for row in labels])
    plot.set_ylim(len(labels) + 0.6, 0.4)
    plot.grid(visible=False)
    charts.count_along_x(plot)
    return charts.finish(plot, legend)


def _ranked(labels: list[Row]) -> Chart:
    plot = charts.axes("labels, from the commonest", "clips")
    plot.stairs([row["clips"] for row in labels], fill=True)
    if labels[0]["clips"] > 30 * labels[-1]["clips"]:  # As in AudioSet, where music dwarfs all.
        plot.set_yscale("log")
        plot.yaxis.set_major_formatter("{x:,.0f}")
        plot.minorticks_off()
    return charts.finish(plot)
