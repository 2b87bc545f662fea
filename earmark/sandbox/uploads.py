# SHIM
from earmark.sandbox.world import Slot  # noqa
from earmark.sandbox.world import VideoGenerator as Planner  # noqa
