# SHIM
from earmark.nn.models import Tagger  # noqa
