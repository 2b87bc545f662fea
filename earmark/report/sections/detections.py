"""The section on sound event detection: F1 and PSDS, and examples over their spectrograms."""

from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import UnreadableAudioError
from earmark.audio.feature_cache import FeatureCache
from earmark.audio.features import compute_uncached, recording_of, window_of
from earmark.audio.specs import SPECS
from earmark.datasets import catalog
from earmark.errors import EarmarkError
from earmark.report import charts
from earmark.report.charts import Chart
from earmark.report.queries import Context, ReportReader, Row
from earmark.workspace import WorkspaceDir
from earmark.workspace.label_keys import label_key, spellings
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.versions import Version

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SPEC = SPECS["walnet"]
_MAX_DURATION_S, _LEAD_IN_S = 30, 3
_MAX_LABELS = 5
_DYNAMIC_RANGE_DB = 70


@dataclass(frozen=True)
class DetectionExample:
    row: Row
    chart: Chart | None = None
    error: str | None = None  # Why there is no chart.


def gather_detections(reports: ReportReader) -> Context | None:
    metrics, rows = reports.rows("localisation"), reports.rows("detection_examples")
    if not (metrics or rows):
        return None
    workspace = reports.workspace
    features = FeatureCache(workspace.cache, _SPEC)

    @cache
    def clips_of(dataset: str, number: int) -> dict[str, ResolvedClip]:
        clips = catalog.load_clips(workspace, Version("dataset", dataset, number))
        return {clip.clip_id: clip for clip in clips}

    examples = []
    for row in rows:
        clip = _crop_to_first_event(clips_of(row["dataset"], row["version"])[row["clip_id"]], row)
        try:
            examples.append(
                DetectionExample(row, _draw_example(clip, _log_mel(workspace, features, clip), row))
            )
        except UnreadableAudioError as reason:
            examples.append(DetectionExample(row, error=f"Its recording {reason}."))
        except (EarmarkError, OSError) as error:
            examples.append(DetectionExample(row, error=str(error)))
    return {"metrics": metrics, "examples": examples}


def _crop_to_first_event(clip: ResolvedClip, row: Row) -> ResolvedClip:
    latest_start_s = clip.end_s - _MAX_DURATION_S
    start_s = max(clip.start_s, min(row["detected"][0]["start_s"] - _LEAD_IN_S, latest_start_s))
    return replace(clip, start_s=start_s, end_s=min(clip.end_s, start_s + _MAX_DURATION_S))


def _log_mel(
    workspace: WorkspaceDir, features: FeatureCache, clip: ResolvedClip
) -> NDArray[np.float32]:
    window, recording = window_of(clip, _SPEC), recording_of(workspace, clip)
    if not features.missing(window):
        return features.read(window).astype(np.float32)
    if not recording.path.is_file():
        raise UnreadableAudioError("is missing")
    with compute_uncached(recording, window.frames, _SPEC) as frames:
        return np.array(frames, np.float32)


def _draw_example(clip: ResolvedClip, log_mel: NDArray[np.float32], row: Row) -> Chart:
    def in_view(events: list[Row] | None) -> list[Row]:
        return [e for e in events or [] if e["start_s"] < clip.end_s and e["end_s"] > clip.start_s]

    detected, known = in_view(row["detected"]), in_view(row["known"])
    spectrogram, timeline = charts.new_stacked_axes("seconds into the item", ["mel band", ""])
    peak_db = float(log_mel.max())
    spectrogram.imshow(
        log_mel.T,
        cmap="magma",
        vmin=peak_db - _DYNAMIC_RANGE_DB,
        vmax=peak_db,
        origin="lower",
        aspect="auto",
        extent=(clip.start_s, clip.end_s, 0, _SPEC.bands),
    )
    spectrogram.set_yticks([])
    spectrogram.grid(False)

    # The first detection's label comes first, so that reference labels cannot crowd it out.
    names = spellings(event["label"] for event in [*detected[:1], *known, *detected])
    shown = dict(list(names.items())[:_MAX_LABELS])
    legend = {"detected": charts.PALETTE[0]} | ({"known": charts.PALETTE[4]} if known else {})
    _draw_events(timeline, list(shown), detected, -0.3 if known else -0.15, legend["detected"])
    if known:
        _draw_events(timeline, list(shown), known, 0.02, legend["known"])
    timeline.set_yticks(range(len(shown)), map(charts.truncate, shown.values()))
    timeline.set(xlim=(clip.start_s, clip.end_s), ylim=(len(shown) - 0.5, -0.5))
    timeline.get_gridspec().set_height_ratios([6, len(shown)])  # type: ignore[union-attr]
    return charts.to_chart(timeline, legend)


def _draw_events(
    ax: "Axes", label_keys: list[str], events: list[Row], offset: float, colour: str
) -> None:
    for y, key in enumerate(label_keys):
        matching = [event for event in events if label_key(event["label"]) == key]
        spans = [(event["start_s"], event["end_s"] - event["start_s"]) for event in matching]
        ax.broken_barh(spans, (y + offset, 0.28), facecolor=colour)
