# SHIM
from earmark.export.audio_folder import cut_spans as cut  # noqa
