# SHIM
from earmark.datasets.manifest import ClipManifest as Listing  # noqa
from earmark.datasets.manifest import ImportOptions as Options  # noqa
from earmark.datasets.manifest import local_clip  # noqa
from earmark.datasets.manifest import span_id  # noqa
