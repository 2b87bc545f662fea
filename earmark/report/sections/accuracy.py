"""Accuracy against chance, and what the best run on each test set takes one label for."""

from matplotlib.colors import LinearSegmentedColormap

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row, grouped

_MOST_LABELS, _MOST_COUNTED = 60, 20


def gather(reports: Reports) -> Context | None:
    test_sets = grouped((r for r in reports.rows("accuracy") if not r["in_a_grid"]), "dataset")
    if not test_sets:
        return None
    confusions = grouped(reports.rows("confusion"), "dataset")
    drawn = []
    for name, rows in test_sets.items():
        cells = [cell for cell in confusions[name] if cell["run"] == rows[0]["run"]]
        drawn.append((rows, _matrix(cells) if rows[0]["labels"] <= _MOST_LABELS else None))
    return {"drawn": drawn}


def _matrix(cells: list[Row]) -> Chart:
    labels = sorted({cell[side] for cell in cells for side in ("label", "predicted")})
    place = {label: number for number, label in enumerate(labels)}
    side_in = 2.6 + 0.17 * len(labels)
    plot = charts.axes("taken for", "label", (side_in, side_in))
    shades = LinearSegmentedColormap.from_list("", ["#e9f1f5", charts.PALETTE[0]])
    for cell in cells:
        x, y = place[cell["predicted"]], place[cell["label"]]
        plot.bar(x, 0.94, 0.94, y - 0.47, color=shades(cell["share"]))
        if len(labels) <= _MOST_COUNTED:
            ink = "white" if cell["share"] > 0.55 else charts.INK
            plot.text(x, y, cell["clips"], ha="center", va="center", color=ink, size=8)
    names = list(map(charts.short, labels))
    plot.set_xticks(range(len(labels)), names, rotation=45, ha="right", rotation_mode="anchor")
    plot.set_yticks(range(len(labels)), names)
    plot.set(xlim=(-0.5, len(labels) - 0.5), ylim=(len(labels) - 0.5, -0.5))
    return charts.finish(plot)
