"""How a tagger that was built from a noisy crawl does in a place that it has never heard.

    python benchmarks/new_place.py DATA FOLDER [WORLD ...]

For each world of five ESC-50 sounds, this simulates a crawl, runs the pipeline that `init` writes,
and detects in simulated recordings of another place: other recordings of the sounds, other
ambiences, echo, and other sounds that the crawl never held. It also measures how many of the
seconds that `clean` keeps hold their sound, and what level and bandwidth change.
"""

import csv
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import oaconvolve

import earmark
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings_file import starter_settings, write_settings

WORLDS = {
    "yard": ["dog", "rooster", "crow", "chainsaw", "church_bells"],
    "office": ["keyboard_typing", "sneezing", "laughing", "pouring_water", "door_wood_creaks"],
}
SR = 16_000
RIGHT_HITS, WRONG_HITS, BACKGROUND_VIDEOS, VIDEO_S = 24, 16, 200, 20
PLACE_FILES, PLACE_S, OTHER_SOUNDS_PER_FILE = 8, 200, 10
COLLAR_S, LONGEST_ALARM_S = 1.5, 10
GAINS_DB = (-40, -20, 20)


@dataclass(frozen=True)
class Sound:
    label: str
    source: str  # The recording that it was cut from.
    file: Path


def read(file):
    samples, sr = soundfile.read(file, dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(axis=1), sr, SR)


def sounds_by_label(data, folds):
    found = defaultdict(list)
    with (data / "esc50/meta/esc50.csv").open() as table:
        for row in csv.DictReader(table):
            if int(row["fold"]) in folds:
                file = (data / "esc50/audio" / row["filename"]).with_suffix(".ogg")
                found[row["category"]].append(Sound(row["category"], row["src_file"], file))
    return found


def trimmed(sound):
    """From its first to its last 25 ms within 25 dB of the loudest, at unit RMS over those."""
    samples, step = read(sound.file), SR // 40
    energy = np.add.reduceat(samples**2, np.arange(0, len(samples), step)) / step
    loud = np.flatnonzero(energy >= energy.max() * 10**-2.5)
    return samples[loud[0] * step : (loud[-1] + 1) * step] / np.sqrt(energy[loud].mean())


def write_mix(file, rng, sounds, ambience, seconds, snr_db, rt60_s=0.0):
    """Each sound lies in a slot of its own. Returns their (label, start_s, end_s)."""
    foreground, events = np.zeros(seconds * SR, np.float32), []
    slot = len(foreground) // len(sounds)
    for sound, place in zip(sounds, rng.permutation(len(sounds)), strict=True):
        samples = trimmed(sound)[:slot]
        start = place * slot + rng.integers(slot - len(samples) + 1)
        foreground[start : start + len(samples)] = samples * 10 ** (rng.uniform(*snr_db) / 20)
        events.append((sound.label, start / SR, (start + len(samples)) / SR))
    if rt60_s:
        decay = np.logspace(0, -3, int(rt60_s * SR))
        response = rng.normal(size=len(decay)) * decay
        response *= 0.6 / np.linalg.norm(response)
        response[0] = 1
        foreground = oaconvolve(foreground, response)[: len(foreground)]
    bed = ambience.take(rng.integers(len(ambience)) + np.arange(len(foreground)), mode="wrap")
    mix = foreground + bed / bed.std()
    soundfile.write(file, mix / np.abs(mix).max() * 10 ** rng.uniform(-1, 0), SR)
    return events


def simulate_crawl(folder, labels, sounds, ambiences, rng):
    """Writes web.csv and background.csv. Returns the events by clip id."""
    others = [
        s for i, x in enumerate(sorted(sounds)) if x not in labels and i % 3 for s in sounds[x]
    ]
    hits = []  # The label that the search gives, and what the video holds.
    for label in labels:
        hits += [(label, sounds[label][i % len(sounds[label])]) for i in range(RIGHT_HITS)]
        hits += [(label, sound) for sound in rng.choice(others, WRONG_HITS)]
    hits += [("", sound) for sound in rng.choice(others, BACKGROUND_VIDEOS)]
    truth, rows = {}, defaultdict(list)
    for number, (label, sound) in enumerate(hits):
        name, held = f"video{number}.flac", [sound, *rng.choice(others, rng.integers(3))]
        ambience = ambiences[rng.integers(len(ambiences))]
        truth[name] = write_mix(folder / name, rng, held, ambience, VIDEO_S, (5, 30))
        group = sound.source if sound.label == label else name
        rows["web" if label else "background"].append((name, label, group))
    for name, its_rows in rows.items():
        with (folder / f"{name}.csv").open("w", newline="") as table:
            csv.writer(table).writerows([("source", "labels", "group"), *its_rows])
    return truth


