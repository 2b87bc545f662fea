# SHIM
from earmark.sources.credentials import Credentials as Access  # noqa
