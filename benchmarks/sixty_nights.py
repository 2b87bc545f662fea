"""Sixty simulated nights of `earmark pipeline` against the sandbox, with no manual step.

    python benchmarks/sixty_nights.py [--workspace DIR]

The pipeline is `init`'s, made small: videos of 2 s, a tiny untrained encoder, and the HTML report
only on every tenth night. So this measures how the nights are run, and not accuracy. It exits with
1 if one of its checks fails.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import mean
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from encoders import write_whisper
from kit import tiny_design
from simulated_nights import TINY_MODEL, Nights, webhook

from earmark.report import page
from earmark.sandbox.faults import Faults
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.workspace import WorkspaceDir

NIGHTS, NIGHTLY_PER_LABEL, SEARCH_DEPTH = 60, 2, 20
TIMEOUT_S = 5
DESIGN = tiny_design(
    labels=4,
    videos_per_label=200,
    videos_per_background=80,
    video_s=(2, 2.5),
    dead=0.1,
    wrong_hits=0.1,
)
EVENTS = {
    7: "label added",
    9: "404s",
    12: "label removed",
    16: "model changed",
    20: "block",
    25: "kill",
    31: "sleep",
    36: "DRM errors",
    42: "query changed",
    47: "typo",
}
EXIT_STATUS = {"404s": 75, "DRM errors": 75, "block": 75, "kill": -9, "typo": 2}


def settings_for(site, encoder, inbox):
    labels = site.world.labels[:3]
    return {
        "crawl": {"labels": labels, "source": site.url, "min_s": 1, "nightly": 15},
        "train": {"model": "probe", "encoder": str(encoder), "epochs": 2},
        "pipeline": {"clean": True, "background_searches": ["room tone"], "background_nightly": 1},
        "fetch": {"backoff_s": 0, "workers": 2, "timeout_s": TIMEOUT_S},
        "notify": {"urls": [inbox.url]},
        "machine": {"device": "cpu"},
    }


def run_night(nights, event):
    """The faults that last are in `site.faults`, and are put back after the night."""
    site, usual, labels = nights.site, nights.site.faults, nights.site.world.labels
    match event:
        case "404s":
            site.faults = replace(usual, outage="404")
        case "DRM errors":
            site.faults = replace(usual, outage="drm")
        case "block":
            site.faults = replace(usual, block_after=site.requests + 10)
        case "kill":
            return nights.next_with_kill()
        case "sleep":
            return nights.next_with_sleep(2 * TIMEOUT_S)
        case "label added":
            nights.change(crawl={"labels": labels, "nightly": 4 * NIGHTLY_PER_LABEL})
        case "label removed":
            kept = [label for label in labels if label != labels[2]]
            nights.change(crawl={"labels": kept, "nightly": 3 * NIGHTLY_PER_LABEL})
        case "query changed":
            nights.change(crawl={"query": ["{label} sound", "{label} outdoors"], "max_s": 300})
        case "typo":
            file = nights.workspace.settings_file
            file.write_text(file.read_text().replace("epochs = 2", "epoch = 2"))
        case "model changed":
            (nights.workspace.root / "tiny.py").write_text(TINY_MODEL)
            nights.change(train={"model": "tiny:Tiny"})
    is_reported = page.is_done if (nights.number + 1) % 10 == 0 else lambda _: True
    with patch.object(page, "is_done", is_reported):
        ran = nights.next()
    site.faults = usual
    nights.change()
    return ran


def simulate(folder):
    """Yield each check's description, and whether it holds."""
    world = World(DESIGN)
    dry, bad_link = world.labels[0], [x for x in world.results(world.labels[1]) if x.fetchable][6]
    faults = Faults(always_429=[bad_link.id], search_ends={dry: SEARCH_DEPTH})
    with serve(world, faults) as site, webhook() as inbox:
        settings = settings_for(site, write_whisper(folder / "encoder"), inbox)
        nights = Nights(WorkspaceDir.at(folder / "workspace"), site, settings)
        searches, bad_dates, surprises = {}, [], []
        print("night  exit  searches  arrived  messages  seconds  event")
        for number in range(1, NIGHTS + 1):
            event, started = EVENTS.get(number, ""), time.monotonic()
            before = site.searches, site.downloads.total(), len(inbox.messages)
            ran = run_night(nights, event)
            after = site.searches, site.downloads.total(), len(inbox.messages)
            searches[number], arrived, told = (b - a for a, b in zip(before, after, strict=True))
            print(
                f"{number:5} {ran.status:5} {searches[number]:9} {arrived:8} {told:9}",
                f"{time.monotonic() - started:8.1f}  {event}",
                flush=True,
            )
            if ran.status != EXIT_STATUS.get(event, 0):
                surprises.append(number)
                print(ran.output)
            bad_dates += [nights.date] * (event in EXIT_STATUS)
            if number == 1:  # It took more, to fill all three splits.
                nights.change(crawl={"nightly": 3 * NIGHTLY_PER_LABEL})

        told = [sum(f"night of {date}" in each for each in inbox.messages) for date in bad_dates]
        condemned, leaked, column = nights.condemned(), nights.leaked(), nights.column
        [n_test] = column("SELECT count(DISTINCT item_id) FROM stored.clips WHERE split = 'test'")
        [n_gone] = column("SELECT count(*) FROM downloads WHERE outcome = 'gone'")
        n_tries = column("SELECT item_id FROM fetches").count(bad_link.id)
        given_up = column("SELECT item_id FROM downloads WHERE final")
        hit_labels = column("SELECT label FROM arrivals WHERE dataset = 'web'")
        models = column("SELECT model FROM runs WHERE run = 'tagger' ORDER BY run_version")
    yield f"nights with an unexpected exit status: {surprises}", not surprises
    yield f"live videos condemned: {len(condemned)}, beside {n_gone} marked gone", not condemned
    yield f"test videos that a run learned from: {len(leaked)} of {n_test}", not leaked
    yield (
        f"messages for each bad night: {told}, of {len(inbox.messages)} in all",
        told == [1] * len(inbox.messages),
    )
    yield (
        f"search requests: {searches[5]} on the fifth night, {searches[NIGHTS]} on the last, "
        f"{mean(searches.values()):.1f} on average and at most {max(searches.values())}",
        searches[NIGHTS] <= 2 * searches[5],
    )
    yield f"the link that always fails is given up after {n_tries} tries", bad_link.id in given_up
    yield (
        f"tagger has {len(models)} versions, from {models[0]} to {models[-1]}",
        (models[0], models[-1]) == ("probe", "tiny:Tiny"),
    )
    yield (
        f"hits for {dry}, whose searches each end at {SEARCH_DEPTH}: {hit_labels.count(dry)}",
        hit_labels.count(dry) > SEARCH_DEPTH,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--workspace", type=Path, help="A new folder, in which to keep the run.")
    kept = parser.parse_args().workspace
    with tempfile.TemporaryDirectory() as scratch:
        checks = list(simulate(kept.resolve() if kept else Path(scratch)))
    for description, holds in checks:
        print(f"{'ok' if holds else 'FAILED':7}{description}")
    sys.exit(not all(holds for _, holds in checks))


if __name__ == "__main__":
    main()
