"""The flows by name, which is how a job's record refers to them."""

from earmark.flows import curation, detection, pipeline, query_truth, stages, study
from earmark.flows.definition import JobFlow
from earmark.workspace.jobs import Job

_FLOWS = (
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


def flow_of(job: Job) -> JobFlow:
    [flow] = (flow for flow in _FLOWS if flow.name == job.flow)
    return flow
