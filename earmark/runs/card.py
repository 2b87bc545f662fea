"""A run's folder: the weights, a card with all else that using them takes, and any encoder."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from earmark.audio import pretrained
from earmark.audio.pretrained import Pretrained
from earmark.audio.specs import SPECS, Embeddings, Spec
from earmark.datasets.origin import LABELLED_BY_QUERY, SIMULATED
from earmark.errors import InputError
from earmark.known_models import takes_encoder
from earmark.workspace import durable
from earmark.workspace.settings import Train

if TYPE_CHECKING:
    from earmark.nn.tagger import Tagger

_CARD, _WEIGHTS, ENCODER = "run.json", "weights.safetensors", "encoder"
FILES = (_CARD, _WEIGHTS, *(f"{ENCODER}/{name}" for name in pretrained.KEPT_FILES))
_CAVEATS = {
    SIMULATED: "is simulated: it comes from the sandbox's clips, and says nothing about the web.",
    LABELLED_BY_QUERY: "comes from clips labelled by query: a search found each for its label.",
}


class Card(BaseModel):
    model_config = ConfigDict(frozen=True)

    settings: Train
    labels: tuple[str, ...]  # In the order of the model's outputs.
    thresholds: tuple[float, ...]  # For each label, on a segment's score.
    encoder: Pretrained | None = None
    marks: tuple[str, ...] = ()  # Those of its training and validation datasets.

    @model_validator(mode="after")
    def _fits_its_model(self) -> "Card":
        if takes_encoder(self.settings.model) != bool(self.encoder):
            raise ValueError("should name an encoder if its model takes one, and only then")
        return self

    @property
    def spec(self) -> Spec:
        return Embeddings.of(self.encoder) if self.encoder else SPECS[self.settings.model]

    @property
    def caveats(self) -> list[str]:
        """What each of its marks means, as a sentence that lacks the run's name."""
        return [text for mark, text in _CAVEATS.items() if mark in self.marks]


def shape_for(encoder: Pretrained | None) -> dict[str, int]:
    """What a model must be told of its input."""
    return {"width": encoder.width} if encoder else {}


def is_whole(folder: Path) -> bool:
    return (folder / _CARD).exists() and (folder / _WEIGHTS).exists()


def read(folder: Path) -> Card:
    if not is_whole(folder):
        raise InputError(f"{folder} is not a run's folder, which holds {_CARD} and {_WEIGHTS}.")
    try:
        card = Card.model_validate_json((folder / _CARD).read_bytes())
    except ValidationError:
        raise InputError(f"{folder / _CARD} is damaged, or is from a newer earmark.") from None
    if len(card.thresholds) != len(card.labels):
        raise InputError(f"{folder / _CARD} should have one threshold for each label.")
    if not card.encoder:
        return card
    # Without one of its own, a run looks for its encoder where that was found.
    kept_in = (folder / ENCODER).absolute() if pretrained.is_kept(folder / ENCODER) else None
    return card.model_copy(update={"encoder": replace(card.encoder, kept_in=kept_in)})


def write(folder: Path, card: Card, model: "Tagger") -> None:
    from earmark.nn import models

    _keep_encoder(card, folder)
    with durable.replacing(folder / _WEIGHTS) as draft:
        models.save(model, draft)
    _write_card(folder, card)


def copy(
    source: Path, folder: Path, share: bool = True, marks: tuple[str, ...] | None = None
) -> None:
    """The copy has an encoder of its own, even if the source has none."""
    card = read(source)
    _keep_encoder(card, folder, share)
    with durable.replacing(folder / _WEIGHTS) as draft:
        shutil.copyfile(source / _WEIGHTS, draft)
    _write_card(folder, card if marks is None else card.model_copy(update={"marks": marks}))


def load_model(folder: Path) -> "Tagger":
    from safetensors import SafetensorError

    from earmark.nn import models

    card = read(folder)
    settings, shape = card.settings, shape_for(card.encoder)
    try:
        return models.load(
            settings.model, len(card.labels), settings.pooling, folder / _WEIGHTS, **shape
        )
    except (SafetensorError, RuntimeError):
        raise InputError(f"{folder / _WEIGHTS} is damaged, or does not fit its {_CARD}.") from None


def _write_card(folder: Path, card: Card) -> None:
    with durable.replacing(folder / _CARD) as draft:
        text = card.model_dump_json(indent=2, exclude={"encoder": {"kept_in"}})
        draft.write_text(text, encoding="utf-8")


def _keep_encoder(card: Card, folder: Path, share: bool = True) -> None:
    """Runs that lie side by side share its files, so that a year of nights stores them once."""
    if card.encoder:
        others = folder.parent.glob(f"*/{ENCODER}") if share else ()
        pretrained.keep(card.encoder, folder / ENCODER, others)
