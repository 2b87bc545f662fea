"""`schedule`"""

from contextlib import suppress

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.progress import say


@app.command(rich_help_panel=Panel.NIGHTLY)
def schedule(folder: Folder = None) -> None:
    """Run the pipeline in earmark.toml every night, with Prefect's UI, until Ctrl-C."""
    from earmark.cli.output import tell
    from earmark.flows import server

    workspace = open_workspace(folder)
    server.configure(workspace)
    with suppress(KeyboardInterrupt):
        from earmark.flows.schedule import Schedule  # Prefect reads its settings on import.

        Schedule(workspace, tell).keep()
    say("Stopped.")
