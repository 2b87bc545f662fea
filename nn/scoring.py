# SHIM
from earmark.nn.inference import clip_logits  # noqa
from earmark.nn.inference import score_segments  # noqa
from earmark.nn.inference import segment_logits  # noqa
