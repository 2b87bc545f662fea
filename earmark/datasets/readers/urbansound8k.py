"""UrbanSound8K.

Salamon, Jacoby and Bello, "A Dataset and Taxonomy for Urban Sound Research", ACM Multimedia 2014.
It is CC BY-NC 3.0.
"""

from pathlib import Path, PureWindowsPath

from earmark.datasets.downloads import AudioByStem, find_list, root_of
from earmark.datasets.files import freesound_group
from earmark.datasets.lists import Cells, Columns, filled, read_table, whole_number
from earmark.datasets.readers.listing import Listing, Options, local_clip
from earmark.errors import InputError
from earmark.workspace.rows.datasets import Clip

LIST = "UrbanSound8K.csv"
# Its `start` and `end` are times in the Freesound recording. The files are already cut.
_COLUMNS = Columns(["slice_file_name", "fsID", "fold", "class"])


def read(path: Path, options: Options) -> Listing:
    if not (listed := find_list(path, LIST)):
        raise InputError(f"{path} has no metadata/{LIST}. Give the folder of the download.")
    audio = AudioByStem(root_of(listed))

    def parse(cells: Cells) -> tuple[Clip, int]:
        name, fold = PureWindowsPath(filled(cells, "slice_file_name")), whole_number(cells, "fold")
        file = audio.file(Path("audio", f"fold{fold}", name.name))
        group = freesound_group(whole_number(cells, "fsID"))
        return local_clip(name.stem, file, (filled(cells, "class"),), group), fold

    rows = read_table(listed, _COLUMNS, parse)
    return Listing([clip for clip, _ in rows], {clip.clip_id: fold for clip, fold in rows})
