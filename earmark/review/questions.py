"""A question: is this sound in this span of audio?"""

from dataclasses import dataclass

from earmark.audio.resample import Recording
from earmark.report.reports import Row
from earmark.review.secret import Secret
from earmark.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Question:
    id: str  # With the label and the length, all that a rater's browser may learn.
    item_id: str
    start_s: float
    end_s: float
    label: str
    recording: Recording
    recording_offset_s: float


def question_id(secret: Secret, row: Row) -> str:
    """Rows share an id exactly when the `verdicts` view counts their votes together."""
    return secret.sign("question", row["item_id"], row["start_s"], row["end_s"], row["label_key"])


def question_of(workspace: Workspace, secret: Secret, row: Row) -> Question:
    path = workspace.root / row["recording_path"]
    return Question(
        question_id(secret, row),
        *(row["item_id"], row["start_s"], row["end_s"], row["label"]),
        Recording(row["recording"], path, row["recording_s"], row["recording_channel"]),
        row["recording_offset_s"],
    )
