"""A run's folder: the weights, and a card with everything else that using them takes."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from earmark.audio.pretrained import Pretrained
from earmark.audio.specs import SPECS, Embeddings, Spec
from earmark.workspace import durable
from earmark.workspace.settings import Train

if TYPE_CHECKING:
    from earmark.nn.tagger import Tagger

WEIGHT_BYTES = {"walnet": 20e6, "piczak": 120e6, "probe": 10e6}
_CARD, _WEIGHTS = "run.json", "weights.safetensors"


class Card(BaseModel):
    model_config = ConfigDict(frozen=True)

    settings: Train
    labels: tuple[str, ...]  # In the order of the model's outputs.
    thresholds: tuple[float, ...]  # For each label, on a segment's score.
    encoder: Pretrained | None = None

    @property
    def spec(self) -> Spec:
        return Embeddings.of(self.encoder) if self.encoder else SPECS[self.settings.model]


def shape_for(encoder: Pretrained | None) -> dict[str, int]:
    """What a model must be told of its input."""
    return {"width": encoder.width} if encoder else {}


def is_whole(folder: Path) -> bool:
    return (folder / _CARD).exists() and (folder / _WEIGHTS).exists()


def read(folder: Path) -> Card:
    return Card.model_validate_json((folder / _CARD).read_bytes())


def write(folder: Path, card: Card, model: "Tagger") -> None:
    from earmark.nn import models

    with durable.replacing(folder / _WEIGHTS) as draft:
        models.save(model, draft)
    with durable.replacing(folder / _CARD) as draft:
        draft.write_text(card.model_dump_json(indent=2), encoding="utf-8")


def load_model(folder: Path) -> "Tagger":
    from earmark.nn import models

    card = read(folder)
    settings, shape = card.settings, shape_for(card.encoder)
    return models.load(
        settings.model, len(card.labels), settings.pooling, folder / _WEIGHTS, **shape
    )
