# SHIM
from earmark.review.state import ReviewState as Hearing  # noqa
