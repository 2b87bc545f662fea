"""The settings for someone who has only the names of some sounds."""

import re
from collections.abc import Sequence
from typing import Any

_NIGHTLY_PER_LABEL = 20
_BACKGROUNDS = {
    "people talking": "speech speak(ing)? talk(ing)? voices? conversation chatter babble crowd",
    "background music": "music sing(ing)? songs? guitar piano violin drums?",
    "room tone": "room hum fan",
    "street ambience": "street traffic cars? engines? trucks? bus motorcycles?",
}
"""Each search, and the words of labels whose sound it would be full of."""


def starter_settings(
    labels: Sequence[str], source: str | None, nightly: int | None
) -> dict[str, dict[str, Any]]:
    nightly = _NIGHTLY_PER_LABEL * len(labels) if nightly is None else nightly
    searches = [query for query, words in _BACKGROUNDS.items() if not _is_wanted(words, labels)]
    return {
        "crawl": {"labels": list(labels), "nightly": nightly}
        | ({"source": source} if source else {}),
        "train": {"model": "probe"},
        "pipeline": {"clean": True, "background_searches": searches},
    }


def _is_wanted(words: str, labels: Sequence[str]) -> bool:
    """By a label's last word: a car is all over a street, and a car alarm is not."""
    pattern = re.compile(rf"(^|[\s_])({'|'.join(words.split())})$", re.IGNORECASE)
    return any(pattern.search(label.strip()) for label in labels)
