"""`status`"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING

from earmark.cli.app import Folder, Format, Panel, app, named_folder, open_workspace
from earmark.progress import print_err
from earmark.redaction import redact

if TYPE_CHECKING:
    from earmark.maintenance.status import Line

_OUTCOMES = ("ok", "gone", "restricted", "transient", "blocked", "rejected")


@app.command(rich_help_panel=Panel.NIGHTLY)
def status(format: Format = "table", folder: Folder = None) -> None:
    """Show what is done, running or failed, and the command to run next."""
    import pyarrow as pa

    from earmark.maintenance.status import COUNTS, Line, Status
    from earmark.report.terminal import print_out, print_table, table_of

    workspace = open_workspace(folder)
    lines = [
        replace(line, error=line.error and redact(line.error))
        for line in Status(workspace, named_folder(folder)).lines()
    ]
    if not workspace.exists:
        print_err(f"There is no workspace at {workspace.root}. `earmark init` makes one.")
        lines = [line for line in lines if line.kind == "problem"]
    elif format == "table" and all(line.kind == "disk" for line in lines):
        print_err("There is no dataset yet. `earmark pipeline`, `crawl` or `import` makes one.")
    if format != "table":
        numbers = {"version", *COUNTS, "bytes"}
        columns = {f.name: pa.int64() if f.name in numbers else pa.string() for f in fields(Line)}
        print_table(table_of([asdict(line) for line in lines], pa.schema(columns)), format)
    elif lines:
        print_out("\n\n".join(filter(None, _paragraphs(lines))))


def _paragraphs(lines: Sequence["Line"]) -> list[str]:
    from rich.filesize import decimal

    # Nothing else can work until there is room.
    in_order = sorted(lines, key=lambda line: line.kind != "disk")
    command = next((line.next for line in in_order if line.next), None)
    unsaid = list(_without_repeats(lines, command))
    titles = {"problem": "Problems", "job": "Jobs", "dataset": "Datasets", "run": "Runs"}
    sections = [
        "\n".join([title, *entries])
        for kind, title in titles.items()
        if (entries := [_entry(line) for line in unsaid if line.kind == kind])
    ]
    sizes = ", ".join(
        f"{line.name} {decimal(line.bytes or 0)}" + " (too little room)" * bool(line.state)
        for line in lines
        if line.kind == "disk"
    )
    return [*sections, sizes and f"Disk\n  {sizes}", f"Next: {command}" if command else ""]


def _without_repeats(lines: Sequence["Line"], command: str | None) -> Iterator["Line"]:
    """A dataset repeats the error of the job that stopped on it, and `retry` covers `retry DS`."""
    errors, commands = "", [command]
    for line in lines:
        is_told = line.kind == "dataset" and (line.error or "") in errors
        is_covered = any(c and f"{line.next} ".startswith(f"{c} ") for c in commands)
        yield replace(
            line, error=None if is_told else line.error, next=None if is_covered else line.next
        )
        errors += f"{line.error or ''}\n"
        if line.kind != "job":  # A job's own is not shown.
            commands.append(line.next)


def _entry(line: "Line") -> str:
    def counts(*names: str) -> str:
        return ", ".join(f"{count} {name}" for name in names if (count := getattr(line, name)))

    fetches = counts(*_OUTCOMES)
    error = ("\n" + " " * 13).join((line.error or "").splitlines())
    details = {
        "clips": counts("ready", "pending", "unusable"),
        "fetches": fetches != f"{line.ready} ok" and fetches,
        "stages": line.stages,
        "which" if line.state == "missing" else "error": error,
        "next": line.next if line.kind != "job" else None,
    }
    name = f"{line.name}@{line.version}" if line.version else line.name
    heading = f"  {name}: {line.state}" + (f" ({line.note.rstrip('.')})" if line.note else "")
    return "\n".join([heading, *(f"    {key:8} {text}" for key, text in details.items() if text)])
