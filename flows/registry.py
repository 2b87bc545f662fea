"""The flows by name, which is how a job's record refers to them."""

from typing import Any

from prefect import Flow
from prefect.task_runners import ThreadPoolTaskRunner

from earmark.flows import curation, detection, pipeline, query_truth, stages, study
from earmark.tasks.resources import workers
from earmark.workspace.jobs import Job

_FLOWS: tuple[Flow[..., Any], ...] = (
    stages.crawl_flow,
    stages.fetch_flow,
    stages.features_flow,
    stages.train_flow,
    stages.evaluate_flow,
    stages.compare_flow,
    detection.detect_flow,
    curation.audit_flow,
    curation.clean_flow,
    pipeline.pipeline_flow,
    study.study_flow,
    query_truth.query_truth_flow,
)


def flow_of(job: Job) -> Flow[..., Any]:
    [flow] = (flow for flow in _FLOWS if flow.name == job.flow)
    runner: Any = ThreadPoolTaskRunner(max_workers=workers(job))
    return flow.with_options(flow_run_name=f"{job.flow}-{job.id}", task_runner=runner)
