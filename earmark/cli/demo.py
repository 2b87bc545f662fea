"""Trying earmark on the mock video site: `demo` and `sandbox`."""

import shlex
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.app import Folder, HelpPanel, Seed, app, workspace_option
from earmark.progress import print_err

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


@app.command(rich_help_panel=HelpPanel.START)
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
    from earmark.flows.pipeline import PipelineRequest
    from earmark.orchestration.launch import Launcher
    from earmark.report.summaries import print_evaluation
    from earmark.report.terminal import print_out
    from earmark.sandbox import synthetic_datasets
    from earmark.sandbox.synthetic_datasets import name_suffix
    from earmark.workspace import WorkspaceDir

    design = synthetic_datasets.demo_design(sounds, backgrounds, distractors)
    folder = workspace_option(folder) or Path(f"earmark-demo{name_suffix(design)}")
    workspace = WorkspaceDir.at(folder)
    with synthetic_datasets.serve_demo(workspace, design) as configs, Launcher() as launcher:
        runs = [launcher.launch(PipelineRequest().job(workspace, config)) for config in configs]
    print_out()
    for run in runs:
        print_evaluation(workspace, run)
    print_out(f"\nThe report is {workspace.report}\nTry next:")
    print_out(f'  {_program_name()} sql -w {shlex.quote(str(folder))} "{_QUERY_TO_TRY}"')


@app.command(rich_help_panel=HelpPanel.START)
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
    from earmark.report.terminal import print_out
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
        print_out(site.url)
        print_err("The sandbox is up, until Ctrl-C. In another terminal, try:")
        crawl = ["crawl", *world.labels, "--name", "web", "--source", site.url, "--limit", "10"]
        print_err(f"  {_program_name()} {shlex.join(crawl)}")
        print_err("or, for a tagger of its sounds that improves every night:")
        print_err(
            f"  {_program_name()} {shlex.join(['init', *world.labels, '--source', site.url])}"
        )
        threading.Event().wait()


def _program_name() -> str:
    """The command that runs earmark. After `make demo`, it is not on the PATH."""
    return "earmark" if shutil.which("earmark") else shlex.quote(sys.argv[0])
