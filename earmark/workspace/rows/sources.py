# SHIM
from earmark.workspace.schemas.datasets import FetchAttempt as Fetch  # noqa
from earmark.workspace.schemas.datasets import FetchOutcome as Outcome  # noqa
from earmark.workspace.schemas.datasets import Search  # noqa
from earmark.workspace.schemas.datasets import Hit  # noqa
