# SHIM
from earmark.maintenance.missing_files import DOWNLOADS  # noqa
from earmark.maintenance.missing_files import LOOKUPS  # noqa
from earmark.maintenance.missing_files import find_missing_with as missing_by  # noqa
