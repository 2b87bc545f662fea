"""A run as two functions, from samples to frames and from frames to scores; and its ONNX export."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from earmark.audio import features
from earmark.audio.decode import Samples
from earmark.audio.feature_cache import Frames
from earmark.audio.specs import EmbeddingSpec, FeatureSpec
from earmark.errors import InputError
from earmark.nn import onnx_classifiers
from earmark.nn.onnx_graph import Graph, InvalidModelError, Session, count_cores
from earmark.nn.registry import Segmentation, model_spec
from earmark.runs import saved_model
from earmark.runs.saved_model import ModelConfig, OnnxExport

if TYPE_CHECKING:
    from onnx import ModelProto

Scores = NDArray[np.float64]  # (segments, labels)

_FILES = _WHOLE, _FEATURES, _CLASSIFIER, _WEIGHTS = (
    "model.onnx",
    "features.onnx",
    "classifier.onnx",
    "weights.bin",  # The three graphs share it.
)


@dataclass(frozen=True)
class Network:
    labels: tuple[str, ...]
    spec: FeatureSpec
    segments: Segmentation
    features: Callable[[Samples], Frames]
    """Takes whole windows, as `spec.samples` gives them."""
    classify: Callable[[Frames], Scores]
    """Takes its frames for a whole clip."""


def load(folder: Path, device: str) -> Network:
    """The network in a run's folder or an export. The latest stays loaded until its files change.

    An export runs on the CPU. So does a probe on Whisper unless a GPU is named, since loading
    torch to look for one takes as long as scoring a quarter of an hour.
    """
    files = [file.stat() for file in sorted(folder.rglob("*")) if file.is_file()]
    return _load(folder.absolute(), device, *((each.st_size, each.st_mtime_ns) for each in files))


@lru_cache(maxsize=1)
def _load(folder: Path, device: str, *_stamps: tuple[int, int]) -> Network:
    config = saved_model.read(folder)
    spec = config.spec
    if config.onnx:
        return _load_export(folder, config, config.onnx)
    if device not in ("auto", "cpu") or features.needs_torch(spec):
        return _load_with_torch(folder, config, features.choose_device(device))
    with saved_model.reading_weights(folder):
        classify = _checked(Session(_classifier(folder, config)), config)
    embed = partial(features.from_samples, spec=spec, device="cpu")
    return Network(config.labels, spec, _segmentation(config), embed, classify)


def _load_with_torch(folder: Path, config: ModelConfig, device: str) -> Network:
    from earmark.nn import inference

    model = saved_model.load_model(folder).to(device).for_inference()
    hop, context = model.segment_hop, model.context_hops
    segments = model_spec(config.settings.model).segmentation or Segmentation(
        model.segment_frames, hop, context, context * hop, model.is_exclusive
    )
    extract = partial(features.from_samples, spec=config.spec, device=device)
    classify = partial(inference.score_clip, model, device=device)
    return Network(config.labels, config.spec, segments, extract, classify)


def _load_export(folder: Path, config: ModelConfig, export: OnnxExport) -> Network:
    def damaged(fault: str) -> InputError:
        return InputError(f"The export {folder} is damaged: {fault}. Copy it or export it again.")

    for name in _FILES:
        if not (folder / name).is_file():
            raise damaged(f"{name} is missing")
        if _sha256(folder / name) != export.sha256.get(name):
            raise damaged(f"{name} is not as it was written")
    spec = config.spec
    try:
        extractor = Session(folder / _FEATURES)
        threads = 1 if config.encoder else count_cores()  # A probe's work is all in its features.
        classify = _checked(Session(folder / _CLASSIFIER, threads), config)
    except InvalidModelError as reason:
        raise damaged(str(reason).rstrip(".")) from None
    batch_size = (
        features.WINDOWS_PER_BATCH if isinstance(spec, EmbeddingSpec) else spec.block_frames
    )

    def extract(samples: Samples) -> Frames:
        windows = features.as_windows(samples, spec)
        return extractor.in_batches(windows, batch_size).reshape(-1, spec.bands)

    return Network(config.labels, spec, _segmentation(config), extract, classify)


def _checked(classifier: Session, config: ModelConfig) -> Session:
    n_scores = classifier(np.zeros((1, config.spec.bands), np.float16)).shape[1]
    if n_scores != len(config.labels):
        raise InvalidModelError(f"it gives {n_scores} scores for {len(config.labels)} labels")
    return classifier


def write_onnx(original: Path, folder: Path, marks: tuple[str, ...]) -> None:
    """Export a run's folder into an empty one."""
    import onnx

    config = saved_model.read(original)
    if config.settings.is_custom:
        raise InputError(
            f"--as onnx is for the built-in models, and this run is a {config.settings.model}. "
            "Copy it with --as run."
        )
    spec = config.spec
    with saved_model.reading_weights(original):
        classifier = _classifier(original, config)
    extractor = features.as_onnx(spec)
    for name, model in [(_FEATURES, extractor), (_CLASSIFIER, classifier)]:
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
        segments=_segmentation(config),
        sha256={name: _sha256(folder / name) for name in _FILES},
    )
    saved_model.write_config(folder, config.model_copy(update={"onnx": export, "marks": marks}))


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


def _classifier(folder: Path, config: ModelConfig) -> "ModelProto":
    with saved_model.reading_weights(folder) as path:
        weights = safetensors.numpy.load_file(path)
        shape = config.spec.bands, len(config.labels)
        return onnx_classifiers.build(config.settings.model, weights, *shape)


def _segmentation(config: ModelConfig) -> Segmentation:
    segments = model_spec(config.settings.model).segmentation
    assert segments  # Every model that has an ONNX graph has one.
    return segments


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
