"""Prefect flows: which stages, in what order."""

import earmark.tasks  # noqa: F401 (It turns Prefect's telemetry off.)
