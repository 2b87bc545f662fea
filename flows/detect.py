"""check → resample → logmel → dedup → detect"""

import shlex
from dataclasses import dataclass

from earmark.datasets import catalog
from earmark.flows.features import prepare_audio
from earmark.orchestration.flow import Name, Request, flow
from earmark.orchestration.jobs import Job
from earmark.report.terminal import print_out
from earmark.runs import catalog as runs
from earmark.runs.detection import DetectionInputs
from earmark.tasks.audio_plan import AudioPlan
from earmark.tasks.check import check
from earmark.tasks.detect import detect
from earmark.tasks.results import Output
from earmark.workspace.schemas.datasets import SPLITS, Split
from earmark.workspace.settings import JobConfig


@dataclass(frozen=True)
class DetectRequest(Request):
    run: str
    dataset: str
    split: Split | None = None
    threshold: float | None = None

    def inputs(self, config: JobConfig) -> list[Name]:
        return [("run", self.run), ("dataset", self.dataset)]

    def print_summary(self, job: Job, result: Output) -> None:
        """There may be millions of events, and the job does not record the format wanted."""
        given = {"split": self.split, "threshold": self.threshold}
        options = [f"--{name}={value}" for name, value in given.items() if value is not None]
        command = shlex.join(["earmark", "detect", self.run, self.dataset, *options])
        print_out(f"`{command}` now prints the events at once.")


@flow(DetectRequest)
def detect_flow(job: Job, request: DetectRequest) -> Output:
    """Score every segment of a dataset's clips."""
    workspace = job.workspace
    run, dataset = runs.find(workspace, request.run), catalog.find(workspace, request.dataset)
    inputs = DetectionInputs(run.version, dataset, request.split, request.threshold)
    splits = [request.split] if request.split else SPLITS
    checked = check(job, dataset, model=run.config.settings.model, splits=splits)
    plan = AudioPlan(job)
    plan.add_detection(inputs)
    return detect(job, inputs, *prepare_audio(job, [checked], plan))
