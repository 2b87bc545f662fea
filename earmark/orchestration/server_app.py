"""The ASGI application of Prefect's server, which uvicorn loads in a child process."""

from prefect.server.api import collections, server


def create_app() -> object:
    # Some pages of the UI make the server fetch a catalogue from GitHub, and no setting stops it.
    # With no address to fetch from, it serves the copy that it ships.
    collections.KNOWN_VIEWS.update(dict.fromkeys(collections.KNOWN_VIEWS, ""))
    return server.create_app()
