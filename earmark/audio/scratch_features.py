# SHIM
from earmark.audio.features import compute_uncached as computed  # noqa
