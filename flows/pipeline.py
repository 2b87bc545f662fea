"""The whole pipeline, as earmark.toml describes it. docs/architecture.md draws it."""

from dataclasses import dataclass, replace
from typing import Literal

from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.flows.crawl import CrawlRequest, check_renamed_crawl
from earmark.flows.features import choose_encoder, prepare_audio
from earmark.orchestration.flow import Name, Request, SourceFaults, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import night, page, summaries
from earmark.report.terminal import print_out
from earmark.runs import catalog as runs
from earmark.runs import kept_encoder
from earmark.runs.probe_clips import further_datasets
from earmark.runs.training_plan import TrainingInputs
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.clean import audit, clean
from earmark.tasks.crawl import crawl, crawl_background
from earmark.tasks.derive import corrupt, expand, mix
from earmark.tasks.evaluate import compare_versions, evaluate
from earmark.tasks.fetch import fetch
from earmark.tasks.report import report
from earmark.tasks.results import Output
from earmark.tasks.train import train
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.settings import JobConfig, PipelineSettings
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class PipelineRequest(Request):
    settings = ("crawl", "train", "pipeline")
    is_recurring = True

    @property
    def is_night(self) -> bool:
        return True

    def check_night(self, workspace: WorkspaceDir, config: JobConfig) -> None:
        if not (config.crawl.labels or versions.history(workspace, "dataset")):
            raise InputError(
                "There is nothing to crawl or train on. Name your sounds under crawl.labels in "
                f"{workspace.settings_file}, which `earmark init` writes."
            )
        if not config.crawl.labels:
            catalog.find(workspace, config.pipeline.dataset)

    def check_new_versions(self, workspace: WorkspaceDir, config: JobConfig) -> None:
        CrawlRequest.scheduled(config).check_new_versions(workspace, config)
        if config.crawl.labels:
            check_renamed_crawl(workspace, config)
        for made_by, name in derived_names(config.pipeline).items():
            catalog.check_made_by(workspace, name, made_by)
        run = max(versions.history(workspace, "run", config.pipeline.run), default=None)
        if run and runs.is_external(workspace, run):
            raise InputError(
                f"{run} holds scores from a file. Choose another pipeline.run, or add --replace."
            )

    def after_failed_night(self, workspace: WorkspaceDir) -> None:
        if workspace.report.exists():  # Or it would still show the night before.
            page.write_report(workspace)

    def inputs(self, config: JobConfig) -> list[Name]:
        named = config.pipeline
        return datasets(named.dataset, named.val, named.test, named.curated, *named.background)

    def outputs(self, config: JobConfig) -> list[Name]:
        crawled = config.pipeline.dataset if config.crawl.labels else None
        return [("run", config.pipeline.run), *datasets(crawled)]

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_run(job.workspace, result)
        summaries.print_evaluation(job.workspace, result)
        summaries.print_operating_points(job.workspace, result)
        print_out(f"The report is {job.workspace.report}")

    def headline(self, job: Job) -> str:
        size = night.dataset_headline(job.workspace, job.config.pipeline.dataset)
        return " ".join([size, *night.run_headlines(job.workspace, job.config.pipeline.run)])


@flow(PipelineRequest)
def pipeline_flow(job: Job, request: PipelineRequest) -> Version:
    """Crawl, train, evaluate and report."""
    with SourceFaults() as faults:
        run = _run_stages(job, faults)
        faults.notes.append(f"The night went on, and {run} is trained on what has arrived.")
    return run


