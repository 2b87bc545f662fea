"""Training a probe: label the segments, remix them, cross-fit the heads, and measure the result."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice, pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from earmark.audio import features, resample
from earmark.audio.decode import UnreadableAudioError
from earmark.audio.specs import EmbeddingSpec
from earmark.datasets.overlap import connected_groups
from earmark.metrics.operating_curves import OperatingCurve
from earmark.metrics.ranking import mean_average_precision
from earmark.nn import inference, remix
from earmark.nn.models import Tagger
from earmark.nn.probe_training import N_FOLDS, NO_CLIP, CrossFit, Examples
from earmark.nn.segment_labels import (
    NEGATIVE,
    POSITIVE,
    UNKNOWN,
    Projection,
    SegmentLabels,
    assign_folds,
    fit_projection,
    label_segments,
)
from earmark.nn.teaching import Replay
from earmark.nn.trainers import TrainConfig
from earmark.progress import ProgressCallback, pluralise
from earmark.runs import selection
from earmark.runs.probe_clips import ClipLabel, ProbeClips
from earmark.runs.training_plan import TrainingPlan
from earmark.workspace import WorkspaceDir
from earmark.workspace.keys import key_of
from earmark.workspace.schemas.datasets import ResolvedClip
from earmark.workspace.schemas.runs import EpochRow

log = logging.getLogger(__name__)

_MAX_SEGMENTS, _MAX_SCORES = 500_000, 200_000_000  # They bound memory to about 3 GB.
_REMIXES_PER_CLIP, _MAX_REMIXES = 10, 2000
_HISS_WINDOWS = 60
_ABSENT_LOGIT = -20
_REMIX_PROGRESS = 0.8  # Its share of the time.


def train_probe(
    workspace: WorkspaceDir,
    plan: TrainingPlan,
    model: Tagger,
    config: TrainConfig,
    advance: ProgressCallback,
) -> tuple[list[EpochRow], list[OperatingCurve], Replay]:
    """Give `model` its weights. The calls to `advance` sum to 1."""
    assert plan.probe
    assert isinstance(plan.spec, EmbeddingSpec)
    spec, labels = plan.spec, plan.labels
    val = plan.val if plan.probe.learns_from_val else []
    clips = _within_memory([*plan.probe.train, *val], spec, len(labels))
    given, groups = selection.targets(clips, labels), connected_groups(clips, {})

    frames = selection.features(workspace, clips, spec)
    projection = fit_projection(frames, torch.Generator().manual_seed(config.seed))
    segments = [projection.segments(torch.tensor(frames.read(i))) for i in range(len(clips))]
    found = _label(segments, given, groups, clips, plan, plan.probe)
    audio = _ClipAudio(workspace, clips, spec)
    examples = _with_remixes(segments, found, audio, projection, config, advance)
    if audio.lost:
        lost = pluralise(len(audio.lost), "recording[s] [is|are] missing or unreadable")
        log.warning("%s, and could not be remixed. See `earmark status`.", lost)
    rows = [range(*ends) for ends in pairwise([0, *accumulate(map(len, segments))])]
    del segments

    fit = CrossFit(examples, assign_folds(given, groups, N_FOLDS), config)
    val_rows = [row for row, clip in enumerate(clips) if clip.split == "val"]
    held_out = None if val_rows else selection.features(workspace, plan.val, spec)
    targets = given[val_rows] if val_rows else selection.targets(plan.val, labels)
    epochs = []
    for number, (loss, seconds) in enumerate(fit.epochs(), start=1):
        model.load_weights(fit.weights(projection))
        if held_out is None:
            logits = torch.stack([*map(model.pool, fit.out_of_fold([rows[i] for i in val_rows]))])
        else:
            logits = inference.clip_logits(model, held_out, "cpu")
        val_loss = F.binary_cross_entropy_with_logits(logits, torch.from_numpy(targets).float())
        val_map = mean_average_precision(targets, logits.sigmoid().numpy())
        epochs.append(EpochRow(number, loss, float(val_loss), val_map, seconds))
        advance((1 - _REMIX_PROGRESS) / config.epochs)

    out_of_fold = [clip.numpy() for clip in fit.out_of_fold(rows)]
    # A sound that annotators heard in background is no false alarm.
    for key, (row, column) in _cells(clips, labels, plan.probe.heard).items():
        if not given[row, column]:
            logits_in_clip = out_of_fold[row][:, column]
            spans, per_s = plan.probe.spans[key], spec.frames_per_s
            logits_in_clip[_inside(spans, clips[row], len(logits_in_clip), per_s)] = _ABSENT_LOGIT
    curves = list(_curves(out_of_fold, found, given, groups, spec.frames_per_s))
    replay = Replay.sample(examples.segments, examples.targets, model.state_dict(), config.seed)
    return epochs, curves, replay


def _within_memory(
    clips: list[ResolvedClip], spec: EmbeddingSpec, n_labels: int
) -> list[ResolvedClip]:
    """All the clips or, of too many, a fixed sample that takes each set of labels in turn."""
    limit = min(_MAX_SEGMENTS, _MAX_SCORES // n_labels)
    lengths = {clip: len(features.window_of(clip, spec).frames) for clip in clips}
    if sum(lengths.values()) <= limit:
        return clips
    turns: dict[tuple[str, ...], int] = {}
    turn_of = {}
    for clip in sorted(clips, key=lambda clip: key_of(clip.clip_id)):
        # Background is most of what a detector hears, so it takes a turn with each label.
        turn_of[clip] = turns.get(clip.labels, 0) / (1 if clip.labels else n_labels)
        turns[clip.labels] = turns.get(clip.labels, 0) + 1
    ordered = sorted(turn_of, key=turn_of.__getitem__)
    totals = accumulate(lengths[clip] for clip in ordered)
    sample = ordered[: max(1, sum(total <= limit for total in totals))]
    log.info(
        "The linear probe trains on %d of the %d clips, to fit in memory.", len(sample), len(clips)
    )
    return sample


def _label(
    segments: Sequence[Tensor],
    given: NDArray[np.bool_],
    groups: NDArray[np.int64],
    clips: Sequence[ResolvedClip],
    plan: TrainingPlan,
    known: ProbeClips,
) -> SegmentLabels:
    """Segment labels that agree with what `clean` and annotators have decided."""

    def mask(chosen: Sequence[ClipLabel]) -> NDArray[np.bool_]:
        marked = np.zeros_like(given)
        for row, column in _cells(clips, plan.labels, chosen).values():
            marked[row, column] = True
        return marked

    found = label_segments(segments, given, groups, mask(known.heard), mask(known.rejected))
    for key, (row, column) in _cells(clips, plan.labels, list(known.spans)).items():
        targets, scores = found.targets[row][:, column], found.scores[row][:, column]
        inside = _inside(known.spans[key], clips[row], len(targets), plan.spec.frames_per_s)
        targets[inside & (targets == NEGATIVE)] = UNKNOWN
        if found.kept[row, column] and inside.any():
            targets[~inside & (targets == POSITIVE)] = UNKNOWN
            targets[np.where(inside, scores, -np.inf).argmax()] = POSITIVE
    return found


def _cells(
    clips: Sequence[ResolvedClip], labels: Sequence[str], keys: Sequence[ClipLabel]
) -> dict[ClipLabel, tuple[int, int]]:
    """Each key's row and column. Validation clips may be another dataset's, with the same ids."""
    rows = {clip.clip_id: row for row, clip in enumerate(clips) if clip.split == "train"}
    columns = {label: column for column, label in enumerate(labels)}
    return {(c, x): (rows[c], columns[x]) for c, x in keys if c in rows and x in columns}


def _inside(
    spans: Sequence[tuple[float, float]], clip: ResolvedClip, n_segments: int, per_s: float
) -> NDArray[np.bool_]:
    """Which of a clip's segments have their centres in these spans of its item."""
    centres_s = clip.start_s + (np.arange(n_segments) + 1) / per_s
    return np.asarray(np.any([(a <= centres_s) & (centres_s <= b) for a, b in spans], axis=0))


