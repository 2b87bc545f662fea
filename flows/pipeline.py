"""The whole pipeline, as `earmark.toml` describes it."""

from earmark.datasets.catalog import find
from earmark.flows.definition import job_flow
from earmark.runs.syllabus import Request
from earmark.tasks.compare import trend
from earmark.tasks.crawl import crawl, crawl_background
from earmark.tasks.curate import clean
from earmark.tasks.derive import corrupt, expand, mix
from earmark.tasks.evaluate import evaluate, with_test_clips
from earmark.tasks.fetch import fetch
from earmark.tasks.report import report
from earmark.tasks.train import train
from earmark.workspace.jobs import Job
from earmark.workspace.versions import Version


@job_flow
def pipeline_flow(job: Job) -> Version:
    workspace, plan, settings = job.workspace, job.plan.pipeline, job.plan.train
    others = plan.val, plan.test, plan.curated
    val, test, curated = (find(workspace, name) if name else None for name in others)
    backgrounds = [find(workspace, name) for name in plan.background]
    is_crawled = bool(job.plan.crawl.labels)

    labelled = crawl(job, plan.dataset) if is_crawled else find(workspace, plan.dataset)
    is_mixed = plan.background_searches or plan.background
    listed = mix(job, labelled, [*crawl_background(job), *backgrounds]) if is_mixed else labelled
    widened = expand(job, listed, plan.pad_s)
    for needed in filter(None, [None if is_crawled else widened, *backgrounds, val, test, curated]):
        fetch(job, needed)
    dataset = corrupt(job, widened, plan.corruption_rate, settings.seed)
    if plan.clean:
        dataset = clean(job, dataset, f"{dataset.name}-clean", curated)
    tests = tuple(filter(None, [*with_test_clips(job, listed), test]))
    run = train(job, Request(plan.run, dataset, val or listed, settings, tests))
    for held_out in tests:
        evaluate(job, run, held_out)
        trend(job, run.name, held_out)
    report(job, listed.name)
    return run
