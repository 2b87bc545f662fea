# SHIM
from earmark.sources.rate_limiter import RateLimiter as Gate  # noqa
