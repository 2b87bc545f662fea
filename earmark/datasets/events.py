"""Known event times. They measure label density and localisation, and never train anything."""

from pathlib import Path

from earmark.datasets.annotations import read_annotations
from earmark.datasets.lists import BadRow, Cells
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.rows.datasets import Clip, Event


def import_events(workspace: Workspace, path: Path) -> list[Event]:
    """Store a list's events, in place of any that an earlier import of that file gave."""

    def parse(clip: Clip, cells: Cells) -> list[Event]:
        is_file = clip.item_id == clip.path
        item_id = workspace.stored_path(Path(clip.item_id)) if is_file else clip.item_id
        given = [cells["start"], cells["end"], clip.labels]
        if not any(given):
            return [Event(item_id, None, None, None)]
        if not all(given):
            raise BadRow("needs a start, an end and a label, or none of them for a silent item")
        return [Event(item_id, clip.start_s, clip.end_s, label) for label in clip.labels]

    events = [event for row in read_annotations(path, workspace, parse) for event in row]
    part_id, key = f"events/{workspace.stored_path(path.resolve())}", key_of(events)
    workspace.create()
    if not workspace.store.has(part_id, key):
        workspace.store.commit(part_id, {"events": events}, key=key)
    return events
