"""The built-in models as ONNX graphs, from one clip's (frames, bands) to (segments, labels) scores.

The probe's is built without torch. The tests hold each to its network.
"""

from typing import TYPE_CHECKING

import numpy as np

from .clips import SILENCE_DB
from .onnx_graph import Graph, Value
from .probe_weights import HISTORY, LASTING_LOGIT, RELEASE, USUAL_LOGIT, Weights, migrate

if TYPE_CHECKING:
    from onnx import ModelProto


def build(model: str, weights: Weights, bands: int, n_labels: int) -> "ModelProto":
    """Scores are float64. In float32, the highest would tie at 1."""
    g = Graph(model, "frames", np.float16, ["frames", bands])
    network = {"probe": _probe, "walnet": _walnet, "piczak": _piczak}[model]
    scores = network(g, g.input.astype(np.float32), weights)
    return g.finish(scores, "scores", np.float64, ["segments", n_labels])


def _probe(g: Graph, frames: Value, weights: Weights) -> Value:
    weights = migrate(weights)
    projected = (frames - weights["centre"]) @ weights["axes"]
    n_segments = g.Max(projected.length() - 1, 1)
    pairs = g.Slice(_repeat_edges(g, projected, 0, 1).slice(0, 1) + projected, [0], n_segments)
    segments = pairs / g.Max(g.ReduceL2(pairs, [1]), 2e-12) * weights["axes"].shape[1] ** 0.5
    logits = _linear(g.Relu(_linear(segments, weights, "hidden")), weights, "output")

    padded, (before, own, after) = _repeat_edges(g, logits, 1, 1), weights["smoothing"]
    smoothed = padded.slice(0, 0, -2) * before + logits * own + padded.slice(0, 2) * after
    past = g.Pad(smoothed, [HISTORY - 1, 0, 0, 0], USUAL_LOGIT)
    recent = g.Gather(past, g.Unsqueeze(g.arange(n_segments), [1]) + np.arange(HISTORY))
    lower_half = g.TopK(recent, [(HISTORY + 1) // 2], axis=1, largest=0, sorted=0)
    median = g.ReduceMax(lower_half, [1], keepdims=0)
    offset = g.Relu(g.Min(median - USUAL_LOGIT, (median - LASTING_LOGIT) * -float(RELEASE)))
    return g.Sigmoid((smoothed - offset * weights["adaptation"]).astype(np.float64))


def _walnet(g: Graph, frames: Value, weights: Weights) -> Value:
    from .walnet import BANDS, FRAMES_PER_ROW, MEAN_DB, STD_DB, WalNet

    def convolve(x: Value, name: str) -> Value:
        norm = (weights[f"{name}.norm.{part}"] for part in _BATCH_NORM)
        convolved = g.Conv(x, weights[f"{name}.conv.weight"], pads=[1] * 4)
        return g.Relu(g.BatchNormalization(convolved, *norm))

    def pool(x: Value) -> Value:
        return g.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])

    filled = _at_least(g, frames, WalNet.segment_frames)
    whole_rows = (filled.length() + (FRAMES_PER_ROW - 1)) / FRAMES_PER_ROW * FRAMES_PER_ROW
    tail = g.Slice(filled, [-1], [-1 - FRAMES_PER_ROW], [0], [-1])
    reflected = g.Slice(g.Concat(filled, tail, axis=0), [0], whole_rows)
    x = ((reflected - MEAN_DB) / STD_DB).reshape(1, 1, -1, BANDS)
    for layer in range(5):
        x = pool(convolve(convolve(x, f"l1_to_l5.{layer}.first"), f"l1_to_l5.{layer}.second"))
    x = pool(convolve(x, "l6"))
    l7 = weights["l7.weight"]
    filters = l7.reshape(len(l7), 2, -1, 2).transpose(0, 2, 3, 1)
    x = g.Relu(g.Conv(x, filters, weights["l7.bias"])).reshape(len(l7), -1).transpose(1, 0)
    scores = g.Sigmoid(_linear(x, weights, "output").astype(np.float64))
    return _zero_in_silence(g, scores, frames, WalNet.segment_frames, WalNet.segment_hop)


