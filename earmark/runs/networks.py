"""A run as two functions, from samples to frames and from frames to scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.audio import features
from earmark.audio.decode import Samples
from earmark.audio.feature_cache import Frames
from earmark.audio.specs import EmbeddingSpec, FeatureSpec
from earmark.nn.cores import count_cores
from earmark.nn.onnx_graph import InvalidModelError, Session
from earmark.nn.registry import Segmentation, model_spec
from earmark.runs import onnx_export, saved_model
from earmark.runs.saved_model import ModelConfig, OnnxExport

Scores = NDArray[np.float64]  # (segments, labels)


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
        classify = _checked(Session(onnx_export.classifier_of(folder, config)), config)
    embed = partial(features.from_samples, spec=spec, device="cpu")
    return Network(config.labels, spec, onnx_export.segmentation_of(config), embed, classify)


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
    onnx_export.check_files(folder, export)
    spec = config.spec
    try:
        extractor = Session(folder / onnx_export.FEATURES)
        threads = 1 if config.encoder else count_cores()  # A probe's work is all in its features.
        classify = _checked(Session(folder / onnx_export.CLASSIFIER, threads), config)
    except InvalidModelError as reason:
        raise onnx_export.damaged(folder, str(reason).rstrip(".")) from None
    batch_size = (
        features.WINDOWS_PER_BATCH if isinstance(spec, EmbeddingSpec) else spec.block_frames
    )

    def extract(samples: Samples) -> Frames:
        windows = features.as_windows(samples, spec)
        return extractor.in_batches(windows, batch_size).reshape(-1, spec.bands)

    return Network(config.labels, spec, onnx_export.segmentation_of(config), extract, classify)


def _checked(classifier: Session, config: ModelConfig) -> Session:
    n_scores = classifier(np.zeros((1, config.spec.bands), np.float16)).shape[1]
    if n_scores != len(config.labels):
        raise InvalidModelError(f"it gives {n_scores} scores for {len(config.labels)} labels")
    return classifier
