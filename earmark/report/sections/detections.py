"""How well runs place sounds in time, and a few of their events over the spectrogram."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from earmark.audio import scratch_features
from earmark.audio.decode import UnreadableAudio
from earmark.audio.feature_cache import FeatureCache
from earmark.audio.features import recording_of, window_of
from earmark.audio.specs import SPECS
from earmark.datasets import catalog
from earmark.datasets.catalog import SettledClip
from earmark.datasets.labels import label_key, spellings
from earmark.errors import EarmarkError
from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.reports import Context, Reports, Row
from earmark.workspace import Workspace
from earmark.workspace.versions import Version

_SPEC = SPECS["walnet"]
_LONGEST_S, _LEAD_S = 30, 3
_MOST_LABELS = 5
_RANGE_DB = 70


@dataclass(frozen=True)
class Example:
    row: Row
    chart: Chart | None = None
    fault: str | None = None  # Why there is no chart.


def gather(reports: Reports) -> Context | None:
    measured, rows = reports.rows("localisation"), reports.rows("detection_examples")
    if not (measured or rows):
        return None
    workspace = reports.workspace
    features = FeatureCache(workspace.cache, _SPEC)

    @cache
    def clips_of(dataset: str, number: int) -> dict[str, SettledClip]:
        clips = catalog.settled_clips(workspace, Version("dataset", dataset, number))
        return {clip.clip_id: clip for clip in clips}

    examples = []
    for row in rows:
        clip = _around_first_event(clips_of(row["dataset"], row["version"])[row["clip_id"]], row)
        try:
            examples.append(Example(row, _draw(clip, _log_mel(workspace, features, clip), row)))
        except UnreadableAudio as reason:
            examples.append(Example(row, fault=f"Its recording {reason}."))
        except (EarmarkError, OSError) as error:
            examples.append(Example(row, fault=str(error)))
    return {"measured": measured, "examples": examples}


def _around_first_event(clip: SettledClip, row: Row) -> SettledClip:
    latest_start_s = clip.end_s - _LONGEST_S
    start_s = max(clip.start_s, min(row["detected"][0]["start_s"] - _LEAD_S, latest_start_s))
    return replace(clip, start_s=start_s, end_s=min(clip.end_s, start_s + _LONGEST_S))


def _log_mel(
    workspace: Workspace, features: FeatureCache, clip: SettledClip
) -> NDArray[np.float32]:
    window, recording = window_of(clip, _SPEC), recording_of(workspace, clip)
    if not features.missing(window):
        return features.read(window).astype(np.float32)
    if not recording.path.is_file():
        raise UnreadableAudio("is missing")
    with scratch_features.computed(recording, window.frames, _SPEC) as frames:
        return np.array(frames, np.float32)


def _draw(clip: SettledClip, log_mel: NDArray[np.float32], row: Row) -> Chart:
    def in_view(events: list[Row] | None) -> list[Row]:
        return [e for e in events or [] if e["start_s"] < clip.end_s and e["end_s"] > clip.start_s]

    detected, known = in_view(row["detected"]), in_view(row["known"])
    picture, lanes = charts.stacked_axes("seconds into the item", ["mel band", ""])
    loudest = float(log_mel.max())
    picture.imshow(
        log_mel.T,
        cmap="magma",
        vmin=loudest - _RANGE_DB,
        vmax=loudest,
        origin="lower",
        aspect="auto",
        extent=(clip.start_s, clip.end_s, 0, _SPEC.bands),
    )
    picture.set_yticks([])
    picture.grid(False)

    # The first event's label leads, so that a crowd of known ones cannot push it off the chart.
    names = spellings(event["label"] for event in [*detected[:1], *known, *detected])
    shown = dict(list(names.items())[:_MOST_LABELS])
    legend = {"detected": charts.PALETTE[0]} | ({"known": charts.PALETTE[4]} if known else {})
    _bars(lanes, list(shown), detected, -0.3 if known else -0.15, legend["detected"])
    if known:
        _bars(lanes, list(shown), known, 0.02, legend["known"])
    lanes.set_yticks(range(len(shown)), map(charts.short, shown.values()))
    lanes.set(xlim=(clip.start_s, clip.end_s), ylim=(len(shown) - 0.5, -0.5))
    lanes.get_gridspec().set_height_ratios([6, len(shown)])  # type: ignore[union-attr]
    return charts.finish(lanes, legend)


def _bars(plot: Axes, lanes: list[str], events: list[Row], offset: float, colour: str) -> None:
    for lane, key in enumerate(lanes):
        its = [event for event in events if label_key(event["label"]) == key]
        spans = [(event["start_s"], event["end_s"] - event["start_s"]) for event in its]
        plot.broken_barh(spans, (lane + offset, 0.28), facecolor=colour)
