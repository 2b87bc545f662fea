"""UrbanSound8K.

Salamon, Jacoby and Bello, "A Dataset and Taxonomy for Urban Sound Research", ACM Multimedia 2014.
It is CC BY-NC 3.0.
"""

from pathlib import Path, PureWindowsPath

from earmark.datasets.csv_cells import Cells, parse_int, required_cell
from earmark.datasets.csv_io import Columns, read_table
from earmark.datasets.files import AudioByStem, dataset_root, find_metadata_file, freesound_group
from earmark.datasets.manifest import ClipManifest, ImportOptions, local_clip
from earmark.errors import InputError
from earmark.workspace.schemas.datasets import Clip

METADATA_FILE = "UrbanSound8K.csv"
# Its `start` and `end` are times in the Freesound recording. The files are already cut.
_COLUMNS = Columns(["slice_file_name", "fsID", "fold", "class"])


def read(path: Path, options: ImportOptions) -> ClipManifest:
    if not (listed := find_metadata_file(path, METADATA_FILE)):
        raise InputError(
            f"{path} has no metadata/{METADATA_FILE}. Give the folder of the download."
        )
    audio = AudioByStem(dataset_root(listed))

    def parse(cells: Cells) -> tuple[Clip, int]:
        name, fold = (
            PureWindowsPath(required_cell(cells, "slice_file_name")),
            parse_int(cells, "fold"),
        )
        file = audio.file(Path("audio", f"fold{fold}", name.name))
        group = freesound_group(parse_int(cells, "fsID"))
        return local_clip(name.stem, file, (required_cell(cells, "class"),), group), fold

    rows = read_table(listed, _COLUMNS, parse)
    return ClipManifest([clip for clip, _ in rows], {clip.clip_id: fold for clip, fold in rows})
