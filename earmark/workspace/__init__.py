"""The workspace: paths, settings, table schemas, atomic commits and the DuckDB connection."""

from earmark.workspace.folder import Workspace

__all__ = ["Workspace"]
