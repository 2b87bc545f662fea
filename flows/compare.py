"""check → resample → logmel → dedup → compare"""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.datasets import catalog
from earmark.flows.features import prepare_audio
from earmark.orchestration.flow import Name, Request, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.runs.catalog import is_external
from earmark.runs.comparison_plan import ComparisonInputs
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.evaluate import compare
from earmark.tasks.results import Output
from earmark.workspace import versions
from earmark.workspace.settings import JobConfig


@dataclass(frozen=True)
class CompareRequest(Request):
    runs: Sequence[str]
    dataset: str
    is_series: bool

    def inputs(self, config: JobConfig) -> list[Name]:
        return [*(("run", run) for run in self.runs), ("dataset", self.dataset)]

    def print_summary(self, job: Job, result: Output) -> None:
        summaries.print_comparison(job.workspace, result.name, "table")


@flow(CompareRequest)
def compare_flow(job: Job, request: CompareRequest) -> Output:
    """Score several runs on the same test clips."""
    workspace = job.workspace
    runs = tuple(versions.resolve(workspace, "run", run) for run in request.runs)
    inputs = ComparisonInputs(runs, catalog.find(workspace, request.dataset), request.is_series)
    if all(is_external(workspace, run) for run in runs):  # Their scores came from files.
        return compare(job, inputs)
    checked = check(job, inputs.dataset)
    plan = AudioPlan(job)
    plan.add_comparison(inputs)
    return compare(job, inputs, *prepare_audio(job, [checked], plan))
