"""A run's folder: the weights, `run.json`, and a probe's encoder or a user's model's source."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from safetensors import SafetensorError

from earmark.audio import pretrained
from earmark.audio.pretrained import Pretrained
from earmark.audio.specs import EmbeddingSpec, FeatureSpec, log_mel_spec
from earmark.datasets.catalog import LABELLED_BY_QUERY, SIMULATED
from earmark.errors import InputError
from earmark.metrics.operating_curves import LOGITS, OperatingCurve, index_for, shifted
from earmark.nn.embedding_method import FORMAT_1
from earmark.nn.onnx_graph import InvalidModelError
from earmark.nn.registry import Segmentation, takes_encoder
from earmark.runs import model_source
from earmark.runs.model_source import ModelSource
from earmark.workspace import filesystem
from earmark.workspace.settings import TrainSettings

if TYPE_CHECKING:
    from earmark.nn.models import Tagger

_CONFIG, _WEIGHTS, ENCODER, SOURCE = "run.json", "weights.safetensors", "encoder", "source"
TEACHING = "teaching.safetensors"  # Only teaching reads it, so an export leaves it out.
FILES = (_CONFIG, _WEIGHTS, TEACHING, *(f"{ENCODER}/{name}" for name in pretrained.COPY_FILES))
_CAVEATS = {
    SIMULATED: "is simulated: it comes from the mock video site, and says nothing about the web.",
    LABELLED_BY_QUERY: "comes from clips labelled by query: they are search results, and some "
    "may lack their sound.",
}


class Untaught(BaseModel):
    """What a taught run was before it learnt from answers. Teaching always starts from this."""

    model_config = ConfigDict(frozen=True)

    key: str
    thresholds: tuple[float, ...]  # Of its labels, which come first among the taught run's.
    is_fine_tuned: bool  # If not, only the thresholds were taught.


class OnnxExport(BaseModel):
    """What an ONNX export adds to `run.json`. docs/listening.md explains each field."""

    model_config = ConfigDict(frozen=True)

    sample_rate: int
    window: int
    window_hop: int
    lead: int
    frames_per_s: float
    segments: Segmentation
    sha256: dict[str, str]  # Of each of its other files, by name.


class ModelConfig(BaseModel):
    """`run.json`: everything besides the weights that inference needs."""

    model_config = ConfigDict(frozen=True)

    settings: TrainSettings
    labels: tuple[str, ...]  # In the order of the model's outputs.
    thresholds: tuple[float, ...]  # For each label, on a segment's score.
    encoder: Pretrained | None = None
    marks: tuple[str, ...] = ()  # Provenance flags of its training and validation datasets.
    source_digest: str | None = Field(None, exclude_if=lambda digest: not digest)
    curves: tuple[OperatingCurve, ...] = Field((), exclude_if=lambda curves: not curves)
    """For each untaught label, of a probe. They give the threshold for any rate of false alarms."""
    untaught: Untaught | None = Field(None, exclude_if=lambda untaught: not untaught)
    onnx: OnnxExport | None = Field(None, exclude_if=lambda onnx: not onnx)

    @field_validator("encoder", mode="before")
    @classmethod
    def _migrate_encoder(cls, stored: Any) -> Any:
        """Earlier versions took embeddings in one way only, and did not record it."""
        return {"method": FORMAT_1} | stored if isinstance(stored, dict) else stored

    @model_validator(mode="after")
    def _fits_its_model(self) -> "ModelConfig":
        if takes_encoder(self.settings.model) != bool(self.encoder):
            raise ValueError("should name an encoder if its model takes one, and only then")
        if self.settings.is_custom != bool(self.source_digest):
            raise ValueError("should have a source_digest for a user's own model, and only then")
        lengths = {len(v) for c in self.curves for v in (c.recall, c.false_alarms_per_hour)}
        expected = len(self.untaught_labels), {len(LOGITS)}
        if self.curves and (len(self.curves), lengths) != expected:
            raise ValueError("should have a whole operating curve for each label, or none")
        return self

    @property
    def untaught_labels(self) -> tuple[str, ...]:
        """Those of its dataset, without the ones that answers added."""
        return self.labels[: len(self.untaught.thresholds)] if self.untaught else self.labels

    def untaught_key(self, own_key: str) -> str:
        """The key of the run before it was taught, given the key of this version."""
        return self.untaught.key if self.untaught else own_key

    def before_teaching(self) -> "ModelConfig":
        if not self.untaught:
            return self
        own = {"labels": self.untaught_labels, "thresholds": self.untaught.thresholds}
        return self.model_copy(update=own | {"untaught": None})

    @property
    def spec(self) -> FeatureSpec:
        if self.encoder:
            return EmbeddingSpec.for_encoder(self.encoder)
        return log_mel_spec(self.settings.model)

    def thresholds_for(self, false_alarms_per_hour: float) -> tuple[float, ...]:
        """Its thresholds, all moved alike so that the labels together keep to this rate."""
        if not false_alarms_per_hour > 0:
            raise InputError(
                f"False alarms an hour should be above 0, not {false_alarms_per_hour:g}."
            )
        if not self.curves:
            raise InputError(
                "This run has not measured its false alarms, as a newly trained linear probe does. "
                "Give it a threshold instead, or train again with --model probe."
            )
        rates = self.settings.false_alarms_per_hour, false_alarms_per_hour
        usual, wanted = (LOGITS[index_for(self.curves, rate)] for rate in rates)
        return tuple(shifted(threshold, wanted - usual) for threshold in self.thresholds)

    @property
    def caveats(self) -> list[str]:
        """A warning for each of its marks, as a sentence to follow the run's name."""
        return [text for mark, text in _CAVEATS.items() if mark in self.marks]