class _ClipAudio:
    """Reads clips' samples, from one excerpt of each recording, as `resample` has cached it."""

    def __init__(
        self, workspace: WorkspaceDir, clips: Sequence[ResolvedClip], spec: EmbeddingSpec
    ) -> None:
        self._cache, self._clips, self.spec = workspace.cache, clips, spec
        blocks: dict[str, set[int]] = defaultdict(set)
        for clip in clips:
            blocks[clip.recording].update(spec.blocks_of(features.window_of(clip, spec).frames))
        self._excerpts = {
            key: features.blocks_to_compute(
                features.recording_of(workspace, clip), blocks[key], spec
            ).excerpt
            for key, clip in {clip.recording: clip for clip in clips}.items()
        }
        self.lost: set[str] = set()
        """Recordings that no longer decode. Their embeddings outlived them, and are still used."""

    def read(self, index: int, start: int, stop: int) -> remix.Samples | None:
        """As `remix.Read`. Nothing outside the clip is read, since that may be a test clip's."""
        clip, spec, cache = self._clips[index], self.spec, self._cache
        frames, excerpt = features.window_of(clip, spec).frames, self._excerpts[clip.recording]
        try:
            if clip.recording not in self.lost and resample.needs_resampling(excerpt, cache):
                resample.resample(excerpt, cache)
        except UnreadableAudioError:
            self.lost.add(clip.recording)
        if clip.recording in self.lost:
            return None
        offset, length = frames.start * spec.hop, len(frames) * spec.hop
        # `read_at` takes bounds that fall on a sample at both rates, as whole hops do.
        first, last = start - start % spec.hop, stop + -stop % spec.hop
        reader = resample.ExcerptReader(excerpt, cache)
        with reader.file:
            samples = reader.read_at(spec.rate, offset + first, offset + last)
        positions = np.arange(start, stop)
        inside: remix.Samples = samples[start - first : stop - first]
        return np.where((positions >= 0) & (positions < length), inside, np.float32(0))