def _run_stages(job: Job, faults: SourceFaults) -> Version:
    workspace, config, settings = job.workspace, job.config.pipeline, job.config.train
    optional = config.val, config.test, config.curated
    val, test, curated = (catalog.find(workspace, name) if name else None for name in optional)
    backgrounds = [catalog.find(workspace, name) for name in config.background]
    others = list(dict.fromkeys(filter(None, [*backgrounds, val, test, curated])))
    is_crawled, names = bool(job.config.crawl.labels), derived_names(config)

    # The clips.
    listed, searched = _crawl_both(job, faults)
    if "mix" in names:
        listed = mix(job, listed, list(filter(None, [searched, *backgrounds])), names["mix"])
    expanded = expand(job, listed, config.pad_s, names.get("expand", ""))
    further = further_datasets(workspace, settings.model, expanded)
    checked = check(job, expanded, *others, *further, model=settings.model)
    fetched_others = [faults.attempt(fetch, job, other, checked) or other for other in others]
    # What a crawl has just tried, or was blocked from trying, is not asked for again.
    only: Literal["untried"] | None = "untried" if is_crawled else None
    fetched = expanded
    if not (is_crawled and faults.errors):
        fetched = faults.attempt(fetch, job, expanded, checked, only) or expanded
    dataset = corrupt(job, fetched, config.corruption_rate, settings.seed, names.get("corrupt", ""))

    # Their audio.
    tests = tuple(filter(None, [listed if has_test_labels(workspace, listed) else None, test]))
    clean_name = f"{dataset.name}-clean"
    kept = kept_encoder.of_names(workspace, "run", config.run)
    kept = kept or kept_encoder.of_names(workspace, "dataset", clean_name)
    job, encoders = choose_encoder(job, "probe" if config.clean else settings.model, dataset, kept)
    inputs = TrainingInputs(config.run, dataset, val or listed, job.config.train, tests)
    plan = AudioPlan(job)
    final = plan.add_cleaning(dataset, clean_name, curated, *encoders) if config.clean else dataset
    plan.add_training_and_tests(replace(inputs, dataset=final or dataset), tests, bool(final))
    for held_out in tests:
        plan.add_version_comparison(config.run, held_out)
    prepared = prepare_audio(job, [fetched, *fetched_others], plan, *encoders)

    # The model.
    if config.clean:
        audited = audit(job, dataset, curated, encoders[0], *prepared)
        dataset = clean(job, dataset, curated, encoders[0], audited, clean_name)
    run = train(job, replace(inputs, dataset=dataset), *prepared)
    results: list[Output] = []
    for held_out in tests:
        evaluated = evaluate(job, run, held_out)
        results += [evaluated, compare_versions(job, run, held_out, evaluated)]
    report(job, listed.name, run, *results)
    return run


def _crawl_both(job: Job, faults: SourceFaults) -> tuple[Version, Version | None]:
    """The dataset and its searched background. A crawl that is stopped has saved what arrived."""
    workspace, config = job.workspace, job.config.pipeline

    def saved(name: str) -> Version | None:
        return max(versions.history(workspace, "dataset", name), default=None)

    listed: Version | None
    if job.config.crawl.labels:
        listed = faults.attempt(crawl, job, config.dataset) or saved(config.dataset)
    else:
        listed = catalog.find(workspace, config.dataset)
    searched, n_errors = None, len(faults.errors)
    if config.background_searches:
        searched = faults.attempt(crawl_background, job)
        if len(faults.errors) > n_errors:
            searched = saved(config.dataset + catalog.BACKGROUND_SUFFIX)
    if not listed:
        raise faults.combined()
    return listed, searched


def derived_names(config: PipelineSettings) -> dict[str, str]:
    """The name of each dataset that the pipeline derives, by the stage that makes it, in order."""
    suffixes = {
        "mix": (config.background_searches or config.background) and "mixed",
        "expand": config.pad_s and f"pad{config.pad_s:g}",
        "corrupt": config.corruption_rate and f"r{config.corruption_rate:g}",
        "clean": config.clean and "clean",
    }
    names, name = {}, config.dataset.partition("@")[0]
    for stage, suffix in suffixes.items():
        if suffix:
            name = names[stage] = f"{name}-{suffix}"
    return names


def has_test_labels(workspace: WorkspaceDir, dataset: Version) -> bool:
    """False after `--split train`, or when its test clips are all background."""
    clips = catalog.load_clips(workspace, dataset)
    return any(clip.split == "test" and clip.status == "ready" and clip.labels for clip in clips)
