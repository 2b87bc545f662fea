# SHIM
from earmark.datasets.transforms import select_spec as draft  # noqa
from earmark.datasets.transforms import select  # noqa
