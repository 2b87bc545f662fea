# SHIM
from earmark.maintenance.doctor import run_checks as examine  # noqa
