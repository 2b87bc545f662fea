"""`demo` and `sandbox`"""

import shlex
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.app import Folder, Panel, Seed, app, named_folder
from earmark.progress import say

Sounds = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Real sounds, a folder per label.")
]
Backgrounds = Annotated[Path | None, typer.Option(metavar="DIR", help="Real backgrounds.")]
Distractors = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Real sounds from outside the label set.")
]

_QUERY_TO_TRY = (
    "SELECT label, value AS ap FROM metrics "
    "WHERE run = 'crawled' AND dataset = 'clean' AND metric = 'ap' ORDER BY ap DESC"
)


@app.command(rich_help_panel=Panel.START)
def demo(
    sounds: Sounds = None,
    backgrounds: Backgrounds = None,
    distractors: Distractors = None,
    folder: Annotated[
        Path | None,
        typer.Option("--workspace", "-w", metavar="DIR", help="Otherwise ./earmark-demo."),
    ] = None,
) -> None:
    """Run the whole pipeline against the sandbox, in a workspace of its own."""
    from earmark.cli.output import tell
    from earmark.cli.summaries import evaluation_summary
    from earmark.flows.launch import Launcher
    from earmark.sandbox import demo
    from earmark.sandbox.hosting import suffix_for
    from earmark.workspace import Workspace
    from earmark.workspace.jobs import Job

    design = demo.design(sounds, backgrounds, distractors)
    folder = named_folder(folder) or Path(f"earmark-demo{suffix_for(design)}")
    workspace = Workspace.at(folder)
    with demo.staged(workspace, design) as plans, Launcher() as launcher:
        runs = [launcher.launch(Job.new(workspace, "pipeline", plan)) for plan in plans]
    tell()
    for run in runs:
        evaluation_summary(workspace, run)
    tell(f"\nThe report is {workspace.report}\nTry next:")
    tell(f'  {_command()} sql -w {shlex.quote(str(folder))} "{_QUERY_TO_TRY}"')


@app.command(rich_help_panel=Panel.START)
def sandbox(
    sounds: Sounds = None,
    backgrounds: Backgrounds = None,
    distractors: Distractors = None,
    port: Annotated[int, typer.Option(metavar="N", help="On loopback. 0 takes any.")] = 0,
    seed: Seed = None,
    videos: Annotated[int, typer.Option(metavar="N", help="Search results per label.")] = 60,
    fail_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of requests that fail, 0 to 1.")
    ] = 0,
    fault: Annotated[
        list[str] | None, typer.Option(metavar="KIND", help="A kind of failure. Otherwise all.")
    ] = None,
    block_after: Annotated[
        int | None, typer.Option(metavar="N", help="Answer 429 after this many requests.")
    ] = None,
    folder: Folder = None,
) -> None:
    """Serve the practice video site, until Ctrl-C."""
    from earmark.cli.output import tell
    from earmark.sandbox.design import Design
    from earmark.sandbox.faults import KINDS, Faults
    from earmark.sandbox.server import serve
    from earmark.sandbox.world import World

    faults = Faults(fail_rate, tuple(fault or KINDS), block_after)
    folders = sounds, backgrounds, distractors
    world = World(
        Design(seed or 0, *folders, videos_per_label=videos, videos_per_background=videos)
    )
    with serve(world, faults, port) as site, suppress(KeyboardInterrupt):
        tell(site.url)
        say("The sandbox is up, until Ctrl-C. In another terminal, try:")
        crawl = ["crawl", *world.labels, "--name", "web", "--source", site.url, "--limit", "10"]
        say(f"  {_command()} {shlex.join(crawl)}")
        say("or, for a tagger of its sounds that improves every night:")
        say(f"  {_command()} {shlex.join(['init', *world.labels, '--source', site.url])}")
        threading.Event().wait()


def _command() -> str:
    """How this user reaches earmark: after `make demo`, it is not on the PATH."""
    return "earmark" if shutil.which("earmark") else shlex.quote(sys.argv[0])
