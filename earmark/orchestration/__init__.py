"""How flows run: jobs, tasks, retries, executors, and Prefect's server, worker and schedule."""

import os

# Prefect reads these when it is imported, and would otherwise report its use.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
