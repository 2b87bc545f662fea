"""What an encoder's config.json says: its kind, and so its embeddings' method and width."""

import json
from pathlib import Path
from typing import Any, Literal

from earmark.errors import InputError
from earmark.nn import embedding_method
from earmark.nn.embedding_method import EmbeddingMethod

Kind = Literal["whisper", "audio-spectrogram-transformer", "clap"]

_METHODS: dict[Kind, EmbeddingMethod] = {
    "whisper": embedding_method.WHISPER,
    "audio-spectrogram-transformer": embedding_method.AST,
    "clap": embedding_method.CLAP,
}
"""How new runs and audits take each kind's embeddings."""

# transformers' defaults, which it may leave out of a nested configuration.
_CLAP_DEFAULTS = {"patch_embeds_hidden_size": 96, "depths": (2, 2, 6, 2)}


def read(source: str, path: Path) -> tuple[Kind, EmbeddingMethod, int]:
    """The kind, method and width. `source` is the encoder's name, for errors."""
    try:
        config = json.loads(path.read_bytes())
        if (kind := config["model_type"]) not in _METHODS:
            raise InputError(
                f'The encoder {source} is a "{kind}" model. Use a CLAP, a Whisper or an Audio '
                "Spectrogram Transformer."
            )
        method = _METHODS[kind]
        return kind, method, sum(_state_widths(kind, config)[-(method.last_states or 0) :])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not a transformers configuration.") from None


def _state_widths(kind: Kind, config: dict[str, Any]) -> list[int]:
    """Of the states that the kind's method can pool."""
    if kind == "whisper":
        widths = [int(config["encoder_ffn_dim"])] * int(config["encoder_layers"])
        return widths[: _METHODS[kind].layers]
    if kind == "clap":
        audio = _CLAP_DEFAULTS | config["audio_config"]
        first = int(audio["patch_embeds_hidden_size"])
        return [first, *(first * 2**stage for stage in range(len(audio["depths"])))]
    return [int(config["hidden_size"])] * (int(config["num_hidden_layers"]) + 1)
