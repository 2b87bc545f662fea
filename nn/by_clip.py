# SHIM
from earmark.nn.trainers import MILTrainer as ByClip  # noqa
from earmark.nn.trainers import UPDATE_BN_CLIPS as SETTLING_CLIPS  # noqa
