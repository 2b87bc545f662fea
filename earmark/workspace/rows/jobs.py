# SHIM
from earmark.workspace.schemas.jobs import JobStatus as Status  # noqa
from earmark.workspace.schemas.jobs import JobFileConfig as FilePlan  # noqa
from earmark.workspace.schemas.jobs import JobEvent  # noqa
from earmark.workspace.schemas.jobs import StageEvent  # noqa
from earmark.workspace.schemas.jobs import Removal  # noqa
