# SHIM
from earmark.workspace.filesystem import TMP_SUFFIX as UNFINISHED  # noqa
from earmark.workspace.filesystem import atomic_write as replacing  # noqa
from earmark.workspace.filesystem import fsync as sync  # noqa
