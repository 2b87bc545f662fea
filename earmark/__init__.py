"""From a list of sound names to a dataset and a sound tagger, using web video.

`earmark.open` opens a workspace, and `earmark.load_run` a run's folder.
"""

TYPE_CHECKING = False  # Every command imports this file, so it imports nothing, not even typing.

__all__ = ["EarmarkError", "Event", "InputError", "Run", "Workspace", "load_run", "open"]

if TYPE_CHECKING:
    from earmark.api import Event, Run, Workspace, load_run, open
    from earmark.errors import EarmarkError, InputError
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from earmark import api, errors

        return getattr(errors if name.endswith("Error") else api, name)

    def __dir__():
        return sorted({*globals(), *__all__})
