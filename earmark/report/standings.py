# SHIM
from earmark.report.comparison import conclusion  # noqa
from earmark.report.comparison import exclusion_notes as omissions  # noqa
from earmark.report.comparison import format_row as readable  # noqa
from earmark.report.comparison import sample_size_notes as notes  # noqa
