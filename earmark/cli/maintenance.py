"""Looking after a workspace: `retry`, `doctor`, `gc` and `remove`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.app import Folder, HelpPanel, app, open_workspace
from earmark.errors import InputError
from earmark.progress import pluralise, print_err

if TYPE_CHECKING:
    from earmark.maintenance.removal import DeletionPlan
    from earmark.workspace import WorkspaceDir


_STATUS_BY_EXIT_CODE = {0: "done", 1: "failed", 2: "refused", 75: "blocked"}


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
