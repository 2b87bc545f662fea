# SHIM
from earmark.runs.selection import shard_by_duration as by_seconds  # noqa
