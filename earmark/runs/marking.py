"""One pass of a run over test clips: each clip's scores, and the events heard in background."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from earmark.datasets.catalog import SettledClip
from earmark.nn import scoring
from earmark.progress import counted, progress
from earmark.runs import card, events, selection
from earmark.runs.exam import Exam
from earmark.runs.segments import Detector, span_of
from earmark.workspace import Workspace
from earmark.workspace.rows.runs import Alarm
from earmark.workspace.tables import from_arrow


def mark(
    workspace: Workspace, exam: Exam, clips: Sequence[SettledClip], device: str
) -> tuple[NDArray[np.float32], list[Alarm]]:
    """(clips, labels) scores for some of an exam's clips, and the alarms in those with no label."""
    run, spec = exam.run, exam.run.card.spec
    model, detector = card.load_model(run.folder), Detector(run.folder, run.card, exam.labels)
    scores = np.empty((len(clips), len(exam.labels)), np.float32)
    heard = []
    title = f"Scoring {counted(len(clips), 'test clip[s]')} of {exam.dataset} with {run.version}"
    with progress(title, len(clips)) as advance:
        scored = scoring.segment_logits(model, selection.features(workspace, clips, spec), device)
        for row, (clip, logits) in enumerate(zip(clips, scored, strict=True)):
            scores[row] = model.pool(logits).sigmoid().numpy()
            if not clip.labels:
                rows = detector.rows(model, span_of(clip, spec), logits.double().sigmoid().numpy())
                heard.append(rows.filter(rows["score"].to_numpy() >= rows["threshold"].to_numpy()))
            advance(1)
    return scores, from_arrow(Alarm, events.merge(pa.concat_tables(heard))) if heard else []
