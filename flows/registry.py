"""The flows by name, which is how a job's record refers to them."""

from pkgutil import resolve_name

from earmark.flows.definition import JobFlow
from earmark.workspace.jobs import Job

# Each is loaded only when it is asked for, so that `train` does not wait for yt-dlp.
_FLOWS = {
    "crawl": "fetching:crawl_flow",
    "fetch": "fetching:fetch_flow",
    "features": "stages:features_flow",
    "train": "stages:train_flow",
    "evaluate": "stages:evaluate_flow",
    "compare": "comparison:compare_flow",
    "detect": "detection:detect_flow",
    "audit": "curation:audit_flow",
    "clean": "curation:clean_flow",
    "pipeline": "pipeline:pipeline_flow",
    "study": "study:study_flow",
    "query-truth": "query_truth:query_truth_flow",
}


def flow_of(job: Job) -> JobFlow:
    flow: JobFlow = resolve_name(f"earmark.flows.{_FLOWS[job.flow]}")
    return flow
