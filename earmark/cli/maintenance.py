"""`retry`, `doctor`, `gc` and `remove`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.errors import InputError
from earmark.progress import pluralise, print_err

if TYPE_CHECKING:
    from earmark.maintenance.removal import DeletionPlan

_OUTCOMES = {0: "done", 1: "failed", 2: "refused", 75: "blocked"}


@app.command(rich_help_panel=Panel.NIGHTLY)
def retry(
    name: Annotated[
        str | None, typer.Argument(metavar="DS", help="Only what involves this dataset.")
    ] = None,
    dataset: Annotated[str | None, typer.Option(metavar="DS", help="The same as DS.")] = None,
    stage: Annotated[
        str | None, typer.Option(metavar="S", help="Only the jobs that stopped in this stage.")
    ] = None,
    gone: Annotated[bool, typer.Option("--gone", help="Try items that were gone, too.")] = False,
    restricted: Annotated[
        bool, typer.Option("--restricted", help="Try items that were restricted, too.")
    ] = False,
    folder: Folder = None,
) -> None:
    """Finish what failed or was interrupted, and what depends on it."""
    from earmark.orchestration.flow import request_of
    from earmark.orchestration.launch import Launcher
    from earmark.orchestration.retry import Retry, RetryScope, exit_status
    from earmark.report.terminal import print_out
    from earmark.sources.credentials import Credentials
    from earmark.workspace.settings_file import read_settings

    if name and dataset and name != dataset:
        raise InputError(f'Name one dataset, not both "{name}" and "{dataset}".')
    chosen = (name or dataset or "").partition("@")[0] or None
    scope = RetryScope(chosen, stage, ("gone",) * gone + ("restricted",) * restricted)
    workspace, results = open_workspace(folder), []
    Credentials.load(
        workspace, read_settings(workspace).fetch
    )  # Refuse bad cookies before any job.
    with Launcher() as launcher:
        for each in Retry(workspace, scope, launcher).run():
            print_out(f"{each.what}: {_OUTCOMES[each.exit_status]}")
            if not each.exit_status:
                request_of(each.job).print_summary(each.job, each.result)
            results.append(each)
    if not results:
        print_out("Nothing to retry.")
    raise typer.Exit(exit_status(results))


@app.command(rich_help_panel=Panel.START)
def doctor(folder: Folder = None) -> None:
    """Check ffmpeg, yt-dlp, the disk, the device, the settings, the jobs and the workspace."""
    from earmark.maintenance.doctor import run_checks
    from earmark.report.terminal import print_out

    verdicts = set()
    for finding in run_checks(open_workspace(folder)):
        heading = f"{finding.level:8}{finding.subject:12}"
        print_out(heading + finding.detail.replace("\n", "\n" + " " * len(heading)))
        verdicts.add(finding.level)
    raise typer.Exit(1 if "problem" in verdicts else 0)


@app.command(rich_help_panel=Panel.NIGHTLY)
def gc(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    downloads: Annotated[
        bool, typer.Option("--downloads", help="Also the downloads that no dataset or hit uses.")
    ] = False,
    folder: Folder = None,
) -> None:
    """Free the cache, and files that are superseded or were never finished."""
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
    collection = GarbageCollector(workspace, dry_run)
    collection.collect(downloads)
    for kind, files in collection.files.items():
        print_out(f"{decimal(collection.bytes[kind]):>10}  {kind} ({pluralise(files, 'file[s]')})")
    print_out(f"{'Would free' if dry_run else 'Freed'} {decimal(collection.bytes.total())}.")
    for note in collection.notes:
        print_err(note)


@app.command(rich_help_panel=Panel.DATA)
def remove(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="Every version of it or, as NAME@N, just one.")
    ],
    dataset: Annotated[bool, typer.Option("--dataset", help="The dataset of that name.")] = False,
    run: Annotated[bool, typer.Option("--run", help="The run of that name.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    folder: Folder = None,
) -> None:
    """Delete a dataset or a run, and all that was made from it."""
    from earmark.maintenance import removal
    from earmark.report.terminal import print_out

    if dataset and run:
        raise InputError("Give --dataset or --run, not both.")
    workspace = open_workspace(folder)
    doomed = removal.plan_deletion(
        workspace, name, "dataset" if dataset else "run" if run else None
    )
    print_out(_described(doomed))
    if not yes:
        if not sys.stdin.isatty():
            raise InputError("Nothing was removed: there is no terminal to ask at. Add --yes.")
        typer.confirm("Remove all this for good?", abort=True, err=True)
    removal.remove(workspace, name, doomed)
    kept = " Its downloads stay until `earmark gc --downloads`."
    print_out("Removed." + kept * (doomed.named[0].kind == "dataset"))


def _described(doomed: "DeletionPlan") -> str:
    named = ", ".join(str(version) if version.number else version.name for version in doomed.named)
    results = sorted(set(map(_result_named, doomed.results)))
    others = [
        *(f"the {version.kind} {version}" for version in doomed.dependants),
        *results,
        *(["its search hits"] if doomed.hits else []),
    ]
    heading = f"This removes the {doomed.named[0].kind} {named}"
    if not others:
        return f"{heading}. Nothing depends on it."
    return "\n  ".join([f"{heading}, and what depends on it:", *others])


def _result_named(part_id: str) -> str:
    kind, _, subject = part_id.partition("/")
    if kind == "comparison":
        return "the comparisons that it is in"
    return f"the {kind} {subject.rpartition('#')[0] if kind == 'detection' else subject}"
