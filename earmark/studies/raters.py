# SHIM
from earmark.studies.query_truth import SimulatedRaters as Panel  # noqa
