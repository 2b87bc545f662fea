"""Unicode's invisible and equivalent characters, for `label_key`. DuckDB has only NFC."""

import re
from array import array
from collections.abc import Callable
from functools import cache, partial
from unicodedata import normalize

_BLOCK = 128
_END = 0x20000  # Later characters have neither cases nor compatibility forms.

# Unicode's default ignorable code points, but for the tags that tell one flag from another.
_JOINERS = "\u034f\u180b-\u180f\u200c\u200d\ufe00-\ufe0f\U000e0100-\U000e01ef"
INVISIBLE = re.compile(
    f"[{_JOINERS}\xad\u061c\u115f\u1160\u17b4\u17b5\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f"
    "\u3164\ufeff\uffa0\U0001bca0-\U0001bca3\U0001d173-\U0001d17a]"
)
# Joiners and variation selectors shape emoji and scripts such as Persian, but not Latin letters.
_SHAPING = re.compile(
    f"((?<=[^\0-\u052f])(?<!{INVISIBLE.pattern})[{_JOINERS}]+|\ufe0f\u20e3)|{INVISIBLE.pattern}"
)


def visible(label: str) -> str:
    """Without the invisible characters that make no difference to how it is drawn."""
    return _SHAPING.sub(r"\1", label)


@cache
def tables() -> dict[str, str]:
    """The letters that each step changes, their forms, and a pattern for what `lower` misses."""
    every = array("I", range(_END)).tobytes().decode("utf-32", "ignore")
    decomposed = partial(normalize, "NFKD")
    variants = _changed(every, decomposed, partial(normalize, "NFD"))
    oddly_cased = _changed(every, str.casefold, str.lower) + "İ"  # DuckDB's `lower` drops its dot.
    cased = _changed(every, str.casefold, str)
    return {
        "invisible": INVISIBLE.pattern,
        "variants": variants,
        "plain_forms": "\t".join(map(decomposed, variants)),
        "cased": cased,
        "caseless_forms": "\t".join(map(str.casefold, cased)),
        "unusual_letters": f"[{_ranges(variants + oddly_cased)}]",
    }


def _changed(text: str, by: Callable[[str], str], beyond: Callable[[str], str]) -> str:
    """Most blocks have none, and are quick to rule out."""
    blocks = (text[at : at + _BLOCK] for at in range(0, len(text), _BLOCK))
    suspects = "".join(block for block in blocks if by(block) != beyond(block))
    return "".join(each for each in suspects if by(each) != beyond(each))


def _ranges(characters: str) -> str:
    points = set(map(ord, characters))
    firsts, lasts = (sorted(p for p in points if p + step not in points) for step in (-1, 1))
    return "".join(f"{first:c}-{last:c}" for first, last in zip(firsts, lasts, strict=True))
