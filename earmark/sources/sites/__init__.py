"""One module per site that can be searched. To add a source, put a module with its `SOURCE` here.

The module and the source have one name, so that `--help` can list them without importing any.
"""

from pkgutil import iter_modules


def names() -> list[str]:
    return sorted(module.name for module in iter_modules(__path__))
