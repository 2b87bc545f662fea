# SHIM
from earmark.workspace.filesystem import DirCache as Listing  # noqa
