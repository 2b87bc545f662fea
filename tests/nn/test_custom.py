"""The adapter around a user's own torch module."""

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch import nn

from earmark.nn import chunking, custom, models
from earmark.nn.clips import LabelledClips
from earmark.nn.inference import clip_logits, score_segments
from earmark.nn.trainers import TrainConfig
from earmark.nn.training import fit
from earmark.runs.detector import ClipSpan, SegmentGrid


def mlp(n_labels, **attributes):
    module = nn.Sequential(
        nn.Flatten(),
        nn.LazyLinear(16),
        nn.BatchNorm1d(16),
        nn.ReLU(),
        nn.Dropout(0.3),
        nn.Linear(16, n_labels),
    )
    vars(module).update({"segment_frames": 8} | attributes)
    return module


def build(factory=mlp, n_labels=2, seed=0):
    return custom.build(factory, n_labels, "mean", seed)


class Peak(nn.Module):
    """Its logit is the segment's highest input."""

    segment_frames, segment_hop = 20, 6

    def __init__(self, n_labels):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(n_labels))

    def forward(self, x):
        return x.amax((1, 2))[:, None] * self.gain


@pytest.mark.parametrize(("frames", "segments"), [(1, 1), (20, 1), (21, 2), (26, 2), (27, 3)])
def test_the_segments_cover_every_frame(in_memory, frames, segments):
    logmel = np.full((frames, 128), -60, np.float16)
    logmel[-1] = 15
    [scores] = score_segments(build(Peak, 1), in_memory([logmel]), "cpu")
    assert scores.shape == (segments, 1)
    assert scores[-1, 0] == pytest.approx(1 / (1 + np.exp(-(15 + 35) / 25)))


def test_a_module_that_squeezes_its_output_scores_a_single_segment(in_memory):
    class Squeezed(Peak):
        def forward(self, x):
            return super().forward(x).squeeze()

    [scores] = score_segments(build(Squeezed), in_memory([np.full((9, 128), -35, "f2")]), "cpu")
    assert scores.tolist() == [[0.5, 0.5]]


def test_a_click_is_detected_at_its_time(in_memory):
    model, logmel = build(Peak, 1), np.full((5000, 128), -60, np.float16)
    logmel[4321] = 15
    [scores] = score_segments(model, in_memory([logmel]), "cpu")
    grid = SegmentGrid(model.segment_frames, model.segment_hop, frames_per_s=100)
    times, found = grid.times(ClipSpan("a", 0, 50, 0), len(scores)), scores[:, 0] > 0.5
    start_s, end_s = times["core_start_s"][found].min(), times["core_end_s"][found].max()
    assert (start_s + end_s) / 2 == pytest.approx(43.21, abs=0.04)


@pytest.mark.parametrize("frames", [5, 8, 9, 13, 50])
@pytest.mark.parametrize("chunk_segments", [1, 3])
def test_scores_depend_on_neither_chunks_nor_batches(noise, in_memory, frames, chunk_segments):
    model = build()
    with torch.no_grad():
        whole = model([torch.tensor(noise(frames))])[0].sigmoid()
    model.eval_chunk_segments = chunk_segments
    _, chunked = score_segments(model, in_memory([noise(100), noise(frames)]), "cpu")
    np.testing.assert_allclose(chunked, whole, atol=1e-5)


def test_recomputed_chunks_repeat_their_dropout(noise, monkeypatch):
    def gradient():
        model = build().train()
        model.train_chunk_segments = 3
        with torch.random.fork_rng():
            torch.manual_seed(0)
            torch.cat(chunking.forward_train(model, [noise(60), noise(5)])).sum().backward()
        return model.module[1].weight.grad

    recomputed = gradient()
    monkeypatch.setattr(chunking, "checkpoint", lambda run, *args, **options: run(*args))
    torch.testing.assert_close(recomputed, gradient())


def test_it_learns_and_resumes_bit_for_bit_despite_dropout(noise, in_memory, tmp_path):
    targets = np.resize(np.eye(2, dtype=bool), (9, 2))
    logmels = [noise(8 + 3 * n, n) / 4 for n in range(9)]
    for n, logmel in enumerate(logmels):
        logmel[:, 20 + 70 * (n % 2) :][:, :10] += 40
    clips, config = LabelledClips(in_memory(logmels), targets), TrainConfig(6, 5, 1e-2, 0, "cpu")

    def train(name, advance=int):
        model, options = build(), {"quality": average_precision_score, "advance": advance}
        fit(model, clips, clips, config, checkpoint=tmp_path / name, **options)
        return model

    def interrupt(frames):
        if (tmp_path / "b").exists():
            raise KeyboardInterrupt

    before, uninterrupted = torch.get_rng_state(), train("a")
    with pytest.raises(KeyboardInterrupt):
        train("b", interrupt)
    torch.testing.assert_close(train("b").state_dict(), uninterrupted.state_dict(), rtol=0, atol=0)
    assert average_precision_score(targets, clip_logits(uninterrupted, clips.clips, "cpu")) > 0.95
    assert torch.equal(torch.get_rng_state(), before)


def test_batch_norm_statistics_are_exact_after_one_batch(noise):
    model, clips = build(), [noise(8, seed) for seed in range(4)]
    chunking.update_bn(model, [clips])
    x = (torch.tensor(np.stack(clips)).float() + 35) / 25
    torch.testing.assert_close(model.module[2].running_mean, model.module[:2](x).mean(0))
    assert model.module[2].momentum == 0.1


def test_a_batch_of_one_segment_does_not_break_batch_norm(noise):
    [logits] = chunking.forward_train(build().train(), [noise(5)])
    assert logits.shape == (1, 2)


def test_tied_weights_are_saved(tmp_path):
    def tied(n_labels):
        square = nn.Linear(n_labels, n_labels)
        return mlp(n_labels).extend([square, square])

    saved, loaded = build(tied), build(tied, seed=1)
    models.save(saved, tmp_path / "weights")
    models.load_weights(loaded, tmp_path / "weights")
    torch.testing.assert_close(loaded.state_dict(), saved.state_dict())


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda n: mlp(n + 3), r"to \(batch, labels\) = \(3, 2\), but it returned \(3, 5\)"),
        (lambda n: nn.Linear(128, n), r"but it returned \(3, 128, 2\)"),
        (lambda n: nn.GRU(128, n), "one tensor, not a tuple"),
        (lambda n: mlp(n).append(nn.Sigmoid()), "should return logits"),
        (lambda n: Peak(n).requires_grad_(False), "nothing to train"),
        (lambda n: mlp(n, segment_frames=1.5), "whole number above 0 as segment_frames"),
        (lambda n: mlp(n, segment_hop=9), "would skip audio"),
        (str, "should be a torch.nn.Module, not a str"),
    ],
)
def test_a_break_of_the_protocol_is_explained(factory, message):
    with pytest.raises(custom.ProtocolError, match=message):
        build(factory)
