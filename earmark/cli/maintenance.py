"""Looking after a workspace: `status`, `retry`, `doctor`, `gc` and `remove`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.app import Folder, Format, HelpPanel, app, open_workspace, workspace_option
from earmark.errors import InputError
from earmark.progress import pluralise, print_err
from earmark.redaction import redact

if TYPE_CHECKING:
    from earmark.maintenance.removal import DeletionPlan
    from earmark.maintenance.status import StatusRow
    from earmark.workspace import WorkspaceDir


_FETCH_OUTCOMES = ("ok", "gone", "restricted", "transient", "blocked", "rejected")
_STATUS_BY_EXIT_CODE = {0: "done", 1: "failed", 2: "refused", 75: "blocked"}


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


@app.command(rich_help_panel=HelpPanel.NIGHTLY)
def retry(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="DS", help="Retry only this dataset's jobs and downloads. Default: all."
        ),
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="DS", help="The same as the argument DS.")
    ] = None,
    stage: Annotated[
        str | None,
        typer.Option(
            metavar="S",
            help="Retry only the jobs that stopped in this stage, such as fetch or train.",
        ),
    ] = None,
    gone: Annotated[
        bool, typer.Option("--gone", help="Also retry items that were removed or private.")
    ] = False,
    restricted: Annotated[
        bool,
        typer.Option(
            "--restricted",
            help="Also retry items that were restricted by age, country or membership.",
        ),
    ] = False,
    folder: Folder = None,
) -> None:
    """Resume failed or interrupted jobs, and try failed downloads again.

    A job resumes with the settings that it started with. If new audio arrives,
    the pipelines that use it run again.
    """
    from earmark.orchestration.flow import request_of
    from earmark.orchestration.launch import Launcher
    from earmark.orchestration.retry import Retry, RetryScope, exit_status
    from earmark.report.terminal import print_out
    from earmark.sources.credentials import Credentials
    from earmark.workspace.settings_file import read_settings

    if name and dataset and name != dataset:
        raise InputError(f'Name one dataset, not both "{name}" and "{dataset}".')
    only_dataset = (name or dataset or "").partition("@")[0] or None
    scope = RetryScope(only_dataset, stage, ("gone",) * gone + ("restricted",) * restricted)
    workspace, results = open_workspace(folder), []
    # Fail on a bad cookies file before any job starts.
    Credentials.load(workspace, read_settings(workspace).fetch)
    with Launcher() as launcher:
        for each in Retry(workspace, scope, launcher).run():
            print_out(f"{each.name}: {_STATUS_BY_EXIT_CODE[each.exit_status]}")
            if not each.exit_status:
                request_of(each.job).print_summary(each.job, each.result)
            results.append(each)
    if not results:
        print_out("Nothing to retry.")
    raise typer.Exit(exit_status(results))


@app.command(rich_help_panel=HelpPanel.START)
def doctor(
    notify: Annotated[
        bool, typer.Option("--notify", help="Also send a test message to notify.urls.")
    ] = False,
    folder: Folder = None,
) -> None:
    """Check ffmpeg, yt-dlp, the disk, the GPU, the settings, the jobs and the workspace.

    The exit status is 1 if it finds a problem that would stop work.
    """
    from earmark.maintenance.doctor import run_checks
    from earmark.report.terminal import print_out

    levels = set()
    for diagnostic in run_checks(open_workspace(folder), notify):
        heading = f"{diagnostic.level:8}{diagnostic.subject:12}"
        print_out(heading + diagnostic.detail.replace("\n", "\n" + " " * len(heading)))
        levels.add(diagnostic.level)
    raise typer.Exit(1 if "problem" in levels else 0)


@app.command(rich_help_panel=HelpPanel.NIGHTLY)
def gc(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be deleted, and delete nothing.")
    ] = False,
    downloads: Annotated[
        bool,
        typer.Option(
            "--downloads", help="Also delete downloads that no dataset or search result uses."
        ),
    ] = False,
    folder: Folder = None,
) -> None:
    """Free disk space: delete the cache, and superseded or unfinished files.

    Datasets, runs and results are kept. The cache is computed again when needed.
    """
    from rich.filesize import decimal

    from earmark.maintenance.garbage_collection import GarbageCollector
    from earmark.report.terminal import print_out
    from earmark.workspace.settings_file import read_settings

    workspace = open_workspace(folder)
    if not workspace.exists:
        print_out(f"There is no workspace at {workspace.root}, so there is nothing to free.")
        return
    try:
        read_settings(workspace)
    except InputError as error:
        print_err(f"earmark.toml is broken, though gc does not need it.\n{error}")
    collector = GarbageCollector(workspace, dry_run)
    collector.collect(downloads)
    for kind, files in collector.files.items():
        print_out(f"{decimal(collector.bytes[kind]):>10}  {kind} ({pluralise(files, 'file[s]')})")
    print_out(f"{'Would free' if dry_run else 'Freed'} {decimal(collector.bytes.total())}.")
    for note in collector.notes:
        print_err(note)


@app.command(rich_help_panel=HelpPanel.DATA)
def remove(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="NAME for all its versions, or NAME@VERSION for one."),
    ],
    dataset: Annotated[
        bool, typer.Option("--dataset", help="Delete the dataset, if a run has the same name.")
    ] = False,
    run: Annotated[
        bool, typer.Option("--run", help="Delete the run, if a dataset has the same name.")
    ] = False,
    events: Annotated[
        bool,
        typer.Option(
            "--events", help="Delete only the events that --store kept for the station or run NAME."
        ),
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")] = False,
    folder: Folder = None,
) -> None:
    """Delete a dataset or a run, with everything made from it, or stored events.

    It lists what will be deleted, and asks first. Downloads and your own audio
    files are kept.
    """
    from earmark.maintenance import removal
    from earmark.report.terminal import print_out

    if dataset + run + events > 1:
        raise InputError("Give only one of --dataset, --run and --events.")
    workspace = open_workspace(folder)
    if events:
        _remove_events(workspace, name, yes)
        return
    plan = removal.plan_deletion(workspace, name, "dataset" if dataset else "run" if run else None)
    _confirm_removal(_describe_deletion(plan), yes)
    removal.remove(workspace, name, plan)
    note = " Its downloads stay until `earmark gc --downloads`."
    print_out("Removed." + note * (plan.named[0].kind == "dataset"))
    if plan.named[0].kind == "run" and removal.stored_events(workspace, plan.named[0].name):
        print_out("Its stored events stay until `earmark remove NAME --events`.")


def _remove_events(workspace: "WorkspaceDir", name: str, yes: bool) -> None:
    from earmark.maintenance import removal
    from earmark.report.formats import format_hours
    from earmark.report.terminal import print_out

    if not (totals := removal.stored_events(workspace, name)):
        raise InputError(f'No events are stored for "{name}". See `earmark sql event_rates`.')
    lines = (
        f"{pluralise(row['events'], 'event[s]')} that {row['run']} detected at {row['station']}, "
        f"in {format_hours(row['hours'])}"
        for row in totals
    )
    _confirm_removal("\n  ".join(["This removes:", *lines]), yes)
    removal.remove_events(workspace, name)
    print_out("Removed. `earmark gc` deletes the files that held them.")


def _confirm_removal(description: str, yes: bool) -> None:
    from earmark.report.terminal import print_out

    print_out(description)
    if not yes:
        if not sys.stdin.isatty():
            raise InputError("Nothing was removed: there is no terminal to confirm in. Add --yes.")
        typer.confirm("Remove all this permanently?", abort=True, err=True)


def _describe_deletion(plan: "DeletionPlan") -> str:
    named = ", ".join(str(version) if version.number else version.name for version in plan.named)
    results = sorted(set(map(_describe_result, plan.results)))
    others = [
        *(f"the {version.kind} {version}" for version in plan.dependants),
        *results,
        *(["its search hits"] if plan.hits else []),
    ]
    heading = f"This removes the {plan.named[0].kind} {named}"
    if not others:
        return f"{heading}. Nothing depends on it."
    return "\n  ".join([f"{heading}, and what depends on it:", *others])


def _describe_result(part_id: str) -> str:
    kind, _, subject = part_id.partition("/")
    if kind == "comparison":
        return "the comparisons that it is in"
    return f"the {kind} {subject.rpartition('#')[0] if kind == 'detection' else subject}"
