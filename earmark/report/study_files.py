# SHIM
from earmark.report.study_outputs import folder  # noqa
from earmark.report.study_outputs import is_done as are_current  # noqa
from earmark.report.study_outputs import write  # noqa
