# SHIM
from earmark.sources.sites.youtube import youtube_item  # noqa
from earmark.sources.source import BadAddress  # noqa
from earmark.sources.source import Item  # noqa
from earmark.sources.urls import is_loopback  # noqa
from earmark.sources.urls import item_at  # noqa
from earmark.sources.urls import source_named  # noqa
