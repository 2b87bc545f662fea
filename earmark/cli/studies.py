"""The papers' experiments: `study`."""

from typing import Annotated, Literal

import typer

from earmark.cli.app import Epochs, Folder, HelpPanel, Model, Replace, app, open_workspace
from earmark.cli.demo import Backgrounds, Distractors, Sounds
from earmark.errors import InputError

_OPTIONS_BY_KIND = {
    "density": {"seeds"},
    "corruption": {"seeds", "rates"},
    "wild": {"seeds", "crawl"},
    "query-truth": {"crawl", "simulate-raters"},
}


@app.command(rich_help_panel=HelpPanel.MODELS)
def study(
    kind: Annotated[
        Literal["density", "corruption", "wild", "query-truth"],
        typer.Argument(metavar="KIND", help="density, corruption, wild or query-truth."),
    ],
    datasets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="DS",
            help="A dataset with correct labels, or for query-truth several. Default: a "
            "simulated one, from the mock video site.",
        ),
    ] = None,
    crawl: Annotated[
        str | None,
        typer.Option(metavar="DS2", help="For wild and query-truth: the crawled dataset."),
    ] = None,
    rates: Annotated[
        str | None,
        typer.Option(
            metavar="0,10,30",
            help="For corruption: the rates, in percent. Default: the paper's ten, from 0 to 50.",
        ),
    ] = None,
    simulate_raters: Annotated[
        float | None,
        typer.Option(
            metavar="ERROR",
            help="For query-truth on the mock video site: simulate annotators with this error "
            "rate, from 0 to 0.5.",
        ),
    ] = None,
    model: Model = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Runs per condition, each with its own seed. Not for query-truth. Default: 3.",
        ),
    ] = None,
    epochs: Epochs = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The study's name. Default: KIND.")
    ] = None,
    fetch: Annotated[
        bool,
        typer.Option(
            "--fetch",
            help="Download missing audio first. For query-truth with no --crawl, crawl the "
            "labels too.",
        ),
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Show the runs, downloads and disk space needed, and train nothing."
        ),
    ] = False,
    sounds: Sounds = None,
    backgrounds: Backgrounds = None,
    distractors: Distractors = None,
    per_label: Annotated[
        int | None,
        typer.Option(
            min=2, metavar="N", help="Training clips per label on the mock video site. Default: 12."
        ),
    ] = None,
    replace: Replace = False,
    folder: Folder = None,
) -> None:
    """Repeat an experiment from the weak-label or web-video paper, with tables and figures.

    - density: how much mAP drops when training clips are widened.
    - corruption: how much mAP drops with added label noise.
    - wild: how much mAP drops when training on a crawl.
    - query-truth: whether search queries are as good a ground truth as
      annotators. Its default model is piczak.

    The output goes to studies/NAME in the workspace. Run it again to resume.
    """
    from earmark.cli import study_jobs
    from earmark.orchestration.launch import Launcher
    from earmark.sandbox import synthetic_datasets
    from earmark.studies.design import parse_rates
    from earmark.workspace import versions
    from earmark.workspace.settings import JobConfig
    from earmark.workspace.settings_file import read_settings, with_options

    if datasets and (sounds or backgrounds or distractors or per_label):
        raise InputError(
            "--sounds, --backgrounds, --distractors and --per-label set up the mock video site. "
            "Give them or a dataset, but not both."
        )
    given = {"crawl": crawl, "rates": rates, "seeds": seeds, "simulate-raters": simulate_raters}
    _check_options(kind, datasets or [], {o for o, value in given.items() if value is not None})
    if simulate_raters is not None and not 0 <= simulate_raters <= 0.5:
        raise InputError("--simulate-raters is the share of wrong answers, from 0 to 0.5.")
    versions.check_name("study", name or kind)

    design: dict[str, object] = {"name": name or kind, "kind": kind}
    sandbox = synthetic_datasets.study_design(sounds, backgrounds, distractors, per_label or 12)
    if kind == "query-truth":
        design["rater_error"], model = simulate_raters, model or "piczak"
        sandbox = synthetic_datasets.clean_clips_only(sandbox)
        run_study = study_jobs.run_query_truth_study
    else:
        design["seeds"] = seeds or 3
        run_study = study_jobs.run_weak_label_study
    if kind == "corruption":
        design["rates"] = parse_rates(rates)

    workspace = open_workspace(folder)
    train = with_options(read_settings(workspace).train, model=model, epochs=epochs)
    options = study_jobs.StudyOptions(workspace, JobConfig(train=train), design, replace, dry_run)
    with Launcher() as launcher:
        if datasets:
            run_study(launcher, options, study_jobs.DatasetArguments(datasets, crawl, fetch))
        else:
            with study_jobs.sandbox_datasets(launcher, options, sandbox) as arguments:
                run_study(launcher, *arguments)


def _check_options(kind: str, datasets: list[str], options: set[str]) -> None:
    if unsupported := sorted(options - _OPTIONS_BY_KIND[kind]):
        raise InputError(f"The {kind} study does not take --{unsupported[0]}. Leave it out.")
    if len(datasets) > 1 and kind != "query-truth":
        raise InputError(f"The {kind} study takes one curated dataset.")
    if bool(datasets) != ("crawl" in options) and (kind == "wild" or not datasets):
        raise InputError(f"Give both datasets or neither: `study {kind} DS --crawl DS2`.")
