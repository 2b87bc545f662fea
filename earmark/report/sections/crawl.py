"""What each label's searches or list brought in, what was lost, and why."""

from earmark.report.reports import Context, Reports, grouped


def gather(reports: Reports) -> Context | None:
    yields = grouped(reports.rows("label_yield"), "dataset")
    losses = grouped(reports.rows("losses"), "dataset")
    rot = {row["dataset"]: row for row in reports.rows("link_rot") if row["label"] is None}
    datasets = [
        {"name": name, "labels": labels, "losses": losses.get(name), "rot": rot.get(name)}
        for name, labels in yields.items()
        if name in rot or name in losses  # A list that was never fetched has no story yet.
    ]
    datasets.sort(key=lambda each: len(each["losses"] or ()), reverse=True)
    return {"datasets": datasets} if datasets else None
