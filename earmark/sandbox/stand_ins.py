"""The sandbox's stand-ins for a curated dataset and for a crawl, for studies with no data."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from earmark.datasets.events import import_events
from earmark.sandbox.design import Design
from earmark.sandbox.hosting import hosted, import_list, suffix_for
from earmark.sandbox.world import World
from earmark.workspace import Workspace
from earmark.workspace.settings import Crawl
from earmark.workspace.versions import Version

_RESULTS_PER_VIDEO = 3  # So that dead and unusable hits leave enough.


@dataclass(frozen=True)
class StandIns:
    curated: Version
    """The AudioSet-style list with the clean sets to validate and test on, or those alone."""
    crawl_name: str
    crawl: Crawl
    likely_crawl: Callable[[], Version]
    """Imports the top hits as a list, for a forecast that must not crawl."""


def design(
    sounds: Path | None, backgrounds: Path | None, distractors: Path | None, per_label: int
) -> Design:
    """The crawl's videos are longer than the list's clips, and often wrong, as in the paper."""
    return Design(
        sounds=sounds,
        backgrounds=backgrounds,
        distractors=distractors,
        videos_per_label=_RESULTS_PER_VIDEO * per_label,
        video_s=(15, 30),
        density=0.2,
        wrong_hits=0.4,
        listed_per_label=per_label,
    )


def without_a_list(design: Design) -> Design:
    """For a model that needs clips full of their sound, as the clean ones are."""
    return replace(design, listed_per_label=0, clean_per_label=design.videos_per_label)


@contextmanager
def staged(workspace: Workspace, design: Design) -> Iterator[StandIns]:
    name = ("sandbox" if design.listed_per_label else "sandbox-clean") + suffix_for(design)
    world = World(design)
    with hosted(workspace, world, workspace.root / name) as site:
        lists = site.write_lists(workspace.root / name)
        both = lists.listed.with_name("curated.csv")
        both.write_bytes(lists.listed.read_bytes() + lists.clean.read_bytes().partition(b"\n")[2])
        if not world.listed:  # Under another heading, the splits are ignored and dealt anew.
            both.write_bytes(both.read_bytes().replace(b",split,", b",held_out_for,", 1))
        import_events(workspace, lists.events)
        crawl = Crawl(
            labels=tuple(world.labels),
            source=site.url,
            max_s=240,
            limit=design.videos_per_label // _RESULTS_PER_VIDEO,
            split="train",
        )

        def likely_crawl() -> Version:
            rows = [
                (site.url + video.path, label, video.duration_s, "train")
                for label in world.labels
                for video in [hit for hit in world.results(label) if hit.fetchable][: crawl.limit]
            ]
            with (path := both.with_name("hits.csv")).open("w", encoding="utf-8") as file:
                csv.writer(file).writerows([("source", "labels", "duration", "split"), *rows])
            return import_list(workspace, f"{name}-crawl", path)

        curated = import_list(workspace, f"{name}-list", both)
        yield StandIns(curated, f"{name}-crawl", crawl, likely_crawl)
