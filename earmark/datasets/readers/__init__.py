"""One reader per format, named for it. To add a format, put its module here.

A reader has `read(path, options) -> ClipManifest`, and `OPTIONS` unless it takes the defaults.
It is imported only when it is used, so that `--help` stays quick.
"""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType
from typing import TYPE_CHECKING

from earmark.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from earmark.datasets.manifest import ClipManifest, ImportOptions

_DEFAULT_OPTIONS = ("seed", "split", "folds")


def formats() -> list[str]:
    return sorted(module.name for module in iter_modules(__path__))


def read(format: str, path: Path, options: "ImportOptions") -> "ClipManifest":
    manifest: ClipManifest = _reader(format).read(path, options)
    return manifest


def options_of(format: str) -> tuple[str, ...]:
    return getattr(_reader(format), "OPTIONS", _DEFAULT_OPTIONS)


def _reader(format: str) -> ModuleType:
    if format not in (known := formats()):
        hint = did_you_mean(format.lower(), known) or f" There are: {', '.join(known)}."
        raise InputError(f'No format "{format}".{hint}')
    return import_module(f"{__name__}.{format}")
