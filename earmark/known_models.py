# SHIM
from earmark.nn.registry import MODELS  # noqa
from earmark.nn.registry import ModelName  # noqa
from earmark.nn.registry import takes_encoder  # noqa