def simulate_place(folder, labels, sounds, ambiences, rng):
    """Each of the labels' recordings occurs twice. Returns the events by file."""
    wanted = rng.permutation([sound for label in labels for sound in sounds[label]] * 2)
    others = [sound for label in sorted(sounds.keys() - set(labels)) for sound in sounds[label]]
    truth = {}
    for number in range(PLACE_FILES):
        held = [*wanted[number::PLACE_FILES], *rng.choice(others, OTHER_SOUNDS_PER_FILE)]
        file, ambience = folder / f"place{number}.wav", ambiences[number % len(ambiences)]
        truth[file] = write_mix(file, rng, held, ambience, PLACE_S, (5, 20), rng.uniform(0.2, 0.7))
    return truth


def run_pipeline(folder, labels):
    workspace = WorkspaceDir.at(folder / "workspace")
    settings = starter_settings(labels, None, None)
    del settings["crawl"]
    settings["pipeline"] |= {"background_searches": [], "background": ["background"]}
    write_settings(workspace, settings)
    imports = [["import", "csv", folder / f"{x}.csv", "--name", x] for x in ("web", "background")]
    for command in [*imports, ["pipeline"]]:
        program = Path(sys.executable).with_name("earmark")
        subprocess.run([program, *command, "-w", workspace.root], check=True, stdout=sys.stderr)
    return earmark.open(workspace.root)


def overlap_s(label, start_s, end_s, events, collar_s=0.0):
    spans = [(a - collar_s, b + collar_s) for its, a, b in events if its == label]
    return sum(max(0, min(end_s, b) - max(start_s, a)) for a, b in spans)


def score(run, truth, change=None):
    """The events that were found, and the false alarms. A long wrong event counts several times."""
    found, alarms = set(), 0
    for file, events in truth.items():
        heard = file
        if change:
            heard = file.with_name("changed.wav")
            soundfile.write(heard, *change(read(file)), subtype="FLOAT")
        detected = [(event.label, event.start_s, event.end_s) for event in run.tag(heard)]
        found |= {(file, event) for event in events if overlap_s(*event, detected)}
        for label, start_s, end_s in detected:
            right_s = overlap_s(label, start_s, end_s, events, COLLAR_S)
            alarms += int(max(0, end_s - start_s - right_s) // LONGEST_ALARM_S) + (not right_s)
    return found, alarms


def measure(data, folder, labels):
    folder.mkdir(parents=True, exist_ok=True)
    rng, ambiences = (
        np.random.default_rng(0),
        [*map(read, sorted(data.glob("ambience/crawl/*.ogg")))],
    )
    crawl = simulate_crawl(folder, labels, sounds_by_label(data, {1, 2, 3}), ambiences[::2], rng)
    place = simulate_place(folder, labels, sounds_by_label(data, {4}), ambiences[1::2], rng)
    workspace = run_pipeline(folder, labels)

    run, hours = workspace.run("tagger"), PLACE_FILES * PLACE_S / 3600
    n_events = sum(event[0] in labels for events in place.values() for event in events)
    found, alarms = score(run, place)
    print(f"  {len(found)} of {n_events} events, at {alarms / hours:.1f} false alarms an hour")
    [expected] = workspace.sql(
        "SELECT avg(recall) AS recall, sum(false_alarms_per_hour) AS rate FROM operating_points"
    ).to_pylist()
    print(f"  expected: {expected['recall']:.0%} at {expected['rate']:.1f}")
    kept = workspace.sql(
        "SELECT item_id, labels[1] AS label, start_s, end_s FROM clips "
        "WHERE dataset = 'web-mixed-clean' AND split = 'train' AND labels <> []"
    ).to_pylist()
    right_s = sum(
        overlap_s(c["label"], c["start_s"], c["end_s"], crawl[Path(c["item_id"]).name])
        for c in kept
    )
    kept_s = sum(clip["end_s"] - clip["start_s"] for clip in kept)
    print(f"  kept seconds that hold the sound: {right_s / kept_s:.0%}")
    changes = {f"{db:+} dB": lambda x, db=db: (x * 10 ** (db / 20), SR) for db in GAINS_DB}
    changes["8 kHz"] = lambda x: (soxr.resample(x, SR, 8000), 8000)
    for name, change in changes.items():
        still, alarms = score(run, place, change)
        print(f"  at {name}: {len(still & found)} of those {len(found)}, at {alarms / hours:.1f}")


if __name__ == "__main__":
    data, folder, *worlds = sys.argv[1:]
    for world in worlds or WORLDS:
        print(world, flush=True)
        measure(Path(data), Path(folder).resolve() / world, WORLDS[world])
