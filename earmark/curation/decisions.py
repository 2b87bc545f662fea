"""Whether to keep, trim or drop one label of one clip: by the audit, unless votes override it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from earmark.workspace.schemas.curation import HEARD, LabelIssue
from earmark.workspace.schemas.datasets import ResolvedClip

Interval = tuple[float, float]
"""A start and an end in an item, in seconds."""

_MIN_REMAINDER_S = 1.5  # What is left beside a span that was cut out is dropped if it is shorter.
_MERGE_GAP_S = 1.5
_MAX_COVERAGE = 0.7  # If the sound fills this much of a clip, trimming is not worth it.
_TOLERANCE_S = 0.05


@dataclass(frozen=True)
class Consensus:
    """The annotators' majority vote on one label, in an interval of an item."""

    item_id: str
    label_key: str
    start_s: float
    end_s: float
    present: bool


@dataclass(frozen=True)
class LabelDecision:
    reason: str
    decided_by: str
    kept: Sequence[Interval]  # Empty when the label is dropped.


@dataclass(frozen=True)
class Cut:
    reason: str
    decided_by: str
    span: Interval


def decide(
    clip: ResolvedClip, issue: LabelIssue, events: Sequence[Interval], is_wrong: bool
) -> LabelDecision:
    """The decision from the audit alone. `events` are where it localised the label's sound."""
    whole = clip.start_s, clip.end_s
    if not issue.judged:
        return LabelDecision(
            "too few recordings have this label, or lack it, to judge it", "rule", [whole]
        )
    if is_wrong:
        suggested = issue.better_label
        return LabelDecision(
            f'"{suggested}" fits better' if suggested else "its sound was not found", "model", []
        )
    trimmed = merge_intervals(events, _MERGE_GAP_S)
    if trimmed and _can_trim(clip) and _total_s(trimmed) < _MAX_COVERAGE * _total_s([whole]):
        return LabelDecision("its sound is only here", "model", trimmed)
    return LabelDecision("there is no good reason to doubt it", "model", [whole])


def apply_votes(
    decision: LabelDecision, clip: ResolvedClip, votes: Sequence[Consensus]
) -> LabelDecision:
    """A yes means that the sound is somewhere in its interval, and a no that it is nowhere."""
    whole = clip.start_s, clip.end_s
    yes = [span for v in votes if v.present and _contains(whole, span := (v.start_s, v.end_s))]
    no = [(v.start_s, v.end_s) for v in votes if not v.present]
    no = [span for span in no if not any(_contains(span, confirmed) for confirmed in yes)]
    if any(_contains(span, whole) for span in no):
        return LabelDecision("listeners did not hear it", "votes", [])

    kept = list(decision.kept)
    if _can_trim(clip):
        kept = [s for s in _subtract(kept, no) if s in kept or s[1] - s[0] >= _MIN_REMAINDER_S]
    for confirmed in sorted(yes, key=lambda span: span[1] - span[0]):
        if not any(_overlaps(span, confirmed) for span in kept):
            inside = max(confirmed[0], whole[0]), min(confirmed[1], whole[1])
            restored = merge_intervals([*kept, *_subtract([inside], no)])
            kept = restored if _can_trim(clip) else [whole]
    if yes:
        return LabelDecision(HEARD, "votes", kept)
    if kept != list(decision.kept):
        where = "in the rest" if kept else "where the model did"
        return LabelDecision(f"listeners did not hear it {where}", "votes", kept)
    return decision


def cuts_from_background(
    clip: ResolvedClip, events: Sequence[Interval], votes: Sequence[Consensus]
) -> list[Cut]:
    """Where one label's sound is in a background clip: where annotators or the audit heard it."""
    whole = clip.start_s, clip.end_s
    confirmed = [(max(v.start_s, whole[0]), min(v.end_s, whole[1])) for v in votes if v.present]
    heard = merge_intervals((start_s, end_s) for start_s, end_s in confirmed if start_s < end_s)
    denied = [(v.start_s, v.end_s) for v in votes if not v.present]
    found = [event for event in events if not any(_overlaps(event, span) for span in denied)]
    return [
        *(Cut("listeners heard it in this background clip", "votes", span) for span in heard),
        *(Cut("it is in this background clip", "model", span) for span in merge_intervals(found)),
    ]


def remainder(clip: ResolvedClip, cuts: Iterable[Cut]) -> list[Interval]:
    """What is left of a background clip."""
    left = _subtract([(clip.start_s, clip.end_s)], (cut.span for cut in cuts))
    return [(a, b) for a, b in left if _can_trim(clip) and b - a >= _MIN_REMAINDER_S]


def _can_trim(clip: ResolvedClip) -> bool:
    """Not if its file was already cut from a longer item: a piece could not record its offset."""
    return clip.recording_offset_s == 0


def merge_intervals(intervals: Iterable[Interval], gap_s: float = 0) -> list[Interval]:
    """Sort them, and join those that are within `gap_s` of each other."""
    merged: list[Interval] = []
    for start_s, end_s in sorted(intervals):
        if merged and start_s <= merged[-1][1] + gap_s:
            merged[-1] = merged[-1][0], max(merged[-1][1], end_s)
        else:
            merged.append((start_s, end_s))
    return merged


def _subtract(intervals: Iterable[Interval], holes: Iterable[Interval]) -> list[Interval]:
    left = list(intervals)
    for from_s, to_s in holes:
        sides = (side for a, b in left for side in ((a, min(b, from_s)), (max(a, to_s), b)))
        left = [(start_s, end_s) for start_s, end_s in sides if start_s < end_s]
    return left


def _total_s(intervals: Iterable[Interval]) -> float:
    return sum(end_s - start_s for start_s, end_s in intervals)


def _overlaps(one: Interval, other: Interval) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _contains(outer: Interval, inner: Interval) -> bool:
    return outer[0] - _TOLERANCE_S <= inner[0] and inner[1] <= outer[1] + _TOLERANCE_S
