# SHIM
from earmark.nn.training import save_checkpoint as write  # noqa
