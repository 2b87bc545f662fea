"""What the probe in torch and the probe in ONNX share: its constants, and its older weights."""

import numpy as np
from numpy.typing import NDArray

HISTORY = 60  # Segments in the running median, so 30 s.
USUAL_LOGIT = -5.0  # Of a label, in background that is nothing like it.
LASTING_LOGIT = 1.0  # From this median up, the sound itself is taken to be going on.
RELEASE = 3  # The slope at which adaptation fades out below that.

Weights = dict[str, NDArray[np.float32]]


def migrate(old: Weights) -> Weights:
    """Today's weights, from any. Format 1's were one linear layer, and keep their logits.

    Its whitening becomes a square projection, and x = relu(x) − relu(−x) its hidden layer.
    """
    if "damping" not in old:
        return old
    damping, weight = old["damping"], old["output.weight"]
    axes = damping @ -damping.T
    axes[np.diag_indices_from(axes)] += 1
    axes /= old["spread"][:, None]
    identity = np.eye(len(weight), dtype=np.float32)
    return {
        "centre": old["centre"],
        "axes": axes,
        "smoothing": np.array([0, 1, 0], np.float32),
        "adaptation": np.array(0, np.float32),
        "hidden.weight": np.concatenate([weight, -weight]),
        "hidden.bias": np.zeros(2 * len(weight), np.float32),
        "output.weight": np.concatenate([identity, -identity], axis=1),
        "output.bias": old["output.bias"] + 100 * old["offset"],  # The offset was stored ÷ 100.
    }
