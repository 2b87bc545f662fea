"""Label normalisation: when two spellings are the same label."""

import re
import unicodedata
from collections.abc import Iterable

from earmark.workspace.folding import INVISIBLE


def label_key(label: str) -> str:
    """The case-folded key under which `dog_bark`, `Dog bark` and `DogBark` are equal."""
    folded = unicodedata.normalize("NFKC", INVISIBLE.sub("", label)).casefold()
    return re.sub(r"[\s_]+", "", folded)


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label's first spelling, by key, in order of appearance."""
    first: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        first.setdefault(label_key(label), " ".join(unicodedata.normalize("NFC", label).split()))
    return first
