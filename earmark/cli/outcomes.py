"""What is printed when a job is done, by the command that asked for it or by `retry`."""

import shlex
from typing import Any

from earmark.cli import summaries
from earmark.cli.output import tell
from earmark.datasets import catalog
from earmark.flows.launch import launch
from earmark.workspace import versions
from earmark.workspace.jobs import Job


def carry_out(job: Job) -> None:
    show_outcome(job, launch(job))


def show_outcome(job: Job, result: Any) -> None:
    """`result` is what the job's flow returned."""
    workspace, asked = job.workspace, job.arguments
    match job.flow:
        case "crawl":
            summaries.dataset_summary(workspace, result)
        case "fetch" | "features":
            summaries.dataset_summary(workspace, catalog.find(workspace, asked["dataset"]))
        case "audit":
            summaries.audit_summary(workspace, catalog.find(workspace, asked["dataset"]))
        case "clean":
            summaries.cleaning_summary(workspace, result)
        case "train":
            summaries.run_summary(workspace, result)
        case "evaluate":
            run = versions.resolve(workspace, "run", asked["run"])
            tested = catalog.find(workspace, asked["dataset"])
            summaries.evaluation_summary(workspace, run, tested, per_label=True)
        case "pipeline":
            summaries.run_summary(workspace, result)
            summaries.evaluation_summary(workspace, result)
            tell(f"The report is {workspace.report}")
        case "detect":
            # There may be millions, and the job does not know in what format they were wanted.
            options = [
                f"--{o}={asked[o]}" for o in ("split", "threshold") if asked.get(o) is not None
            ]
            command = shlex.join(["earmark", "detect", asked["run"], asked["dataset"], *options])
            tell(f"`{command}` now prints the events at once.")
        case "compare":
            from earmark.cli.standings import show_comparison

            show_comparison(workspace, result, "table")
        case "study":
            from earmark.cli.studying import show_conditions

            show_conditions(job)
        case "query-truth":
            from earmark.cli.query_truth import show_truths

            show_truths(job)
