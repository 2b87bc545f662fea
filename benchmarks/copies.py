"""Count the sandbox's re-uploads that are found, and the matches that should not have been.

    python benchmarks/copies.py sandbox|clips|short FOLDER [--seed 7] [--data ../shared/data]

`sandbox` makes 300 videos of ESC-10's sounds, with UrbanSound8K's as distractors, over ten real
backgrounds, and re-uploads 120 of them. `clips` takes ESC-10 and UrbanSound8K as they are, in one
index. `short` trims each ESC-10 clip, changes its gain and encodes it again, to see how little
audio will do. FOLDER keeps the media and the log-mels, so a second run only fingerprints.

Each match between different source recordings is checked on the waveforms, which the fingerprint
never sees: by their normalised cross-correlation at the best lag near the one that was found.
"""

import argparse
import time
from collections import Counter
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
import soundfile
from scipy import signal

from earmark.audio import decode, features, resample
from earmark.audio.feature_cache import write_shard
from earmark.curation import dedup
from earmark.curation.fingerprint import SPEC
from earmark.datasets import catalog, local_files
from earmark.datasets.files import audio_files, freesound_group, group_from_name
from earmark.datasets.overlap import fingerprint_spans
from earmark.sandbox import media
from earmark.sandbox.design import Design
from earmark.sandbox.library import Library
from earmark.sandbox.world import Slot, VideoGenerator, World
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas.datasets import Clip

REUPLOADS = 120
PAIRS = "SELECT clip_id, copy_clip_id, shift_s, likeness FROM copies ORDER BY ALL"


@contextmanager
def timed(what):
    start = time.process_time()
    yield
    print(f"{what}: {time.process_time() - start:.1f} s of CPU, not counting ffmpeg")


def find_duplicates(files, folder):
    """The rows of the `copies` view, by the steps that `train` takes, without Prefect."""
    workspace = WorkspaceDir.at(folder / "workspace")
    listed = [Clip(f.stem, f.stem, "file", (), f.stem, "train", path=str(f)) for f in files]
    dataset = catalog.save(workspace, catalog.DatasetSpec("all", {"made_by": "import"}), listed)
    local_files.check_now(workspace, dataset)
    spans = fingerprint_spans(workspace, dataset, catalog.load_clips(workspace, dataset))
    hours = sum(clip.end_s - clip.start_s for clip in spans) / 3600
    print(f"{len(spans)} of {len(files)} clips are long enough to fingerprint: {hours:.2f} hours")

    if missing := features.missing_blocks(workspace, spans, SPEC):
        import earmark.audio.logmel  # noqa: F401  Loading torch is not what is timed.

        with timed("resampling"):
            for each in missing:
                resample.resample(each.excerpt, workspace.cache)
        with timed("log-mels"):
            blocks = (b for each in missing for b in features.compute(each, SPEC, workspace.cache))
            write_shard(workspace.cache, SPEC, blocks)
    workspace.store.drop(workspace.store.parts("fingerprints#"))
    with timed("fingerprints and search"):
        dedup.add_to_index(workspace, list(spans.values()), lambda _: None)
    [part] = workspace.store.parts("fingerprints#").values()
    stored = sum((workspace.root / file).stat().st_size for file in part.files.values())
    print(f"stored: {stored / 1e6 / hours:.1f} MB an hour")
    return database.rows(workspace, PAIRS)


