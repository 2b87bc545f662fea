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
    Path | None,
    typer.Option(
        metavar="DIR",
        help="Real sounds for the mock video site, with a subfolder for each label. Default: "
        "synthesised ones.",
    ),
]
Backgrounds = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="Real background recordings for the mock video site. Default: synthesised ones.",
    ),
]
Distractors = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="Real sounds of no label for the mock video site. Default: synthesised ones.",
    ),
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
        typer.Option(
            "--workspace",
            "-w",
            metavar="DIR",
            help="The demo's workspace folder. Default: ./earmark-demo, with a suffix if you "
            "give your own sounds.",
        ),
    ] = None,
) -> None:
    """Run the whole pipeline offline on a mock video site, in a workspace of its own.

    It crawls, trains, evaluates and writes the report. All results are simulated.
    """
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
    port: Annotated[
        int, typer.Option(metavar="N", help="The port on 127.0.0.1. 0 takes any free one.")
    ] = 0,
    seed: Seed = None,
    videos: Annotated[int, typer.Option(metavar="N", help="Search results per label.")] = 60,
    fail_rate: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of requests that fail, from 0 to 1.")
    ] = 0,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="With --fail-rate, fail only in this way: 429, 5xx, stall, bot, later, "
            "unavailable, 403, cut, short or html. Can be repeated. Default: all.",
        ),
    ] = None,
    block_after: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="After this many requests, answer all with HTTP 429. Default: never."
        ),
    ] = None,
    folder: Folder = None,
) -> None:
    """Serve the mock video site until Ctrl-C, to try a crawl offline.

    It prints a URL, for the --source of `earmark crawl` or `earmark init`.
    """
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
        print_err("The mock video site is up, until Ctrl-C. In another terminal, try:")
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
