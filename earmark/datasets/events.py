# SHIM
from earmark.datasets.annotations import import_events  # noqa
