"""A scheduled job's summary in Markdown, for Prefect's UI. Labels and errors are escaped."""

import re
from datetime import datetime

import pyarrow as pa

from earmark import sql
from earmark.orchestration.jobs import Job
from earmark.progress import pluralise, printable
from earmark.redaction import redact
from earmark.report.formats import small_sample_warning
from earmark.workspace import WorkspaceDir, database, versions

_MAX_ROWS = 200
_MARKUP = re.compile(r"[\\`*_{}\[\]<>|&~#!$@]|:(?=//)|(?<=www)\.")


def job_markdown(job: Job, headline: str, has_failed: bool) -> str:
    workspace = job.workspace
    tables = {
        "Arrivals": database.query(workspace, sql.report("last_night")),
        "Failed downloads": database.query(workspace, sql.report("failures")),
        "Stages": database.query(workspace, sql.query("job_stages"), job=job.id),
    }
    parts = [
        f"# The {job.flow} of {job.night} {'failed' if has_failed else 'is done'}",
        f"Job {job.id}: {escape_markdown(headline)}",
        *(f"## {title}\n\n{markdown_table(table)}" for title, table in tables.items()),
    ]
    return "\n\n".join(parts)


def refusal_markdown(cause: str) -> str:
    return f"# The night could not start\n\nCause: {escape_markdown(cause)}"


def escape_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(redact(text)).split()))


def markdown_table(table: pa.Table) -> str:
    if not table:
        return "None."
    rows = [map(_format_cell, row.values()) for row in table.slice(0, _MAX_ROWS).to_pylist()]
    # With spaces the headings can wrap, and a wide table fits the UI's narrow column.
    headings = [escape_markdown(name.replace("_", " ")) for name in table.column_names]
    lines = [headings, ["---"] * table.num_columns, *rows]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return grid if len(rows) == len(table) else f"{grid}\n\nThe first {len(rows)} of {len(table)}."


def dataset_headline(workspace: WorkspaceDir, name: str) -> str:
    dataset = versions.resolve(workspace, "dataset", name)
    [size] = database.rows(workspace, sql.query("dataset_summary"), **dataset.columns)
    return f"{dataset} has {pluralise(size['clips'], 'clip[s]')}{_simulated_suffix(size)}."


def run_headlines(workspace: WorkspaceDir, name: str) -> list[str]:
    """A sentence for each dataset that the run's latest version was tested on."""
    run = versions.resolve(workspace, "run", name)
    latest = {**run.columns, "dataset": None, "version": None}
    return [
        f"{run} has an mAP of {result['map']:.3f} on {result['dataset']}@{result['version']}, "
        f"measuring {result['measures']}{_simulated_suffix(result)}. "
        f"{small_sample_warning(result['n_clips'])}".rstrip()
        for result in database.rows(workspace, sql.query("evaluation_summary"), **latest)
        if result["map"] is not None
    ]


def _simulated_suffix(row: dict[str, object]) -> str:
    return " (simulated)" if row["simulated"] else ""


def _format_cell(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{round(value, 3):g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}"
        case list():
            return ", ".join(map(_format_cell, value))
    return escape_markdown(str(value))
