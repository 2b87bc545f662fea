# SHIM
from earmark.workspace.directory import WorkspaceDir as Workspace  # noqa