def _with_remixes(
    segments: Sequence[Tensor],
    found: SegmentLabels,
    audio: _ClipAudio,
    projection: Projection,
    config: TrainConfig,
    advance: ProgressCallback,
) -> Examples:
    """The clips' own segments in order, then remixed ones, then synthesised hiss."""

    def embedded(windows: Sequence[remix.Samples]) -> Tensor:
        frames = features.embed_windows(np.stack(windows), audio.spec, config.device)
        return projection.segments(torch.from_numpy(frames))

    rng = np.random.default_rng(config.seed)
    inputs, targets, clips = list(segments), list(found.targets), list(range(len(segments)))
    count = min(_REMIXES_PER_CLIP * len(segments), _MAX_REMIXES)
    remixes, done = remix.remixes(found, audio.read, count, rng), 0
    while batch := list(islice(remixes, 8)):
        inputs += embedded([each.samples for each in batch])
        for each in batch:
            source = found.targets[each.clip][each.segments]
            targets.append(np.where(each.segments[:, None] < 0, np.int8(UNKNOWN), source))
            clips.append(each.clip)
        done += len(batch)
        advance(_REMIX_PROGRESS * len(batch) / count)
    advance(_REMIX_PROGRESS * (1 - done / count))
    inputs += embedded([remix.hiss(rng) for _ in range(_HISS_WINDOWS)])
    targets += [np.full((remix.SEGMENTS, found.kept.shape[1]), NEGATIVE, np.int8)] * _HISS_WINDOWS
    clips += [NO_CLIP] * _HISS_WINDOWS
    return Examples(
        torch.cat(inputs),
        torch.from_numpy(np.concatenate(targets)),
        np.repeat(clips, [len(each) for each in inputs]),
    )


def _curves(
    logits: Sequence[NDArray[np.float32]],
    found: SegmentLabels,
    given: NDArray[np.bool_],
    groups: NDArray[np.int64],
    segments_per_s: float,
) -> Iterator[OperatingCurve]:
    for label in range(given.shape[1]):
        believed = np.flatnonzero(found.kept[:, label]).tolist()
        peaks = [logits[i][found.targets[i][:, label] == POSITIVE, label].max() for i in believed]
        absent = [logits[i][:, label] for i in np.flatnonzero(~given[:, label]).tolist()]
        n_groups = len(set(groups[believed]))
        yield OperatingCurve.measure(np.array(peaks), n_groups, absent, segments_per_s)
