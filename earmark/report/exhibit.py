# SHIM
from earmark.report.study_outputs import StudyOutputs as Exhibit  # noqa
