"""A run's scores on test clips, as the tables that are committed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from earmark.datasets.catalog import SettledClip
from earmark.metrics.ranking import Scores, measure
from earmark.runs import selection
from earmark.runs.exam import Exam, Omitted
from earmark.workspace import Workspace, clock
from earmark.workspace.rows.runs import Background, Evaluation
from earmark.workspace.tables import Rows


def evaluate(workspace: Workspace, exam: Exam, device: str) -> None:
    from earmark.runs.marking import mark  # Loads torch, which scores from a file can do without.

    scores, alarms = mark(workspace, exam, exam.clips, device)
    tables = tables_of(exam.clips, exam.labels, scores, exam.omitted)
    if background := [clip for clip in exam.clips if not clip.labels]:
        tables["background"] = [Background(c.clip_id, c.end_s - c.start_s) for c in background]
        tables["alarms"] = alarms
    owner = exam.run.version.columns | exam.dataset.columns
    workspace.store.commit(exam.part_id, tables, owner, key=exam.key)


def tables_of(
    clips: Sequence[SettledClip], labels: Sequence[str], scores: Scores, omitted: Omitted
) -> dict[str, Rows]:
    targets = selection.targets(clips, labels)
    rows, columns = np.indices(scores.shape, np.int32).reshape(2, -1)
    on_clips = set(selection.labels_on(clips))
    summary = Evaluation(
        n_clips=len(clips),
        left_out=omitted.left_out,
        overlap=omitted.overlap,
        not_ready=omitted.not_ready,
        untested_labels=tuple(sorted(set(labels) - on_clips)),
        unknown_labels=tuple(sorted(on_clips - set(labels))),
        evaluated_at=clock.now(),
    )
    return {
        "evaluations": [summary],
        "metrics": measure(labels, targets, scores, [len(clip.labels) for clip in clips]),
        "scores": pa.table(
            {
                "clip_id": pa.array([clip.clip_id for clip in clips]).take(rows),
                "label": pa.array(labels).take(columns),
                "score": scores.ravel(),
                "positive": targets.ravel(),
            }
        ),
    }
