"""`schedule`"""

from contextlib import suppress

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.progress import print_err


@app.command(rich_help_panel=Panel.NIGHTLY)
def schedule(folder: Folder = None) -> None:
    """Run the pipeline in earmark.toml every night, with Prefect's UI, until Ctrl-C."""
    from earmark.datasets.crawling import Crawl
    from earmark.orchestration import server
    from earmark.orchestration.flow import scheduled_job
    from earmark.report.terminal import print_out
    from earmark.workspace.settings_file import read_settings

    workspace = open_workspace(folder)
    server.configure(workspace)
    job = scheduled_job(workspace, read_settings(workspace).schedule.flow)
    if job.config.crawl.labels:
        Crawl(job, job.config.pipeline.dataset)  # Refuses a bad source, or a name that is taken.
    with suppress(KeyboardInterrupt):
        # Prefect reads its settings on import, so this comes after `configure`.
        from earmark.orchestration.schedule import Scheduler

        Scheduler(workspace, print_out).serve()
    print_err("Stopped.")
