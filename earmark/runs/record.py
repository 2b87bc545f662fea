# SHIM
from earmark.runs.training import LearningCurve as Course  # noqa
from earmark.runs.training import commit  # noqa
from earmark.runs.training import copy_run as copy  # noqa
