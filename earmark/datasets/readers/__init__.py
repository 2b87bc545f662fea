"""One reader per format. To add one, write its module and name it in `READERS`."""

from collections.abc import Callable
from pathlib import Path

from earmark.datasets.readers import clip_list, esc, folder
from earmark.datasets.readers.listing import Listing, Options

READERS: dict[str, Callable[[Path, Options], Listing]] = {
    "csv": clip_list.read,
    "esc": esc.read,
    "folder": folder.read,
}
