# SHIM
from earmark.maintenance.garbage_collection import GarbageCollector as Collection  # noqa
