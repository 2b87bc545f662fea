# SHIM
from earmark.review.server import AccessGuard as Guard  # noqa
