"""The features of the audio that is kept with answers, and a model's score for each answer."""

from collections.abc import Iterator, Sequence

import numpy as np
import soundfile
from numpy.typing import NDArray

from earmark.audio import features, resample
from earmark.audio.decode import UnreadableAudioError
from earmark.audio.feature_cache import CachedClips, FeatureCache, Frames, Window, write_shard
from earmark.audio.resample import Recording
from earmark.audio.specs import FeatureSpec
from earmark.errors import EarmarkError
from earmark.nn.models import Tagger
from earmark.progress import progress
from earmark.runs.detector import ClipSpan, SegmentGrid, detectable_scores
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.teaching import Answer

Floats = NDArray[np.float64]


class AnswerAudio:
    """Several answers can share one copy of audio, which is known by its path in the workspace."""

    def __init__(
        self, workspace: WorkspaceDir, answers: Sequence[Answer], spec: FeatureSpec, device: str
    ) -> None:
        self._spec, self._device = spec, device
        self._recordings = {
            each.audio: Recording(
                key_of(each.audio),
                workspace.root / each.audio,
                each.audio_end_s - each.audio_start_s,
                None,
            )
            for each in answers
        }
        self._windows = {
            copy: Window(its.sha256, spec.frames(0, its.duration_s))
            for copy, its in self._recordings.items()
        }
        self._compute_missing(workspace)
        self._cache = FeatureCache(workspace.cache, spec)

    def frames(self, copy: str) -> Frames:
        return self._cache.read(self._windows[copy])

    def levels_db(self, copy: str, n_segments: int) -> NDArray[np.float32]:
        """The energy of each of a probe's segments, which are two frames long."""
        samples, rate = soundfile.read(self._recordings[copy].path, dtype="float32")
        hop = round(rate / self._spec.frames_per_s)
        padded = np.pad(samples, (0, (n_segments + 1) * hop))[: (n_segments + 1) * hop]
        energies = np.square(padded).reshape(-1, hop).sum(axis=1)
        levels: NDArray[np.float32] = 10 * np.log10(energies[1:] + energies[:-1] + 1e-12)
        return levels

    def segments_of(self, answer: Answer, model: Tagger, within: Answer | None = None) -> slice:
        """Those that are centred in the answer's span or, if none is, the nearest.

        They are counted in the copy of `within`, which by default is the answer itself.
        """
        copy = within or answer
        grid = SegmentGrid(model.segment_frames, model.segment_hop, self._spec.frames_per_s)
        times = grid.times(
            ClipSpan("", copy.audio_start_s, copy.audio_end_s, copy.audio_start_s),
            model.count_segments(len(self._windows[copy.audio].frames)),
        )
        centres = (times["core_start_s"] + times["core_end_s"]) / 2
        inside = np.flatnonzero((answer.start_s <= centres) & (centres <= answer.end_s))
        nearest = np.abs(centres - (answer.start_s + answer.end_s) / 2).argmin()
        rows = inside if len(inside) else np.array([nearest])
        return slice(int(rows[0]), int(rows[-1]) + 1)

    def scores(self, model: Tagger, labels: Sequence[str], answers: Sequence[Answer]) -> Floats:
        """Each answer's highest segment score for its label, or 0 if the model lacks the label."""
        columns = {label_key(label): column for column, label in enumerate(labels)}
        copies = list(dict.fromkeys(each.audio for each in answers))
        clips = CachedClips(self._cache, [self._windows[copy] for copy in copies])
        by_copy = dict(zip(copies, detectable_scores(model, clips, self._device), strict=True))
        peaks = np.zeros(len(answers))
        for index, answer in enumerate(answers):
            if (column := columns.get(label_key(answer.label))) is not None:
                scores = by_copy[answer.audio][self.segments_of(answer, model)]
                peaks[index] = scores[:, column].max()
        return peaks

    def _compute_missing(self, workspace: WorkspaceDir) -> None:
        spec, cached = self._spec, FeatureCache(workspace.cache, self._spec)
        missing = [
            features.blocks_to_compute(self._recordings[copy], blocks, spec)
            for copy, window in self._windows.items()
            if (blocks := cached.missing(window))
        ]
        if not missing:
            return

        def computed() -> Iterator[tuple[str, int, Frames]]:
            for each in missing:
                try:
                    if resample.needs_resampling(each.excerpt, workspace.cache):
                        resample.resample(each.excerpt, workspace.cache)
                    yield from features.compute(each, spec, workspace.cache, self._device)
                except (UnreadableAudioError, soundfile.LibsndfileError):
                    raise EarmarkError(
                        f"{each.excerpt.recording.path} is damaged. Restore it from a backup, or "
                        "delete it to go on without its answers."
                    ) from None
                advance(1)

        with progress(f"Computing {spec.noun} of the answers", len(missing)) as advance:
            write_shard(workspace.cache, spec, computed())
