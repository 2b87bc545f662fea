"""How embeddings are taken from an encoder. A run stores this, so it keeps its own for good."""

from dataclasses import dataclass
from typing import Literal

LOG_OFFSET = 0.25  # GELU is never below -0.17, so the logarithm of a mean is defined.
WHISPER_FRAME, WHISPER_HOP = 400, 160  # Of its spectrogram, and of AST's.
WHISPER_PEAKS = 10.0, 1e-7  # Its `Encoder.loud_peak` and `Encoder.quietest_peak`.


@dataclass(frozen=True)
class EmbeddingMethod:
    """Its values are hashed, in this order, into the keys of cached embeddings."""

    range_db: int | None
    """Each window's spectrogram is scaled by its own peak, and has a floor this far below that.
    With None, the recording's level reaches the encoder."""
    layers: int | None
    """How many of the encoder's layers are run. None is all."""
    states: Literal["hidden", "feed_forward"]
    """The input and each layer's output, or the activations in each feed-forward block."""
    last_states: int | None
    """Only this many of the last states are pooled. None is all."""
    subtracts_position: bool
    """Whether the states lose their position-dependent part, which is measured on silence."""
    pooling: Literal["mean", "log_mean", "mean_and_std"]
    """The statistics over each part of a window."""


FORMAT_1 = EmbeddingMethod(None, None, "hidden", None, True, "mean_and_std")
"""That of every run whose `run.json` states none."""

WHISPER = EmbeddingMethod(45, 2, "feed_forward", None, False, "log_mean")
"""Later layers specialise in speech, and add nothing. The floor hides faint background, which
differs from place to place."""

# These two were trained on sounds, so their last layers are used, with a floor that alters the
# spectrogram less. Neither choice has been measured on trained weights.
AST = EmbeddingMethod(60, None, "hidden", 4, True, "mean")
CLAP = EmbeddingMethod(60, None, "hidden", 2, False, "mean")
