"""Known event times. They measure label density and localisation, and never train anything."""

from pathlib import Path

from earmark.datasets.lists import BadRow, Cells, Columns, read_table, span
from earmark.datasets.readers.csv import whole_item
from earmark.workspace import Workspace
from earmark.workspace.keys import key_of
from earmark.workspace.rows.datasets import Event

COLUMNS = Columns(
    required=["source", "start", "end", "label"],
    aliases={"filename": "source", "onset": "start", "offset": "end", "event_label": "label"},
)


def import_events(workspace: Workspace, path: Path) -> list[Event]:
    """Store a list's events, in place of any that an earlier import of that file gave."""

    def parse(cells: Cells) -> Event:
        clip = whole_item(cells["source"], path.parent)
        item_id = workspace.stored_path(Path(clip.path)) if clip.path else clip.item_id
        given = [bool(cells[name]) for name in ("start", "end", "label")]
        if not any(given):
            return Event(item_id, None, None, None)
        if not all(given):
            raise BadRow("needs a start, an end and a label, or none of them for a silent item")
        return Event(item_id, *span(cells, "start", "end"), cells["label"])

    events = read_table(path, COLUMNS, parse)
    part_id, key = f"events/{workspace.stored_path(path.resolve())}", key_of(events)
    workspace.create()
    if not workspace.store.has(part_id, key):
        workspace.store.commit(part_id, {"events": events}, key=key)
    return events
