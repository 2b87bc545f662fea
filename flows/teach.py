"""teach"""

from dataclasses import dataclass

from earmark.orchestration.flow import Name, Request, flow
from earmark.orchestration.jobs import Job
from earmark.report import summaries
from earmark.tasks.train import teach
from earmark.workspace.settings import JobConfig
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class TeachRequest(Request):
    run: str

    def inputs(self, config: JobConfig) -> list[Name]:
        return [("run", self.run)]

    def outputs(self, config: JobConfig) -> list[Name]:
        return [("run", self.run.partition("@")[0])]

    def print_summary(self, job: Job, result: Version) -> None:
        summaries.print_answer_test(job.workspace, result)


@flow(TeachRequest)
def teach_flow(job: Job, request: TeachRequest) -> Version:
    """Teach a run its stored answers, and test it on them."""
    return teach(job, request.run)
