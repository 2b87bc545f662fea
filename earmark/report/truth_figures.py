# SHIM
from earmark.report.query_truth_study import plot_precision_curves as precision_curves  # noqa
