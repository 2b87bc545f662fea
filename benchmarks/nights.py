"""Seven simulated nights, whose report has the tutorial's chart. Then two hours of recordings.

    python benchmarks/nights.py DATA WORKSPACE

DATA holds esc10/, urbansound8k/ and backgrounds/. The pipeline is the one that `earmark init`
writes for ESC-10's first five sounds. The recordings hold takes of them that no video used,
among UrbanSound8K sounds from another fold than the videos'.
"""

import argparse
import csv
import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np
import soundfile
from cleaning import without_dogs

from earmark.audio.decode import SAMPLE_RATE
from earmark.orchestration.jobs import Job
from earmark.orchestration.launch import Launcher
from earmark.runs import detection
from earmark.sandbox.design import Design
from earmark.sandbox.library import CLEAN_SPLITS, Library, SoundPool
from earmark.sandbox.media import mix
from earmark.sandbox.synthetic_datasets import import_list, serve_for_workspace
from earmark.sandbox.video import SceneGenerator
from earmark.sandbox.world import World
from earmark.workspace import WorkspaceDir, clock, versions
from earmark.workspace.settings import PipelineSettings
from earmark.workspace.settings_file import read_settings, starter_settings, write_settings

SEED, NIGHTS = 1, 7
FIRST_NIGHT = datetime(2030, 1, 1, 2, tzinfo=UTC)
RECORDINGS, RECORDING_S, DENSITY = 24, 300, 0.03


def on_night(night):
    ahead = FIRST_NIGHT + timedelta(night) - datetime.now(UTC)
    return patch.object(clock, "now", lambda: datetime.now(UTC) + ahead)


def recordings(world, distractors, folder):
    """Write them and their list, and return each one's true events."""
    library = Library(replace(world.design, distractors=distractors))
    library.events = {
        label: SoundPool(
            label, [s for each in CLEAN_SPLITS for s in library.clean[label, each]], label
        )
        for label in world.labels
    }
    plain = next(video for video in world.videos.values() if video.fetchable and not video.copy_of)
    truth = {}
    for number in range(RECORDINGS):
        densities = dict.fromkeys(world.labels, DENSITY)
        video = replace(
            plain, scene=SceneGenerator(library, Random(number)).video(RECORDING_S, densities)
        )
        if not (file := folder / f"{number}.wav").exists():
            soundfile.write(file, np.concatenate([*mix(video)]), SAMPLE_RATE)
        truth[file.name] = video.events
    with (folder / "long.csv").open("w", encoding="utf-8") as file:
        rows = [(name, name, "", "test") for name in truth]
        csv.writer(file).writerows([("source", "id", "labels", "split"), *rows])
    return truth


def overlap(found, true):
    is_during = found["start_s"] < true.end_s and true.start_s < found["end_s"]
    return is_during and found["label"] == true.label


def score(title, found, truth):
    detected = [
        any(overlap(each, true) for each in found if each["clip_id"] == name)
        for name, events in truth.items()
        for true in events
    ]
    false = sum(not any(overlap(each, true) for true in truth[each["clip_id"]]) for each in found)
    hourly = false * 3600 / (RECORDINGS * RECORDING_S)
    recall = np.mean(detected)
    print(f"{title}: {recall:.1%} of {len(detected)} events, {hourly:.1f} false alarms an hour")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("workspace", type=WorkspaceDir.at)
    data, workspace = vars(parser.parse_args()).values()
    logging.getLogger("earmark").setLevel(logging.WARNING)
    lists = workspace.root / "sandbox"
    seen, unseen = (without_dogs(data, lists / f"fold{fold}", fold) for fold in "12")
    design = Design(SEED, data / "esc10", data / "backgrounds", seen, labels=5, listed_per_label=0)
    world = World(replace(design, videos_per_label=200, videos_per_background=200))
    with serve_for_workspace(workspace, world, lists) as site, Launcher() as launcher:
        write_settings(workspace, starter_settings(world.labels, site.url, None))
        for night in range(len(versions.history(workspace, "run", "tagger")), NIGHTS):
            with on_night(night):
                launcher.launch(Job.new(workspace, "pipeline"))
        with on_night(NIGHTS - 1):
            without = {"pipeline": PipelineSettings(clean=True, run="no-background")}
            config = read_settings(workspace).job_config.model_copy(update=without)
            launcher.launch(Job.new(workspace, "pipeline", config))

        truth = recordings(world, unseen, lists)
        long = import_list(workspace, "long", lists / "long.csv")
        for name in ("tagger@1", "tagger@4", "tagger", "no-background"):
            run = versions.resolve(workspace, "run", name)
            launcher.launch(Job.new(workspace, "detect", run=str(run), dataset=str(long)))
            events = detection.stored_events(workspace, detection.DetectionInputs(run, long))
            score(run, events.to_pylist(), truth)


if __name__ == "__main__":
    main()
