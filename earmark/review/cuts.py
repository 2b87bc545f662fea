# SHIM
from earmark.review.excerpts import write_excerpt as _write  # noqa
