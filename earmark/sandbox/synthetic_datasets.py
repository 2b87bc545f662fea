"""Serve a sandbox for a workspace and import its datasets, for the demo and the studies."""

import csv
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from earmark.datasets import importing
from earmark.datasets.annotations import import_events
from earmark.datasets.manifest import ImportOptions
from earmark.errors import InputError
from earmark.progress import print_err
from earmark.sandbox.design import Design
from earmark.sandbox.server import Site, serve
from earmark.sandbox.world import World
from earmark.workspace import WorkspaceDir, versions
from earmark.workspace.crawl_settings import CrawlSettings
from earmark.workspace.keys import safe_file_name
from earmark.workspace.settings import JobConfig
from earmark.workspace.settings_file import write_settings
from earmark.workspace.versions import Version

_ADDRESS_FILE = "address"
_RESULTS_PER_VIDEO = 3  # So that dead and unusable hits leave enough.


@contextmanager
def serve_for_workspace(workspace: WorkspaceDir, world: World, lists: Path) -> Iterator[Site]:
    """Serve on the same port as last time if it is free, so that stored URLs stay valid."""
    address = lists / _ADDRESS_FILE
    last_port = urlsplit(address.read_text()).port if address.exists() else None
    with ExitStack() as stack:
        try:
            site = stack.enter_context(serve(world, port=last_port or 0))
        except InputError:
            site = stack.enter_context(serve(world))
        print_err(f"The mock video site at {site.url} has videos of: {', '.join(world.labels)}")
        workspace.create()
        lists.mkdir(parents=True, exist_ok=True)
        address.write_text(site.url)
        yield site


def _was_served(lists: Path) -> bool:
    return (lists / _ADDRESS_FILE).exists()


def import_list(workspace: WorkspaceDir, name: str, path: Path) -> Version:
    draft = importing.import_spec(workspace, name, "csv", path, ImportOptions())
    draft.check_name_available(workspace, replace=False)
    return importing.import_dataset(workspace, draft, path, ImportOptions())[0]


def name_suffix(design: Design) -> str:
    """A suffix for names that keeps a sandbox of real sounds apart from the synthesised one."""
    folders = (design.sounds, design.backgrounds, design.distractors)
    real = [folder.resolve() for folder in folders if folder]
    return f"-{safe_file_name(real[0].name, real)[:-16]}" if real else ""


def demo_design(sounds: Path | None, backgrounds: Path | None, distractors: Path | None) -> Design:
    """Short videos, so that the demo takes minutes on a laptop."""
    return Design(
        sounds=sounds,
        backgrounds=backgrounds,
        distractors=distractors,
        videos_per_label=30,
        video_s=(5, 10),
        density=0.5,
        listed_per_label=6,
        listed_video_s=(16, 20),
        clean_per_label=8,
    )


@contextmanager
def serve_demo(workspace: WorkspaceDir, design: Design) -> Iterator[list[JobConfig]]:
    """Serve the site and import its lists. Yields two pipeline plans that cover every stage."""
    lists = workspace.root / "demo"
    is_in_use = workspace.settings_file.exists() or versions.history(workspace, "dataset")
    if is_in_use and not _was_served(lists):
        raise InputError(f"{workspace.root} is in use. The demo needs a workspace of its own.")
    world = World(design)
    with serve_for_workspace(workspace, world, lists) as site:
        written = site.write_lists(lists)
        import_list(workspace, "clean", written.clean)
        import_list(workspace, "listed", written.listed)
        import_events(workspace, written.events)

        crawled: dict[str, dict[str, object]] = {
            "crawl": {"labels": world.labels, "source": site.url, "limit": 20},
            "train": {"epochs": 12},
            "pipeline": {"run": "crawled", "test": "clean"},
        }
        listed = {
            "train": {"epochs": 8},
            "pipeline": {"dataset": "listed", "pad_s": 1, "corruption_rate": 20}
            | {"run": "listed-noisy", "val": "clean", "test": "clean"},
        }
        if not workspace.settings_file.exists():
            write_settings(workspace, crawled)
        yield [JobConfig.model_validate(plan) for plan in (crawled, listed)]


@dataclass(frozen=True)
class StudyDatasets:
    """Synthetic substitutes for a curated dataset and a crawl, for a study that is given none."""

    curated: Version
    """The AudioSet-style list, if there is one, plus the clean validation and test sets."""
    crawl_name: str
    crawl: CrawlSettings
    likely_crawl: Callable[[], Version]
    """Imports the top hits as a dataset, so that a dry run can estimate costs without crawling."""


def study_design(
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


def clean_clips_only(design: Design) -> Design:
    """Drop the weakly labelled list, for a model that needs clips filled by their sound."""
    return replace(design, listed_per_label=0, clean_per_label=design.videos_per_label)


@contextmanager
def serve_study_datasets(workspace: WorkspaceDir, design: Design) -> Iterator[StudyDatasets]:
    """Serve the site, and import its curated dataset and ground-truth events."""
    name = ("sandbox" if design.listed_per_label else "sandbox-clean") + name_suffix(design)
    world = World(design)
    with serve_for_workspace(workspace, world, workspace.root / name) as site:
        lists = site.write_lists(workspace.root / name)
        curated_csv = lists.listed.with_name("curated.csv")
        curated_csv.write_bytes(
            lists.listed.read_bytes() + lists.clean.read_bytes().partition(b"\n")[2]
        )
        if not world.listed:  # Rename the split column, so that the import assigns new splits.
            curated_csv.write_bytes(
                curated_csv.read_bytes().replace(b",split,", b",held_out_for,", 1)
            )
        import_events(workspace, lists.events)
        crawl = CrawlSettings(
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
            with (path := curated_csv.with_name("hits.csv")).open("w", encoding="utf-8") as file:
                csv.writer(file).writerows([("source", "labels", "duration", "split"), *rows])
            return import_list(workspace, f"{name}-crawl", path)

        curated = import_list(workspace, f"{name}-list", curated_csv)
        yield StudyDatasets(curated, f"{name}-crawl", crawl, likely_crawl)
