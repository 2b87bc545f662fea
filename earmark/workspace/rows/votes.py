# SHIM
from earmark.workspace.schemas.curation import Vote  # noqa
from earmark.workspace.schemas.curation import VoteQueue  # noqa
from earmark.workspace.schemas.curation import ReviewRule  # noqa
