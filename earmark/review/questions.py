"""Annotation questions, and the signed, opaque ids that keep annotators blind to their origin."""

import hmac
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from earmark.audio.resample import Recording
from earmark.errors import InputError
from earmark.report.queries import Row
from earmark.workspace import WorkspaceDir, filesystem
from earmark.workspace.keys import canonical_json

_KEY_BYTES = 32
_SLACK_S = 0.05  # These two are as in the views `clip_verdicts` and `heard_spans`.
_LONGEST_HEARD_S = 30.1

Span = tuple[float, float]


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

    id: str  # An annotator's browser gets only this, the label and the duration.
    item_id: str
    start_s: float
    end_s: float
    label: str
    recording: Recording
    recording_offset_s: float


@dataclass(frozen=True, slots=True)
class ParentClip:
    """The clip that a question is a part of."""

    span: Span
    parts: tuple[str, ...]  # Question ids.

    def is_settled_by(self, verdicts: Mapping[Span, bool]) -> bool:
        """As in `clip_verdicts`: by a yes inside the clip, or by a no on all of it."""
        start_s, end_s = self.span
        ruled_out_to_s = start_s
        for (from_s, to_s), present in sorted(verdicts.items()):
            if present and start_s - _SLACK_S <= from_s and to_s <= end_s + _SLACK_S:
                return True
            if not present and from_s <= ruled_out_to_s + _SLACK_S:
                ruled_out_to_s = max(ruled_out_to_s, to_s)
        return ruled_out_to_s >= end_s - _SLACK_S


def are_confirmed(alarms: Sequence[Span], verdicts: Mapping[Span, bool]) -> bool:
    """As in `false_alarms`: whether the sound was heard at the time of every alarm."""
    heard = [
        (a, b) for (a, b), present in verdicts.items() if present and b - a <= _LONGEST_HEARD_S
    ]
    return all(any(a < end_s and b > start_s for a, b in heard) for start_s, end_s in alarms)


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
