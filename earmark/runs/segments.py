# SHIM
from earmark.runs.detector import score_floor as floor_for  # noqa
