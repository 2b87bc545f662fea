"""The marks that say how far a dataset, or a run made from it, can be trusted."""

from earmark import sql
from earmark.workspace import Workspace, database
from earmark.workspace.versions import Version

SIMULATED, LABELLED_BY_QUERY = "simulated", "labelled by query"


def marks_of(workspace: Workspace, *datasets: Version) -> tuple[str, ...]:
    """The marks that any of them has."""
    [row] = database.rows(workspace, sql.lookup("dataset_marks"), datasets=list(map(str, datasets)))
    marks = {SIMULATED: row["simulated"], LABELLED_BY_QUERY: row["labelled_by_query"]}
    return tuple(mark for mark, applies in marks.items() if applies)
