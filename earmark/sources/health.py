# SHIM
from earmark.sources.client import javascript_runtime  # noqa
from earmark.sources.client import yt_dlp_release as release  # noqa
