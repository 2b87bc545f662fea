"""One scheduled job's summary, in Markdown. Whatever a label or a reason holds stays text."""

import re
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa

from earmark import sql
from earmark.progress import counted, printable
from earmark.redaction import redacted
from earmark.report.formats import caution
from earmark.workspace import database, versions
from earmark.workspace.jobs import Job

_MOST_ROWS = 200
_MARKUP = re.compile(r"[\\`*_{}\[\]<>|&~#!$@]|:(?=//)|(?<=www)\.")


@dataclass(frozen=True)
class Summary:
    headline: str
    markdown: str


def of_job(job: Job, cause: str | None) -> Summary:
    """`cause` is why the job failed, if it did."""
    workspace, headline = job.workspace, cause or _outcome(job)
    tables = {
        "Arrivals": database.query(workspace, sql.report("last_night")),
        "Failed downloads": database.query(workspace, sql.report("failures")),
        "Stages": database.query(workspace, sql.lookup("job_stages"), job=job.id),
    }
    parts = [
        f"# The {job.flow} of {job.night} {'failed' if cause else 'is done'}",
        f"Job {job.id}: {escaped(headline)}",
        *(f"## {title}\n\n{markdown_table(table)}" for title, table in tables.items()),
    ]
    return Summary(headline, "\n\n".join(parts))


def of_refusal(cause: str | None) -> Summary:
    return Summary(cause or "", f"# The night could not start\n\nCause: {escaped(cause or '')}")


def escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(redacted(text)).split()))


def markdown_table(table: pa.Table) -> str:
    if not table:
        return "None."
    rows = [map(_cell, row.values()) for row in table.slice(0, _MOST_ROWS).to_pylist()]
    # With spaces the headings can wrap, and a wide table fits the UI's narrow column.
    headings = [escaped(name.replace("_", " ")) for name in table.column_names]
    lines = [headings, ["---"] * table.num_columns, *rows]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return grid if len(rows) == len(table) else f"{grid}\n\nThe first {len(rows)} of {len(table)}."


def _outcome(job: Job) -> str:
    workspace, plan = job.workspace, job.plan.pipeline
    dataset = versions.resolve(workspace, "dataset", plan.dataset)
    [size] = database.rows(workspace, sql.lookup("dataset_summary"), **dataset.columns)
    facts = [f"{dataset} has {counted(size['clips'], 'clip[s]')}{_simulated(size)}."]
    if job.flow == "pipeline":
        run = versions.resolve(workspace, "run", plan.run)
        latest = {**run.columns, "dataset": None, "version": None}
        facts += [
            f"{run} has a MAP of {test['map']:.3f} on {test['dataset']}@{test['version']}, "
            f"measuring {test['measures']}{_simulated(test)}. {caution(test['n_clips'])}".rstrip()
            for test in database.rows(workspace, sql.lookup("evaluation_summary"), **latest)
            if test["map"] is not None
        ]
    return " ".join(facts)


def _simulated(row: dict[str, object]) -> str:
    return " (simulated)" if row["simulated"] else ""


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{round(value, 3):g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case list():
            return ", ".join(map(_cell, value))
    return escaped(str(value))