def is_complete(folder: Path) -> bool:
    """Whether it is a run's folder, or an ONNX export. Loading checks an export's files."""
    return (folder / _CONFIG).exists() and ((folder / _WEIGHTS).exists() or _has_onnx(folder))


def _has_onnx(folder: Path) -> bool:
    return any(folder.glob("*.onnx"))


def read(folder: Path) -> ModelConfig:
    """The folder's config. This never imports a model's code."""
    if not is_complete(folder):
        if _has_onnx(folder):
            raise InputError(f"The export {folder} has no {_CONFIG}. Copy it or export it again.")
        raise InputError(f"{folder} is not a run's folder, which holds {_CONFIG} and {_WEIGHTS}.")
    try:
        config = ModelConfig.model_validate_json((folder / _CONFIG).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / _CONFIG} is damaged, or is from a newer earmark.") from None
    if len(config.thresholds) != len(config.labels):
        raise InputError(f"{folder / _CONFIG} should have one threshold for each label.")
    if not config.encoder:
        return config
    # A run with no copy of its encoder uses the original.
    kept_in = (folder / ENCODER).absolute() if pretrained.has_copy(folder / ENCODER) else None
    return config.model_copy(update={"encoder": replace(config.encoder, kept_in=kept_in)})


def write(
    folder: Path, config: ModelConfig, model: "Tagger", source: ModelSource | None = None
) -> None:
    """`run.json` is written last, so a folder that has one is complete."""
    from earmark.nn import models

    _copy_encoder(config, folder)
    if source:
        source.save(folder / SOURCE)
    with filesystem.atomic_write(folder / _WEIGHTS) as tmp:
        models.save(model, tmp)
    write_config(folder, config)


def copy(
    original: Path, folder: Path, share: bool = True, marks: tuple[str, ...] | None = None
) -> None:
    """Copy a run's folder. The copy gets its own encoder, even if the original has none."""
    config = read(original)
    _copy_encoder(config, folder, share)
    if config.settings.is_custom:
        read_source(original, config).save(folder / SOURCE)
    with filesystem.atomic_write(folder / _WEIGHTS) as tmp:
        shutil.copyfile(original / _WEIGHTS, tmp)
    write_config(folder, config if marks is None else config.model_copy(update={"marks": marks}))


def can_fine_tune(folder: Path) -> bool:
    return (folder / TEACHING).exists()


def copy_teaching_state(original: Path, folder: Path) -> None:
    if can_fine_tune(original):
        with filesystem.atomic_write(folder / TEACHING) as tmp:
            shutil.copyfile(original / TEACHING, tmp)


def new_model(
    settings: TrainSettings, n_labels: int, encoder: Pretrained | None, source: ModelSource | None
) -> "Tagger":
    """An untrained model. `source` is that of a user's own model, which this imports."""
    from earmark.nn import models

    if source:
        return _custom_model(source, settings, n_labels)
    shape = shape_for(encoder)
    return models.build(settings.model, n_labels, settings.pooling, settings.seed, **shape)


def load_model(folder: Path) -> "Tagger":
    """The trained model, on the CPU. A user's own is refused unless its code is allowed."""
    from earmark.nn import models

    config = read(folder)
    settings, n_labels = config.settings, len(config.labels)
    with reading_weights(folder) as weights:
        if not settings.is_custom:
            shape = shape_for(config.encoder)
            return models.load(settings.model, n_labels, settings.pooling, weights, **shape)
        source = model_source.require_allowed(read_source(folder, config))
        model = _custom_model(source, settings, n_labels)
        models.load_weights(model, weights)
        return model


@contextmanager
def reading_weights(folder: Path) -> Iterator[Path]:
    """Their file, which is blamed for a failure within the block."""
    try:
        yield (weights := folder / _WEIGHTS)
    except (SafetensorError, InvalidModelError, RuntimeError, KeyError, FileNotFoundError):
        raise InputError(f"{weights} is damaged, or does not fit its {_CONFIG}.") from None


def shape_for(encoder: Pretrained | None) -> dict[str, int]:
    """The keyword arguments that tell a built-in model the size of its input."""
    return {"width": encoder.width} if encoder else {}


def _custom_model(source: ModelSource, settings: TrainSettings, n_labels: int) -> "Tagger":
    from earmark.nn import custom
    from earmark.nn.walnet import BANDS

    factory, call = source.import_class(), f"{source.model.partition(':')[2]}({n_labels})"
    first_pass = f"its first forward pass on (batch, frames, {BANDS}) log-mels"
    with source.explaining_errors(f"failed in {call}, or in {first_pass}"):
        try:
            return custom.build(factory, n_labels, settings.pooling, settings.seed)
        except custom.ProtocolError as error:
            fault = str(error)
    raise InputError(f"The model {source.model} {fault}")


def read_source(folder: Path, config: ModelConfig) -> ModelSource:
    return model_source.read_copy(config.settings.model, folder / SOURCE, config.source_digest)


def write_config(folder: Path, config: ModelConfig) -> None:
    local_paths = {"encoder": {"kept_in"}, "settings": {"model_path"}}
    with filesystem.atomic_write(folder / _CONFIG) as tmp:
        tmp.write_text(config.model_dump_json(indent=2, exclude=local_paths), encoding="utf-8")


def _copy_encoder(config: ModelConfig, folder: Path, share: bool = True) -> None:
    """Runs in one workspace hard-link the same files, so nightly runs store an encoder once."""
    if config.encoder:
        others = folder.parent.glob(f"*/{ENCODER}") if share else ()
        pretrained.save_copy(config.encoder, folder / ENCODER, others)
