# SHIM
from earmark.runs.verified_labels import corrected  # noqa
