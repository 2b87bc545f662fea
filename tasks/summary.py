"""Leave a summary of the night in Prefect's UI."""

from prefect.artifacts import create_markdown_artifact
from prefect.runtime import deployment

from earmark.report import night
from earmark.tasks.retrying import retrying
from earmark.workspace.jobs import Job


@retrying
def summarise(job: Job | None, cause: str | None) -> str:
    """Returns the summary's headline. There is no job when the settings could not be read."""
    summary = night.of_job(job, cause) if job else night.of_refusal(cause)
    # Under one key, the UI lists a workspace's nights as the versions of one artifact.
    key = f"night-{deployment.name}" if deployment.name else "night"
    create_markdown_artifact(summary.markdown, key, night.escaped(summary.headline))
    return summary.headline
