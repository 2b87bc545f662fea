"""Jobs rebuilt from their records, so that each can be finished as it was asked for."""

import json
from collections.abc import Mapping
from typing import Any

from earmark import sql
from earmark.workspace import database
from earmark.workspace.folder import Workspace
from earmark.workspace.jobs import Job
from earmark.workspace.settings import Plan


def recorded(workspace: Workspace, job_id: str) -> Job | None:
    """The job with this id, ready for a new attempt."""
    rows = database.rows(workspace, sql.lookup("job_record"), job=job_id)
    return rebuilt(workspace, rows[0]) if rows else None


def rebuilt(workspace: Workspace, row: Mapping[str, Any]) -> Job:
    """The job that a row of the `jobs` view stands for."""
    arguments, plan = json.loads(row["arguments"]), Plan.model_validate_json(row["settings"])
    return Job(
        workspace, row["flow"], arguments, plan, row["night"], row["may_replace"], id=row["job"]
    )
