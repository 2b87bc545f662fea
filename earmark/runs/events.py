# SHIM
from earmark.runs.detection import DetectionInputs as Choice  # noqa
from earmark.runs.detection import stored_events as of_dataset  # noqa
