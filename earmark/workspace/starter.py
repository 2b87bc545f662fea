# SHIM
from earmark.workspace.settings_file import starter_settings  # noqa
