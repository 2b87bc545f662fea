"""Annotation questions, and the signed, opaque ids that keep raters blind to their origin."""

import hmac
import secrets
from dataclasses import dataclass, field

from earmark.audio.resample import Recording
from earmark.errors import InputError
from earmark.report.queries import Row
from earmark.workspace import WorkspaceDir, filesystem
from earmark.workspace.keys import canonical_json

_KEY_BYTES = 32


@dataclass(frozen=True)
class SigningKey:
    """The workspace's secret. Ids and tokens derive from it, so they survive a restart."""

    key: bytes = field(repr=False)

    @classmethod
    def load(cls, workspace: WorkspaceDir) -> "SigningKey":
        """Read `review.key`, creating it on first use."""
        path = workspace.root / "review.key"
        if not path.exists():
            with filesystem.atomic_write(path) as tmp:
                tmp.touch(mode=0o600)
                tmp.write_bytes(secrets.token_bytes(_KEY_BYTES))
        if len(key := path.read_bytes()) != _KEY_BYTES:
            raise InputError(f"{path} is damaged. Delete it, and `review` will make new links.")
        return cls(key)

    def sign(self, *values: object) -> str:
        """An HMAC of the values: a stable id that reveals nothing and cannot be guessed."""
        return hmac.digest(self.key, canonical_json(values).encode(), "sha256")[:16].hex()


@dataclass(frozen=True, slots=True)
class Question:
    """One annotation task: does this label occur in this span of an item?"""

    id: str  # A rater's browser gets only this, the label and the duration.
    item_id: str
    start_s: float
    end_s: float
    label: str
    recording: Recording
    recording_offset_s: float


def question_id(secret: SigningKey, row: Row) -> str:
    """Rows share an id exactly when the `verdicts` view counts their votes together."""
    return secret.sign("question", row["item_id"], row["start_s"], row["end_s"], row["label_key"])


def question_from_row(workspace: WorkspaceDir, secret: SigningKey, row: Row) -> Question:
    path = workspace.root / row["recording_path"]
    return Question(
        question_id(secret, row),
        *(row["item_id"], row["start_s"], row["end_s"], row["label"]),
        Recording(row["recording"], path, row["recording_s"], row["recording_channel"]),
        row["recording_offset_s"],
    )
