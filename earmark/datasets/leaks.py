# SHIM
from earmark.datasets.overlap import AudioIdSet as Audio  # noqa
