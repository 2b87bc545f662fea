# SHIM
from earmark.report.query_truth_study import excluded_labels_table as labels_left_out  # noqa
from earmark.report.query_truth_study import gather_outputs as exhibit  # noqa
from earmark.report.query_truth_study import group_by_run as by_run  # noqa
