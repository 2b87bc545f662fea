# SHIM
from earmark.report.weak_label_study import caption  # noqa
from earmark.report.weak_label_study import format_table as laid_out  # noqa
from earmark.report.weak_label_study import gather_outputs as exhibit  # noqa