def sandbox(folder, data, seed):
    design = Design(
        seed,
        *(data / "esc10", data / "backgrounds", data / "urbansound8k" / "audio"),
        videos_per_label=30,
        density=0.1,
        wrong_hits=0.4,
        **dict.fromkeys(("dead", "oddities", "listed_per_label", "clean_per_label"), 0),
    )
    originals = list(World(design).videos.values())
    generator = VideoGenerator(design, Library(design))
    reuploads = [
        generator.reupload(Slot("re-upload", "", 10 * rank), [original])
        for rank, original in enumerate(Random(seed).sample(originals, REUPLOADS))
    ]
    # Numbered, because some ids differ only in case.
    names = {video.id: f"{n:03}" for n, video in enumerate(originals + reuploads)}
    files = []
    for video in originals + reuploads:
        files.append(file := folder / f"{names[video.id]}.{media.container_of(video).ext}")
        if not file.exists():
            file.write_bytes(media.encode(video))

    found = {(row["clip_id"], row["copy_clip_id"]): row for row in find_duplicates(files, folder)}
    trims = {(names[video.id], names[video.copy_of]): video.trim_s for video in reuploads}
    errors = [abs(found[pair]["shift_s"] - trim) for pair, trim in trims.items() if pair in found]
    print(f"simulated: {len(errors)} of {len(trims)} re-uploads found", end=", ")
    print(f"each trim to within {max(errors):.2f} s")
    false = set(map(frozenset, found)) - set(map(frozenset, trims))
    others = [
        a.scene.background == b.scene.background
        for a, b in combinations(originals + reuploads, 2)
        if b.copy_of != a.id
    ]
    print(f"simulated: {len(false)} false matches among {len(others)} other pairs", end=", ")
    print(f"{sum(others)} of which share a background", *map(sorted, false))


def clips(folder, data, _):
    sets = {name: audio_files(data / name) for name in ("esc10", "urbansound8k")}
    files = {file.stem: file for each in sets.values() for file in each}
    found = find_duplicates(list(files.values()), folder)
    crossed = [
        row for row in found if source(files[row["clip_id"]]) != source(files[row["copy_clip_id"]])
    ]
    print(f"{(len(found) - len(crossed)) // 2} pairs of copies lie within one source recording")
    for name, each in sets.items():
        matched = {row["clip_id"] for row in crossed} & {file.stem for file in each}
        print(f"{name}: {len(matched)} of {len(each)} clips match another source recording's")
    for one, other, shift_s, likeness in (row.values() for row in crossed):
        if one < other:
            waves = correlation(files[one], files[other], shift_s)
            print(f"{one} {other}: shift {shift_s} s, likeness {likeness:.2f}, waves {waves:.3f}")


def short(folder, data, seed):
    rng, originals = Random(seed), audio_files(data / "esc10")
    copies = [folder / f"{file.stem}-copy.ogg" for file in originals]
    for file, copy in zip(originals, copies, strict=True):
        trim, gain = rng.randrange(decode.SAMPLE_RATE // 2), 10 ** (rng.uniform(-12, 0) / 20)
        if not copy.exists():
            soundfile.write(copy, decode.load(file)[trim:] * gain, decode.SAMPLE_RATE)
    found = {(r["clip_id"], r["copy_clip_id"]) for r in find_duplicates(originals + copies, folder)}
    missed = [file for file in originals if (file.stem, f"{file.stem}-copy") not in found]
    print(f"{len(originals) - len(missed)} of {len(originals)} copies found. Missed:")
    print(*Counter(file.parent.name for file in missed).most_common(), sep="\n")


def source(file):
    """Both sets name their files after the Freesound recording that each was cut from."""
    return group_from_name(file) or freesound_group(int(file.stem.partition("-")[0]))


def correlation(one, other, shift_s):
    first, second = decode.load(one), decode.load(other)
    products = signal.correlate(second, first)
    lags = signal.correlation_lags(len(second), len(first))
    is_near = np.abs(lags / decode.SAMPLE_RATE - shift_s) <= 0.05
    lag = lags[is_near][np.abs(products[is_near]).argmax()]
    first, second = first[max(0, -lag) :], second[max(0, lag) :]
    length = min(len(first), len(second))
    return abs(np.corrcoef(first[:length], second[:length])[0, 1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    measures = {measure.__name__: measure for measure in (sandbox, clips, short)}
    parser.add_argument("what", choices=measures)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    options = parser.parse_args()
    folder = options.folder.resolve() / f"{options.what}-{options.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    measures[options.what](folder, options.data.resolve(), options.seed)
