"""When two spellings are the same label."""

import re
import unicodedata
from collections.abc import Iterable

WIDE_BAR = "\N{FULLWIDTH VERTICAL LINE}"
"""Stands for a label's own "|" in a list, where "|" parts labels."""


def label_key(label: str) -> str:
    """What `dog_bark`, `Dog bark` and `DogBark` have in common."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", label).casefold())


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label's first spelling, by key, in order of appearance."""
    first: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        first.setdefault(label_key(label), " ".join(unicodedata.normalize("NFC", label).split()))
    return first
