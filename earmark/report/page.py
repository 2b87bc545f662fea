from pathlib import Path

from earmark.workspace import Workspace


def is_current(workspace: Workspace) -> bool:
    return True


def write_report(workspace: Workspace) -> Path:
    return workspace.report
