# SHIM
from earmark.report.queries import Context  # noqa
from earmark.report.queries import ReportReader as Reports  # noqa
from earmark.report.queries import Row  # noqa
from earmark.report.queries import group_by as grouped  # noqa
