"""How well `import` finds slices of one recording by their audio alone.

    python benchmarks/grouping.py DATA

The files get names that say nothing. The thresholds were chosen on UrbanSound8K's fold 2 and
ESC-10, so neither is measured here.
"""

import csv
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from earmark.datasets import catalog, importing
from earmark.datasets.manifest import ImportOptions
from earmark.workspace import WorkspaceDir


def measure(title, files):
    """`files` gives each file's label and recording."""
    with tempfile.TemporaryDirectory() as scratch:
        root, workspace, recordings = Path(scratch, "files"), WorkspaceDir.at(f"{scratch}/w"), {}
        for number, (file, (label, recording)) in enumerate(sorted(files.items())):
            (root / label).mkdir(parents=True, exist_ok=True)
            (root / label / f"{number}.ogg").symlink_to(file.resolve())
            recordings[f"{label}/{number}.ogg"] = f"{label} {recording}"
        start = time.perf_counter()
        spec = importing.import_spec(workspace, "d", "folder", root, ImportOptions())
        dataset, _ = importing.import_dataset(workspace, spec, root, ImportOptions())
        seconds, clips = time.perf_counter() - start, catalog.stored_clips(workspace, dataset)
    true = np.array([recordings[clip.clip_id] for clip in clips])
    found = np.array([clip.group_id for clip in clips])
    same, joined = true[:, None] == true, found[:, None] == found
    pairs = np.triu(same, 1)
    print(
        f"{title}: {len(clips)} files in {seconds:.1f} s. {joined[pairs].mean():.0%} of the pairs "
        f"from one recording share a group, and {(joined & ~same).any(axis=1).mean():.0%} of the "
        "files share one with another recording."
    )


if __name__ == "__main__":
    data = Path(sys.argv[1])
    urban = {f: f.stem.split("-")[1::-1] for f in data.glob("urbansound8k/audio/fold1/*.ogg")}
    measure("UrbanSound8K, fold 1", urban)
    with (data / "esc50/meta/esc50.csv").open() as file:
        rows = {row["filename"][:-4]: row for row in csv.DictReader(file) if row["esc10"] != "True"}
    esc = {
        file: (rows[file.stem]["category"], rows[file.stem]["src_file"])
        for file in data.glob("esc50/**/*.ogg")
        if file.stem in rows
    }
    measure("ESC-50 without ESC-10", esc)
