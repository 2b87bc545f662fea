# SHIM
from earmark.datasets.transforms import mix_spec as draft  # noqa
from earmark.datasets.transforms import mix  # noqa
