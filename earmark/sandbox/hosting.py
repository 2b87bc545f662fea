"""Serving a sandbox for a workspace, at the same address each time."""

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
from earmark.workspace import Workspace
from earmark.workspace.keys import file_name
from earmark.workspace.versions import Version

_ADDRESS = "address"


@contextmanager
def hosted(workspace: Workspace, world: World, lists: Path) -> Iterator[Site]:
    """On last time's port if it is free, so that the URLs in the workspace still hold."""
    address = lists / _ADDRESS
    last_port = urlsplit(address.read_text()).port if address.exists() else None
    with ExitStack() as stack:
        try:
            site = stack.enter_context(serve(world, port=last_port or 0))
        except InputError:
            site = stack.enter_context(serve(world))
        say(f"The sandbox at {site.url} has videos of: {', '.join(world.labels)}")
        workspace.create()
        lists.mkdir(parents=True, exist_ok=True)
        address.write_text(site.url)
        yield site


def was_hosted(lists: Path) -> bool:
    return (lists / _ADDRESS).exists()


def import_list(workspace: Workspace, name: str, path: Path) -> Version:
    draft = importing.draft(workspace, name, "csv", path, Options())
    draft.claim(workspace, replace=False)
    return importing.import_dataset(workspace, draft, path, Options())[0]


def suffix_for(design: Design) -> str:
    """Real sounds make another site, which must not mix with the synthesised one."""
    folders = (design.sounds, design.backgrounds, design.distractors)
    real = [folder.resolve() for folder in folders if folder]
    return f"-{file_name(real[0].name, real)[:-16]}" if real else ""
