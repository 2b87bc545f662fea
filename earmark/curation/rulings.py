"""What becomes of one label on one clip: the audit's word, unless listeners say otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.curation import spans
from earmark.curation.spans import Span
from earmark.datasets.catalog import SettledClip
from earmark.workspace.rows.curation import Finding

SHORTEST_S = 1.5  # One segment of WAL-Net's.
_GAP_S = 1.0
_MOSTLY = 0.7  # A clip that its sound fills this far is not worth cutting.
_SLACK_S = 0.05


@dataclass(frozen=True)
class Verdict:
    """What a majority of people heard, in a span of an item."""

    item_id: str
    label_key: str
    start_s: float
    end_s: float
    present: bool


@dataclass(frozen=True)
class Ruling:
    reason: str
    by: str
    kept: Sequence[Span]  # Empty when the label is dropped.


def by_the_model(
    clip: SettledClip, finding: Finding, sightings: Sequence[Span], is_suspect: bool
) -> Ruling:
    whole = clip.start_s, clip.end_s
    if not finding.judged:
        return Ruling(
            "too few recordings have this label, or lack it, to judge it", "rule", [whole]
        )
    if is_suspect:
        better = finding.better_label
        return Ruling(
            f'"{better}" fits better' if better else "its sound was not found", "model", []
        )
    found = spans.merged((spans.at_least(span, SHORTEST_S, whole) for span in sightings), _GAP_S)
    if found and can_be_cut(clip) and spans.length(found) < _MOSTLY * spans.length([whole]):
        return Ruling("its sound is only here", "model", found)
    return Ruling("there is no good reason to doubt it", "model", [whole])


def overruled(ruling: Ruling, clip: SettledClip, verdicts: Sequence[Verdict]) -> Ruling:
    """A yes says that the sound is somewhere in its span, and a no that it is nowhere in it."""
    whole = clip.start_s, clip.end_s
    yes = [span for v in verdicts if v.present and _holds(whole, span := (v.start_s, v.end_s))]
    no = [(v.start_s, v.end_s) for v in verdicts if not v.present]
    no = [span for span in no if not any(_holds(span, heard) for heard in yes)]
    if any(_holds(span, whole) for span in no):
        return Ruling("listeners did not hear it", "votes", [])

    kept = list(ruling.kept)
    if can_be_cut(clip):
        kept = [s for s in spans.without(kept, no) if s in kept or s[1] - s[0] >= SHORTEST_S]
    for heard in sorted(yes, key=lambda span: span[1] - span[0]):
        if not any(start_s < heard[1] and heard[0] < end_s for start_s, end_s in kept):
            inside = max(heard[0], whole[0]), min(heard[1], whole[1])
            kept = (
                spans.merged([*kept, *spans.without([inside], no)]) if can_be_cut(clip) else [whole]
            )
    if yes:
        return Ruling("listeners heard it", "votes", kept)
    if kept != list(ruling.kept):
        rest = "in the rest" if kept else "where the model did"
        return Ruling(f"listeners did not hear it {rest}", "votes", kept)
    return ruling


def can_be_cut(clip: SettledClip) -> bool:
    """A piece of a file that was itself cut from a longer item could not say where it lies."""
    return clip.recording_offset_s == 0


def _holds(outer: Span, inner: Span) -> bool:
    return outer[0] - _SLACK_S <= inner[0] and inner[1] <= outer[1] + _SLACK_S
