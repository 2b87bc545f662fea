"""A run as ONNX files, which need only onnxruntime: writing them, and checking a copy."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from earmark.audio import features
from earmark.audio.specs import EmbeddingSpec
from earmark.errors import InputError
from earmark.nn import onnx_classifiers
from earmark.nn.onnx_graph import Graph, Session
from earmark.nn.registry import Segmentation, model_spec
from earmark.runs import saved_model
from earmark.runs.saved_model import ModelConfig, OnnxExport

if TYPE_CHECKING:
    from onnx import ModelProto

_FILES = _WHOLE, FEATURES, CLASSIFIER, _WEIGHTS = (
    "model.onnx",
    "features.onnx",
    "classifier.onnx",
    "weights.bin",  # The three graphs share it.
)


def write(original: Path, folder: Path, marks: tuple[str, ...]) -> None:
    """Export a run's folder into an empty one."""
    import onnx

    config = saved_model.read(original)
    if config.settings.is_custom:
        raise InputError(
            f"--as onnx is for the built-in models, and this run is a {config.settings.model}. "
            "Copy it with --as run."
        )
    spec = config.spec
    classifier, extractor = classifier_of(original, config), features.as_onnx(spec)
    with saved_model.reading_weights(original):
        Session(classifier)(np.zeros((1, spec.bands), np.float16))
    for name, model in [(FEATURES, extractor), (CLASSIFIER, classifier)]:
        # This leaves references to the weights in the model, which the whole one then shares.
        onnx.save(model, folder / name, save_as_external_data=True, location=_WEIGHTS)
    onnx.save(_whole_model(extractor, classifier, config), folder / _WHOLE)
    (folder / _WEIGHTS).chmod((folder / _WHOLE).stat().st_mode)  # onnx makes it private.
    export = OnnxExport(
        sample_rate=spec.rate,
        window=spec.window,
        window_hop=spec.window_hop,
        lead=spec.lead,
        frames_per_s=spec.frames_per_s,
        segments=segmentation_of(config),
        sha256={name: _sha256(folder / name) for name in _FILES},
    )
    saved_model.write_config(folder, config.model_copy(update={"onnx": export, "marks": marks}))


def check_files(folder: Path, export: OnnxExport) -> None:
    for name in _FILES:
        if not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if _sha256(folder / name) != export.sha256.get(name):
            raise damaged(folder, f"{name} is not as it was written")


def damaged(folder: Path, fault: str) -> InputError:
    return InputError(f"The export {folder} is damaged: {fault}. Copy it or export it again.")


def _whole_model(
    extractor: "ModelProto", classifier: "ModelProto", config: ModelConfig
) -> "ModelProto":
    """From one whole recording's samples to its scores."""
    spec, g = config.spec, Graph("earmark", "samples", np.float32, ["samples"])
    first_centre = spec.hop // 2 if isinstance(spec, EmbeddingSpec) else 0
    n_frames = (g.input.length() - first_centre) / spec.hop + 1
    n_windows = (n_frames - 1) / spec.frames_per_window + 1
    starts = g.Unsqueeze(g.arange(n_windows) * spec.window_hop, [1])
    padded = g.Pad(g.input, [spec.lead, spec.window])
    windows = g.Gather(padded, starts + g.Range(0, spec.window, 1))
    frames = g.Slice(g.include(extractor, windows).reshape(-1, spec.bands), [0], n_frames)
    shape = "segments", len(config.labels)
    return g.finish(g.include(classifier, frames), "scores", np.float64, shape)


def classifier_of(folder: Path, config: ModelConfig) -> "ModelProto":
    with saved_model.reading_weights(folder) as path:
        weights = safetensors.numpy.load_file(path)
        shape = config.spec.bands, len(config.labels)
        return onnx_classifiers.build(config.settings.model, weights, *shape)


def segmentation_of(config: ModelConfig) -> Segmentation:
    segments = model_spec(config.settings.model).segmentation
    assert segments  # Every model that has an ONNX graph has one.
    return segments


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