def _piczak(g: Graph, frames: Value, weights: Weights) -> Value:
    from . import piczak
    from .piczak import BANDS, DELTA_RADIUS, FILTERS, FREQ_STEPS

    length, hop = piczak.Piczak.segment_frames, piczak.Piczak.segment_hop
    filled = g.Max(_at_least(g, frames, length), piczak.MIN_DB)
    n_segments = (filled.length() + ((hop - 1) // 2 - length)) / hop + 1
    padded = _repeat_edges(g, filled, DELTA_RADIUS, DELTA_RADIUS + hop)
    padded = g.Slice(padded, [0], n_segments * hop + (length - hop + 2 * DELTA_RADIUS))
    padded = (padded - piczak.MIN_DB / 2).transpose(1, 0).reshape(1, BANDS, -1)  # For precision.
    lags = np.arange(-DELTA_RADIUS, DELTA_RADIUS + 1)
    deltas = g.Conv(padded, np.tile(lags / (lags @ lags), (BANDS, 1, 1)), group=BANDS)
    levels = padded.slice(2, DELTA_RADIUS, -DELTA_RADIUS)

    shifts = [[(0, 0), (0, 0), (up, FREQ_STEPS - 1 - up), (0, 0)] for up in range(FREQ_STEPS)]
    filters = np.concatenate([np.pad(weights["first.weight"], shift) for shift in shifts])
    inputs = g.Concat(levels / piczak.DEVIATION_SCALE_DB, deltas, axis=1)
    per_step = g.Conv(inputs, filters.reshape(len(filters), 2 * BANDS, -1))
    means = g.AveragePool(levels, kernel_shape=[length], strides=[hop]).transpose(2, 0, 1)
    offsets = (means - g.ReduceMean(means, [2])) / piczak.MEAN_SCALE_DB
    offsets -= means / piczak.DEVIATION_SCALE_DB
    per_segment = offsets @ filters[:, 0].sum(2).T + np.tile(weights["first.bias"], FREQ_STEPS)

    maxima = g.MaxPool(per_step, kernel_shape=[3]).reshape(len(filters), -1).transpose(1, 0)
    steps = g.Unsqueeze(g.arange(n_segments) * hop, [1]) + np.arange(0, piczak.TIME_STEPS, 3)
    x = (g.Gather(maxima, steps) + per_segment).reshape(0, 0, FREQ_STEPS, FILTERS)
    x = g.Relu(g.ReduceMax(x, [2], keepdims=0)).transpose(0, 2, 1)
    x = g.Conv(x, weights["second.weight"].reshape(FILTERS, FILTERS, 3), weights["second.bias"])
    x = g.Relu(g.MaxPool(x, kernel_shape=[3], strides=[3])).transpose(0, 2, 1).reshape(0, -1)
    for name in ("hidden.0", "hidden.1"):
        x = g.Relu(_linear(x, weights, name))
    scores = g.Softmax(_linear(x, weights, "output").astype(np.float64))
    return _zero_in_silence(g, scores, frames, length, hop)


_BATCH_NORM = ("weight", "bias", "running_mean", "running_var")


def _linear(x: Value, weights: Weights, name: str) -> Value:
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _repeat_edges(g: Graph, x: Value, before: int, after: int) -> Value:
    return g.Pad(x, [before, 0, after, 0], mode="edge")


def _zero_in_silence(g: Graph, scores: Value, frames: Value, length: int, hop: int) -> Value:
    """A segment of digital silence scores 0, as in `inference.score_segments`."""
    peaks = g.Pad(g.ReduceMax(frames, [1], keepdims=0), [0, length], SILENCE_DB)
    own = g.Unsqueeze(g.arange(scores.length()) * hop, [1]) + np.arange(length)
    return scores * g.Greater(g.ReduceMax(g.Gather(peaks, own), [1]), SILENCE_DB).astype(np.float64)


def _at_least(g: Graph, frames: Value, count: int) -> Value:
    """A short clip is padded with silence."""
    missing = g.Max(g.Sub(count, frames.length()), 0)
    return g.Pad(frames, missing * [0, 0, 1, 0], SILENCE_DB)
