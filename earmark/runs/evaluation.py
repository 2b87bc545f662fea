"""Scoring a run's test clips, and committing the scores with their metrics."""

import numpy as np
import pyarrow as pa

from earmark.metrics.ranking import measure
from earmark.nn import scoring
from earmark.progress import progress
from earmark.runs import card, selection
from earmark.runs.exam import Exam
from earmark.workspace import Workspace, clock
from earmark.workspace.rows.runs import Evaluation
from earmark.workspace.tables import Rows


def evaluate(workspace: Workspace, exam: Exam, device: str) -> None:
    run, clips, labels = exam.run, exam.clips, exam.labels
    features = selection.features(workspace, clips, run.card.spec)
    title = f"Scoring {len(clips)} test clips of {exam.dataset} with {run.version}"
    with progress(title, len(clips)) as advance:
        scores = scoring.score_clips(card.load_model(run.folder), features, device, advance)
    targets = selection.targets(clips, labels)

    rows, columns = np.indices(scores.shape, np.int32).reshape(2, -1)
    on_clips = set(selection.labels_on(clips))
    summary = Evaluation(
        n_clips=len(clips),
        left_out=exam.left_out,
        overlap=exam.overlap,
        not_ready=exam.not_ready,
        untested_labels=tuple(sorted(set(labels) - on_clips)),
        unknown_labels=tuple(sorted(on_clips - set(labels))),
        evaluated_at=clock.now(),
    )
    tables: dict[str, Rows] = {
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
    owner = run.version.columns | exam.dataset.columns
    workspace.store.commit(exam.part_id, tables, owner, key=exam.key)
