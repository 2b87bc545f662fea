# SHIM
from earmark.workspace.schemas.runs import StudyInfo as StudyPlan  # noqa
from earmark.workspace.schemas.runs import StudyItem  # noqa
