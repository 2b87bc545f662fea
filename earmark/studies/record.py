# SHIM
from earmark.studies.snapshot import StudySnapshot as Pinned  # noqa
from earmark.studies.snapshot import check_name_available as claim  # noqa
from earmark.studies.snapshot import commit_result  # noqa
from earmark.studies.snapshot import commit_snapshot as commit_plan  # noqa
from earmark.studies.snapshot import load_unfinished as resumed  # noqa
from earmark.studies.snapshot import take_snapshot as pin  # noqa
