# SHIM
from earmark.sandbox.video import SceneGenerator as Composer  # noqa
