"""`earmark status`, and its layout in a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING

from earmark.cli.app import Folder, Format, HelpPanel, app, open_workspace, workspace_option
from earmark.progress import pluralise, print_err
from earmark.redaction import redact

if TYPE_CHECKING:
    from earmark.maintenance.status import StatusRow


_FETCH_OUTCOMES = ("ok", "gone", "restricted", "transient", "blocked", "rejected")


@app.command(rich_help_panel=HelpPanel.NIGHTLY)
def status(format: Format = "table", folder: Folder = None) -> None:
    """Show what is done, running or failed, and the command to run next."""
    import pyarrow as pa

    from earmark.maintenance.status import COUNTS, StatusRow, WorkspaceStatus
    from earmark.report.terminal import print_out, print_table, table_of

    workspace = open_workspace(folder)
    rows = [
        replace(row, error=row.error and redact(row.error))
        for row in WorkspaceStatus(workspace, workspace_option(folder)).rows()
    ]
    if not workspace.exists:
        print_err(f"There is no workspace at {workspace.root}. `earmark init` makes one.")
        rows = [row for row in rows if row.kind == "problem"]
    elif format == "table" and all(row.kind == "disk" for row in rows):
        print_err("There is no dataset yet. `earmark pipeline`, `crawl` or `import` makes one.")
    if format != "table":
        numbers = {"version", *COUNTS, "bytes"}
        columns = {
            f.name: pa.int64() if f.name in numbers else pa.string() for f in fields(StatusRow)
        }
        print_table(table_of([asdict(row) for row in rows], pa.schema(columns)), format)
    elif rows:
        print_out("\n\n".join(filter(None, _status_sections(rows))))


def _status_sections(rows: Sequence["StatusRow"]) -> list[str]:
    from rich.filesize import decimal

    # A study has dozens of runs and datasets, and needs no action on any one of them.
    run_counts = Counter(row.study for row in rows if row.study and row.kind == "run")
    studies = [f"  {study}: {pluralise(count, 'run[s]')}" for study, count in run_counts.items()]
    rows = [row for row in rows if not row.study]
    # A full disk is fixed first, since every other command would fail. The schedule never ends.
    in_order = sorted(rows, key=lambda row: (row.kind != "disk", row.kind == "night"))
    command = next((row.next for row in in_order if row.next), None)
    shown = list(_without_repeats(rows, command))
    titles = {
        "problem": "Problems",
        "night": "Nights",
        "job": "Jobs",
        "dataset": "Datasets",
        "run": "Runs",
    }
    sections = [
        "\n".join([title, *entries])
        for kind, title in titles.items()
        if (entries := [_format_status_row(row) for row in shown if row.kind == kind])
    ]
    sections += ["\n".join(["Studies", *studies])] if studies else []
    sizes = ", ".join(
        f"{row.name} {decimal(row.bytes or 0)}" + " (too little space)" * bool(row.state)
        for row in rows
        if row.kind == "disk"
    )
    return [*sections, sizes and f"Disk\n  {sizes}", f"Next: {command}" if command else ""]


def _without_repeats(rows: Sequence["StatusRow"], command: str | None) -> Iterator["StatusRow"]:
    """Drop a dataset's error if a job has shown it, and `retry DS` if `retry` is suggested."""
    errors, commands = "", [command]
    for row in rows:
        is_repeated_error = row.kind == "dataset" and (row.error or "") in errors
        is_covered = any(c and f"{row.next} ".startswith(f"{c} ") for c in commands)
        yield replace(
            row,
            error=None if is_repeated_error else row.error,
            next=None if is_covered else row.next,
        )
        errors += f"{row.error or ''}\n"
        if row.kind != "job":  # A job's next command is not printed.
            commands.append(row.next)


def _format_status_row(row: "StatusRow") -> str:
    def counts(*names: str) -> str:
        return ", ".join(f"{count} {name}" for name in names if (count := getattr(row, name)))

    fetches = counts(*_FETCH_OUTCOMES)
    error = ("\n" + " " * 13).join((row.error or "").splitlines())
    details = {
        "clips": counts("ready", "pending", "unusable"),
        "fetches": fetches != f"{row.ready} ok" and fetches,
        "stages": row.stages,
        "which" if row.state == "missing" else "error": error,
        "next": row.next if row.kind != "job" else None,
    }
    name = f"{row.name}@{row.version}" if row.version else row.name
    heading = f"  {name}: {row.state}" + (f" ({row.note.rstrip('.')})" if row.note else "")
    return "\n".join([heading, *(f"    {key:8} {text}" for key, text in details.items() if text)])
