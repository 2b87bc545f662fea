# SHIM
from earmark.workspace.schemas.datasets import MixBackground as MixedIn  # noqa
