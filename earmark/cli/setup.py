"""`init`"""

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.errors import InputError


@app.command(rich_help_panel=Panel.START)
def init(folder: Folder = None) -> None:
    """Make a workspace, with a commented earmark.toml."""
    from earmark.cli.output import tell
    from earmark.workspace.settings_file import write_settings

    workspace = open_workspace(folder)
    if workspace.settings_file.exists():
        raise InputError(
            f"{workspace.settings_file} is already there. Edit it, or delete it first."
        )
    write_settings(workspace, {})
    tell(f"Wrote {workspace.settings_file}.")
    tell("Name your sounds in its crawl.labels, then run `earmark pipeline`.")
