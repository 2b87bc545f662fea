# SHIM
from earmark.orchestration.schedule import Scheduler as Schedule  # noqa
