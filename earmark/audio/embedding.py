# SHIM
from earmark.audio.features import embed  # noqa
