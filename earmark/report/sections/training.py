"""Each run's training curves, with the epoch that was kept."""

from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row, grouped, outside_studies

_NEWEST_RUNS = 9
_CURVES = {
    "train_loss": "training loss",
    "val_loss": "validation loss",
    "val_map": "validation MAP",
}


def gather(reports: Reports) -> Context | None:
    runs = list(grouped(outside_studies(reports.rows("training_curves")), "run").values())
    drawn = [(epochs, _curves(epochs)) for epochs in runs[:_NEWEST_RUNS]]
    return {"drawn": drawn, "n_runs": len(runs)} if runs else None


def _curves(epochs: list[Row]) -> Chart:
    score, loss = charts.stacked_axes("epoch", ["MAP", "loss"])
    legend = dict(zip(_CURVES.values(), (charts.MUTED, *charts.PALETTE[1::-1]), strict=True))
    numbers = [row["epoch"] for row in epochs]
    kept = [index for index, row in enumerate(epochs) if row["kept"]]
    for (column, name), plot in zip(_CURVES.items(), (loss, loss, score), strict=True):
        values = [row[column] for row in epochs]
        plot.plot(numbers, values, "o-", color=legend[name], markevery=kept, ms=6, clip_on=False)
    for plot in (score, loss):
        for index in kept:
            plot.axvline(numbers[index], color=charts.MUTED, linewidth=0.8, linestyle=":")
        plot.set_ylim(0, 1 if plot is score else None)
    charts.count_along_x(loss)
    return charts.finish(loss, legend)
