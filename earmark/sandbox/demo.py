"""The demo: a sandbox, and two pipelines against it that between them use every stage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from earmark.datasets.events import import_events
from earmark.errors import InputError
from earmark.sandbox.design import Design
from earmark.sandbox.hosting import hosted, import_list, was_hosted
from earmark.sandbox.world import World
from earmark.workspace import Workspace, versions
from earmark.workspace.settings import Plan
from earmark.workspace.settings_file import write_settings


def design(sounds: Path | None, backgrounds: Path | None, distractors: Path | None) -> Design:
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
def staged(workspace: Workspace, design: Design) -> Iterator[list[Plan]]:
    """Serve the site and import its lists. Yields the plans to run while it is up."""
    lists = workspace.root / "demo"
    is_in_use = workspace.settings_file.exists() or versions.history(workspace, "dataset")
    if is_in_use and not was_hosted(lists):
        raise InputError(f"{workspace.root} is in use. The demo needs a workspace of its own.")
    world = World(design)
    with hosted(workspace, world, lists) as site:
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
        yield [Plan.model_validate(plan) for plan in (crawled, listed)]
