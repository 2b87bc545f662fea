"""Telling the user which labels a new version of a dataset or a run has lost."""

import logging
from collections.abc import Callable, Iterable

from earmark.datasets.labels import label_key
from earmark.progress import counted
from earmark.workspace import Workspace, versions
from earmark.workspace.versions import Version

log = logging.getLogger(__name__)


def warn_of_dropped_labels(
    workspace: Workspace, new: Version, labels_of: Callable[[Workspace, Version], Iterable[str]]
) -> None:
    earlier = (old for old in versions.history(workspace, new.kind, new.name) if old < new)
    if not (previous := max(earlier, default=None)):
        return
    kept = set(map(label_key, labels_of(workspace, new)))
    dropped = [label for label in labels_of(workspace, previous) if label_key(label) not in kept]
    if dropped:
        count, names = counted(len(dropped), "label[s]"), ", ".join(f'"{x}"' for x in dropped)
        log.warning("%s drops %s that %s has: %s.", new, count, previous, names)
