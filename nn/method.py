# SHIM
from earmark.nn.trainers import DivergedError as Diverged  # noqa
from earmark.nn.trainers import TrainConfig as Recipe  # noqa
