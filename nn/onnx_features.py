"""Features as ONNX graphs: log-mels, and the embeddings of a Whisper.

Each takes (windows, samples), and no window affects another. The tests hold them to
`audio/logmel.py` and `encoders.py`.
"""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .embedding_method import (
    LOG_OFFSET,
    WHISPER_FRAME,
    WHISPER_HOP,
    WHISPER_PEAKS,
    EmbeddingMethod,
)
from .onnx_graph import Graph, Session, Value

if TYPE_CHECKING:
    from onnx import ModelProto

Floats = NDArray[np.float32]
FLOAT16_MAX = float(np.finfo(np.float16).max)
_MIN_POWER = 1e-10


def log_mels(filters: Floats) -> "ModelProto":
    """(windows, n_fft) to (windows, 1, bands) in dB, by these (bands, bins) mel filters."""
    bands, bins = filters.shape
    g = Graph("log_mels", "windows", np.float32, ["windows", n_fft := 2 * (bins - 1)])
    power = _mel_power(g, g.input.reshape(-1, 1, n_fft) @ _dft(n_fft), filters)
    decibels = _log10(g, power) * 10.0
    return g.finish(decibels, "frames", np.float16, ["windows", 1, bands])


def whisper(
    weights: Mapping[str, NDArray[Any]],
    config: Mapping[str, Any],
    filters: Floats,
    method: EmbeddingMethod,
    samples: int,
    parts: int,
) -> "ModelProto":
    """(windows, samples) to (windows, parts − 2, width). The outer two parts are only context."""
    tokens = samples // WHISPER_HOP // 2
    per_part = tokens // parts

    def states_of(g: Graph, kept: tuple[int, int]) -> list[Value]:
        inputs = _whisper_inputs(g, filters, method.range_db)
        states = _whisper_states(g, inputs, weights, config, method, tokens, kept)
        return list(states)[-(method.last_states or 0) :]

    def new_graph() -> Graph:
        return Graph("whisper", "windows", np.float32, ["windows", samples])

    g = new_graph()
    states = states_of(g, (per_part, tokens - per_part))
    if method.subtracts_position:
        alone = new_graph()
        joined = alone.Concat(*states_of(alone, (0, tokens)), axis=0)
        run = Session(alone.finish(joined, "states", np.float32, ["states", tokens, "width"]))
        silence = run(np.zeros((1, samples), np.float32))
        biases = (silence - silence.mean(1, keepdims=True))[:, per_part:-per_part]
        states = [state - bias for state, bias in zip(states, biases, strict=True)]

    by_part = [state.reshape(0, parts - 2, per_part, -1) for state in states]
    pooled = means = [g.ReduceMean(state, [2]) for state in by_part]
    if method.pooling == "log_mean":
        pooled = [g.Log(mean + LOG_OFFSET) for mean in means]
    elif method.pooling == "mean_and_std":
        norms = [g.ReduceL2(x - mean, [2]) for x, mean in zip(by_part, means, strict=True)]
        pooled = [*means, *(norm / math.sqrt(per_part) for norm in norms)]
    frames = g.Clip(g.Squeeze(g.Concat(*pooled, axis=3), [2]), -FLOAT16_MAX, FLOAT16_MAX)
    return g.finish(frames, "frames", np.float16, ["windows", parts - 2, "width"])


def _whisper_inputs(g: Graph, filters: Floats, range_db: int | None) -> Value:
    """(windows, bands, frames) of scaled log-mels."""
    edges = [0, WHISPER_FRAME // 2, 0, WHISPER_FRAME // 2 - WHISPER_HOP]
    padded = g.Unsqueeze(g.Pad(g.input, edges, mode="reflect"), [1])
    spectra = g.Conv(padded, _dft(WHISPER_FRAME).T[:, None], strides=[WHISPER_HOP])
    power = _mel_power(g, spectra.transpose(0, 2, 1), filters)
    if range_db is not None:
        loud, quietest = WHISPER_PEAKS
        peaks = g.Max(g.ReduceMax(power, [1, 2]), quietest)
        power = (power / peaks + 10 ** (-range_db / 10)) * loud
    logs = _log10(g, power).transpose(0, 2, 1)
    return (g.Max(logs, g.ReduceMax(logs, [1, 2]) - 8.0) + 4.0) / 4.0


def _whisper_states(
    g: Graph,
    inputs: Value,
    weights: Mapping[str, NDArray[Any]],
    config: Mapping[str, Any],
    method: EmbeddingMethod,
    tokens: int,
    kept: tuple[int, int],
) -> Iterator[Value]:
    """Each is (windows, kept tokens, width). The last layer computes no other tokens."""
    heads, is_hidden = config["encoder_attention_heads"], method.states == "hidden"
    head_width = config["d_model"] // heads

    def pair(name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def norm(name: str, x: Value) -> Value:
        return g.LayerNormalization(x, *pair(name))

    def linear(name: str, x: Value, scale: float = 1.0) -> Value:
        weight, bias = (each.astype(np.float32) * scale for each in pair(name))
        return x @ weight.T + bias

    def attention(name: str, x: Value, queries: Value) -> Value:
        by_head = (0, 0, heads, head_width)
        q = linear(f"{name}.q_proj", queries, head_width**-0.5).reshape(*by_head)
        k = (x @ weights[f"{name}.k_proj.weight"].T).reshape(*by_head)
        v = linear(f"{name}.v_proj", x).reshape(*by_head)
        shares = g.Softmax(q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1))
        mixed = (shares @ v.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)
        return linear(f"{name}.out_proj", mixed.reshape(0, 0, -1))

    def cut(x: Value) -> Value:
        return x.slice(1, *kept)

    x = g.Gelu(g.Conv(inputs, *pair("conv1"), pads=[1, 1]))
    x = g.Gelu(g.Conv(x, *pair("conv2"), pads=[1, 1], strides=[2]))
    x = x.transpose(0, 2, 1) + weights["embed_positions.weight"][:tokens]
    layers = range(config["encoder_layers"])[: method.layers]
    for index in layers:
        layer, is_last = f"layers.{index}", index == layers[-1]
        if is_hidden:
            yield cut(x)
        normed = norm(f"{layer}.self_attn_layer_norm", x)
        x, queries = (cut(x), cut(normed)) if is_last else (x, normed)
        x += attention(f"{layer}.self_attn", normed, queries)
        activations = g.Gelu(linear(f"{layer}.fc1", norm(f"{layer}.final_layer_norm", x)))
        if not is_hidden:
            yield activations if is_last else cut(activations)
        if is_hidden or not is_last:
            x += linear(f"{layer}.fc2", activations)
    if is_hidden:
        yield norm("layer_norm", x)


def _dft(n_fft: int) -> NDArray[np.float64]:
    """(n_fft, 2 × bins): a Hann window, then the real and the imaginary parts of the spectrum.

    onnxruntime multiplies by this far sooner than it takes an FFT.
    """
    spectra = np.fft.rfft(np.diag(np.hanning(n_fft + 1)[:-1]))
    return np.concatenate([spectra.real, spectra.imag], axis=1)


def _mel_power(g: Graph, spectra: Value, filters: Floats) -> Value:
    return (spectra * spectra) @ np.concatenate([filters.T, filters.T])


def _log10(g: Graph, power: Value) -> Value:
    return g.Log(g.Max(power, _MIN_POWER)) / math.log(10)
