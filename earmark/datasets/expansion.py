# SHIM
from earmark.datasets.transforms import expand_spec as draft  # noqa
from earmark.datasets.transforms import expand  # noqa
