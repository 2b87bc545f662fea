# SHIM
from earmark.review.server import create_app as application  # noqa
