"""Whether to keep, trim or drop one label of one clip: by the audit, unless votes override it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from earmark.workspace.schemas.curation import LabelIssue
from earmark.workspace.schemas.datasets import ResolvedClip

Interval = tuple[float, float]
"""A start and an end in an item, in seconds."""

MIN_DURATION_S = 1.5  # One segment of WAL-Net.
_MERGE_GAP_S = 1.0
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
    trimmed = merge_intervals((_widen(e, MIN_DURATION_S, whole) for e in events), _MERGE_GAP_S)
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
        kept = [s for s in _subtract(kept, no) if s in kept or s[1] - s[0] >= MIN_DURATION_S]
    for confirmed in sorted(yes, key=lambda span: span[1] - span[0]):
        if not any(start_s < confirmed[1] and confirmed[0] < end_s for start_s, end_s in kept):
            inside = max(confirmed[0], whole[0]), min(confirmed[1], whole[1])
            restored = merge_intervals([*kept, *_subtract([inside], no)])
            kept = restored if _can_trim(clip) else [whole]
    if yes:
        return LabelDecision("listeners heard it", "votes", kept)
    if kept != list(decision.kept):
        where = "in the rest" if kept else "where the model did"
        return LabelDecision(f"listeners did not hear it {where}", "votes", kept)
    return decision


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


def _widen(interval: Interval, min_s: float, bounds: Interval) -> Interval:
    """Widen it about its middle to at least `min_s`, sliding inward at either end of `bounds`."""
    if interval[1] - interval[0] >= min_s:
        return interval
    start_s = max(bounds[0], min((interval[0] + interval[1] - min_s) / 2, bounds[1] - min_s))
    return start_s, min(start_s + min_s, bounds[1])


def _subtract(intervals: Iterable[Interval], holes: Iterable[Interval]) -> list[Interval]:
    left = list(intervals)
    for from_s, to_s in holes:
        sides = (side for a, b in left for side in ((a, min(b, from_s)), (max(a, to_s), b)))
        left = [(start_s, end_s) for start_s, end_s in sides if start_s < end_s]
    return left


def _total_s(intervals: Iterable[Interval]) -> float:
    return sum(end_s - start_s for start_s, end_s in intervals)


def _contains(outer: Interval, inner: Interval) -> bool:
    return outer[0] - _TOLERANCE_S <= inner[0] and inner[1] <= outer[1] + _TOLERANCE_S
