# SHIM
from earmark.datasets.catalog import warn_of_dropped_labels  # noqa
