"""The whole pipeline, as earmark.toml describes it. docs/architecture.md draws it."""

from dataclasses import dataclass, replace

from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.flows.features import choose_encoder, prepare_audio
from earmark.orchestration.flow import Name, Request, datasets, flow
from earmark.orchestration.jobs import Job
from earmark.report import night, summaries
from earmark.report.terminal import print_out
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
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class PipelineRequest(Request):
    settings = ("crawl", "train", "pipeline")
    is_recurring = True

    @classmethod
    def scheduled(cls, workspace: WorkspaceDir, config: JobConfig) -> "PipelineRequest":
        has_dataset = versions.history(workspace, "dataset", config.pipeline.dataset)
        if not (config.crawl.labels or has_dataset):
            raise InputError(
                "There is nothing to crawl. Name your sounds under crawl.labels in "
                f"{workspace.settings_file}, which `earmark init` writes."
            )
        return cls()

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
    workspace, config, settings = job.workspace, job.config.pipeline, job.config.train
    optional = config.val, config.test, config.curated
    val, test, curated = (catalog.find(workspace, name) if name else None for name in optional)
    backgrounds = [catalog.find(workspace, name) for name in config.background]
    others = list(dict.fromkeys(filter(None, [*backgrounds, val, test, curated])))
    is_crawled = bool(job.config.crawl.labels)

    # The clips.
    listed = crawl(job, config.dataset) if is_crawled else catalog.find(workspace, config.dataset)
    if config.background_searches or backgrounds:
        searched = crawl_background(job) if config.background_searches else None
        listed = mix(job, listed, list(filter(None, [searched, *backgrounds])))
    expanded = expand(job, listed, config.pad_s)
    checked = check(job, expanded, *others, *further_datasets(workspace, settings.model, expanded))
    fetched_others = [fetch(job, other, checked) for other in others]
    # A download that has just failed in the crawl is not attempted again.
    fetched = fetch(job, expanded, checked, "untried" if is_crawled else None)
    dataset = corrupt(job, fetched, config.corruption_rate, settings.seed)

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


def has_test_labels(workspace: WorkspaceDir, dataset: Version) -> bool:
    """False after `--split train`, or when its test clips are all background."""
    clips = catalog.load_clips(workspace, dataset)
    return any(clip.split == "test" and clip.status == "ready" and clip.labels for clip in clips)
