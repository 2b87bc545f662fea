"""What is searched for to find a label. Several labels may share a query."""

from functools import cache

from earmark.datasets.labels import label_key
from earmark.workspace.web_video_labels import TUT_EVENTS

_EVENTS = {label_key(label): event for label, event in TUT_EVENTS.items()}


def search_words(label: str) -> str:
    """What stands for `{label}` in a query: a TUT label's event, and any other label whole."""
    return _EVENTS.get(label_key(label), label.replace("_", " "))


@cache
def query_key(label: str) -> str:
    """What the labels of one query have in common."""
    return label_key(search_words(label))
