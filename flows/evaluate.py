"""check → resample → logmel → dedup → evaluate"""

from dataclasses import dataclass

from earmark.datasets import catalog
from earmark.flows.features import prepare_audio
from earmark.orchestration.flow import Name, Request, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.runs import catalog as runs
from earmark.runs import selection
from earmark.runs.evaluation_plan import shared_labels
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.evaluate import evaluate
from earmark.tasks.results import Output
from earmark.workspace import versions
from earmark.workspace.settings import JobConfig


@dataclass(frozen=True)
class EvaluateRequest(Request):
    run: str
    dataset: str

    def inputs(self, config: JobConfig) -> list[Name]:
        return [("run", self.run), ("dataset", self.dataset)]

    def print_summary(self, job: Job, result: Output) -> None:
        run = versions.resolve(job.workspace, "run", self.run)
        dataset = catalog.find(job.workspace, self.dataset)
        summaries.print_evaluation(job.workspace, run, dataset, per_label=True)
        summaries.print_operating_points(job.workspace, run)


@flow(EvaluateRequest)
def evaluate_flow(job: Job, request: EvaluateRequest) -> Output:
    """Score a run on a dataset's test split."""
    workspace = job.workspace
    run, dataset = runs.find(workspace, request.run), catalog.find(workspace, request.dataset)
    clips = catalog.load_clips(workspace, dataset)
    # These two refuse a dataset that cannot test the run, before any of its audio is decoded.
    selection.in_split(dataset, clips, "test")
    shared_labels(run, dataset, clips)
    checked = check(job, dataset)
    plan = AudioPlan(job)
    plan.add_evaluation(run.version, dataset)
    return evaluate(job, run.version, dataset, *prepare_audio(job, [checked], plan))
