# SHIM
from earmark.workspace.schemas import SCHEMAS  # noqa
from earmark.workspace.schemas import Rows  # noqa
from earmark.workspace.schemas import from_arrow  # noqa
from earmark.workspace.schemas import to_arrow  # noqa
