"""The demo: a sandbox, and two pipelines against it that between them use every stage."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from earmark.datasets import importing
from earmark.datasets.readers.listing import Options
from earmark.errors import InputError
from earmark.progress import say
from earmark.sandbox.design import Design
from earmark.sandbox.server import Site, serve
from earmark.sandbox.world import World
from earmark.workspace import Workspace, versions
from earmark.workspace.keys import file_name
from earmark.workspace.settings import Plan
from earmark.workspace.settings_file import read_settings, write_settings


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


def folder_for(design: Design) -> Path:
    """Other sounds make another site, which gets a workspace of its own."""
    real = [
        path.resolve() for path in (design.sounds, design.backgrounds, design.distractors) if path
    ]
    return Path(f"earmark-demo-{file_name(real[0].name, real)[:-14]}" if real else "earmark-demo")


@contextmanager
def staged(workspace: Workspace, design: Design) -> Iterator[list[Plan]]:
    """Serve the site and import its lists. Yields the plans to run while it is up."""
    lists = workspace.root / "sandbox"
    is_in_use = workspace.settings_file.exists() or versions.history(workspace, "dataset")
    if is_in_use and not lists.exists():
        raise InputError(f"{workspace.root} is in use. The demo needs a workspace of its own.")
    world = World(design)
    with _served(world, urlsplit(read_settings(workspace).crawl.source).port or 0) as site:
        say(f"The sandbox at {site.url} has videos of: {', '.join(world.labels)}")
        workspace.create()
        written = site.write_lists(lists)
        for name, path in (("clean", written.clean), ("listed", written.listed)):
            draft = importing.draft(workspace, name, "csv", path, Options())
            importing.import_dataset(workspace, draft, path, Options())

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
        write_settings(workspace, crawled)
        yield [Plan.model_validate(plan) for plan in (crawled, listed)]


@contextmanager
def _served(world: World, last_port: int) -> Iterator[Site]:
    """On the port of the last demo if it is free, so that the stored URLs still hold."""
    with ExitStack() as stack:
        try:
            site = stack.enter_context(serve(world, port=last_port))
        except InputError:
            site = stack.enter_context(serve(world))
        yield site
