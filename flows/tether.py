# SHIM
from earmark.orchestration.supervisor import supervised as tethered  # noqa
