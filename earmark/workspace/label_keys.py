"""Label normalisation: two spellings are the same label if they have the same key.

The rule exists only here. The store saves the key of every label that it commits, and the SQL
function `label_key` looks keys up.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# Unicode's default ignorable code points, except the tag characters that distinguish flag emoji.
_JOINERS = "\u034f\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef"
INVISIBLE = re.compile(
    f"[{_JOINERS}\xad\u061c\u115f\u1160\u17b4\u17b5\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufeff\uffa0\U0001bca0-\U0001bca3\U0001d173-\U0001d17a]"
)
# Joiners and variation selectors shape emoji and scripts such as Persian, but not Latin letters.
_SHAPING = re.compile(
    f"((?<=[^\0-\u052f])(?<!{INVISIBLE.pattern})[{_JOINERS}]+|\ufe0f\u20e3)|{INVISIBLE.pattern}"
)
_SEPARATORS = re.compile(r"[\s_]+")


@lru_cache(maxsize=16_384)  # DuckDB calls this once per row for labels with no stored key.
def label_key(label: str) -> str:
    """The label after NFKC and case folding, without spaces, underscores or invisible characters.

    `dog_bark`, `Dog bark` and `DogBark` all give `dogbark`.
    """
    folded = unicodedata.normalize("NFKC", INVISIBLE.sub("", label)).casefold()
    return _SEPARATORS.sub("", folded)


def strip_invisible(label: str) -> str:
    """Remove the invisible characters that do not affect how the label is rendered."""
    return _SHAPING.sub(r"\1", label)


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label's first spelling, by key, in order of appearance."""
    first: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        first.setdefault(label_key(label), " ".join(unicodedata.normalize("NFC", label).split()))
    return first
