# SHIM
from earmark.maintenance.removal import DeletionPlan as Doomed  # noqa
from earmark.maintenance.removal import plan_deletion as doomed  # noqa
from earmark.maintenance.removal import remove  # noqa
