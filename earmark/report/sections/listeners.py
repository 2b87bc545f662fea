# SHIM
from earmark.report.sections.data import gather_listeners as gather  # noqa
