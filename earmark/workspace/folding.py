# SHIM
from earmark.workspace.label_keys import INVISIBLE  # noqa
from earmark.workspace.label_keys import strip_invisible as visible  # noqa
