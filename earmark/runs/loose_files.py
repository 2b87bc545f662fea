# SHIM
from earmark.runs.detect_files import detect_file as events_in  # noqa
from earmark.runs.detect_files import display_name as shown  # noqa
