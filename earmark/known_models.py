"""The models that `nn` holds: each file there that has an `ABOUT`.

That literal is read as text. Importing the file would load torch, which `--help` cannot wait for.
"""

import ast
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal


@dataclass(frozen=True)
class About:
    network: str  # A `Tagger`, as "module:class" within `nn`.
    method: str  # The `Method` that trains it, likewise.
    weight_bytes: float
    recipes: dict[str, dict[str, float]]
    log_mels: dict[str, int] | None = None  # None: it takes an encoder's embeddings.
    fewest_labels: int = 1


MODELS = {
    path.stem: About(**ast.literal_eval(found[1]))
    for path in sorted(Path(__file__).with_name("nn").glob("*.py"))
    if (found := re.search(r"(?ms)^ABOUT = (\{.*?^\})", path.read_text(encoding="utf-8")))
}

if TYPE_CHECKING:
    ModelName = str
else:
    ModelName = Literal[*MODELS]


def takes_encoder(model: str) -> bool:
    return MODELS[model].log_mels is None
