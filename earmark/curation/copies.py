"""The clips of a dataset that are copies of one another."""

from collections import defaultdict
from itertools import product

from earmark import sql
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.passages import Passage, passages
from earmark.workspace import Workspace, database
from earmark.workspace.versions import Version


def copies_in(workspace: Workspace, dataset: Version) -> dict[str, list[SettledClip]]:
    """The copies of each clip that has any, by clip id, as far as fingerprints have been made.

    They may be in any split, and are always of another item. Each pair is there both ways round.
    """
    clips = [clip for clip in catalog.settled_clips(workspace, dataset) if clip.status == "ready"]
    known = passages(workspace, dataset, clips)
    alike: dict[str, list[SettledClip]] = defaultdict(list)
    for clip in clips:
        alike[known.get(clip, Passage(clip)).id].append(clip)
    found = database.rows(workspace, sql.lookup("copies_among"), passages=list(alike))

    pairs = [(each, each) for each in alike]  # The same bytes, under two names.
    for row in found:
        pairs += [(row["passage"], row["other"]), (row["other"], row["passage"])]
    copies = defaultdict(list)
    for one, other in pairs:
        for clip, twin in product(alike[one], alike[other]):
            if clip.item_id != twin.item_id:
                copies[clip.clip_id].append(twin)
    return {i: sorted(copies[i], key=lambda twin: twin.clip_id) for i in sorted(copies)}
