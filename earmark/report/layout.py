# SHIM
from earmark.report.page import format_cell as cell  # noqa
