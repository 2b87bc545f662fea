"""The workspace: paths, settings, table schemas, atomic commits and the DuckDB connection."""

from earmark.workspace.directory import WorkspaceDir

__all__ = ["WorkspaceDir"]
