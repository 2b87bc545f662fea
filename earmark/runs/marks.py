# SHIM
from earmark.runs.comparison import compute_predictions as fresh  # noqa
from earmark.runs.comparison import load_predictions as kept  # noqa
from earmark.runs.comparison import Predictions as Marks  # noqa
