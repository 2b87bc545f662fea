"""One reader per format. To add one, write its module and name it in `READERS`."""

from collections.abc import Callable
from pathlib import Path

from earmark.datasets.readers import audioset, clip_list, esc, folder, tut2016, urbansound8k
from earmark.datasets.readers.listing import Listing, Options

READERS: dict[str, Callable[[Path, Options], Listing]] = {
    "audioset": audioset.read,
    "csv": clip_list.read,
    "esc": esc.read,
    "esc10": esc.read_esc10,
    "folder": folder.read,
    "tut2016": tut2016.read,
    "urbansound8k": urbansound8k.read,
}

_USUAL_OPTIONS = ("seed", "split", "folds")
_OWN_OPTIONS = {"audioset": ("seed", "validation", "classes", "audio")}


def options_of(format: str) -> tuple[str, ...]:
    return _OWN_OPTIONS.get(format, _USUAL_OPTIONS)
