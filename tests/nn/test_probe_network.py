"""The probe's network, its migration, its remixes and its cross-fitting."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from earmark.nn import inference, models, remix
from earmark.nn.probe import SMOOTHING, filter_logits
from earmark.nn.probe_training import CrossFit, Examples
from earmark.nn.segment_labels import NEGATIVE, POSITIVE, UNKNOWN, Projection, SegmentLabels
from earmark.nn.trainers import TrainConfig


class InMemory:
    def __init__(self, *clips):
        self.clips, self.lengths = clips, [len(clip) for clip in clips]

    def read(self, index):
        return self.clips[index]


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_a_linear_probe_of_format_1_keeps_its_logits():
    old = {
        "centre": random(24, seed=1),
        "spread": random(24, seed=2).abs() + 0.5,
        "damping": random(24, 64, seed=3) / 20,
        "output.weight": random(3, 24, seed=4),
        "output.bias": random(3, seed=5),
        "offset": random(3, seed=6) / 100,
    }
    frames = random(200, 24)
    standard = ((frames[1:] + frames[:-1]) / 2 - old["centre"]) / old["spread"]
    inputs = F.normalize(standard - standard @ old["damping"] @ old["damping"].T) * 24**0.5
    expected = F.linear(inputs, old["output.weight"], old["output.bias"] + 100 * old["offset"])
    model = models.build("probe", 3, width=24)
    model.load_weights(old)
    torch.testing.assert_close(model([frames])[0], expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("steady", "expected"), [(-8, -8), (-3, -5), (0, -3), (1, 1), (6, 6)])
def test_a_steady_background_is_subtracted_but_a_lasting_sound_is_not(steady, expected):
    filtered = filter_logits(torch.full((300, 1), float(steady)), torch.tensor(SMOOTHING))
    assert filtered[:30].unique().tolist() == [steady]
    assert filtered[60:].unique().tolist() == [expected]


@pytest.fixture(scope="module")
def trained():
    """Two labels, each a direction among 16. The second has a single clip."""
    segments, targets = random(600, 16) / 4, torch.full((600, 2), NEGATIVE, dtype=torch.int8)
    for label, rows in enumerate([slice(0, 400, 20), slice(510, 514)]):
        segments[rows, label] += 3
        targets[rows, label] = POSITIVE
    examples = Examples(F.normalize(segments), targets, np.arange(600) // 20)
    fit = CrossFit(examples, np.arange(30) % 5, TrainConfig(5, 4, 3e-3, seed=0))
    losses = [loss for loss, _ in fit.epochs()]
    model = models.build("probe", 2, width=16)
    model.load_weights(fit.weights(Projection(torch.zeros(16), torch.eye(16))))
    return model, losses


def test_even_a_label_with_one_clip_is_learnt_with_scores_far_from_a_half(trained):
    model, losses = trained
    assert losses[-1] < losses[0]
    scores = torch.cat(model([torch.eye(16)[axis].expand(2, 16) for axis in (0, 1, 9)])).sigmoid()
    assert (scores > 0.9).tolist() == [[True, False], [False, True], [False, False]]
    assert (scores < 0.1).sum() == 4


def test_a_long_recording_gets_the_same_scores_in_chunks(trained):
    model, _ = trained
    frames = (random(2500, 16) + 1.5 * torch.eye(16)[0]).half().numpy()
    [chunked] = inference.segment_logits(model, InMemory(frames), "cpu")
    torch.testing.assert_close(chunked, model([torch.from_numpy(frames)])[0].detach())


def test_remixes_are_half_positives_and_take_background_only_from_negatives():
    targets = np.full((40, 1), NEGATIVE, np.int8)
    targets[9:14, 0] = UNKNOWN, POSITIVE, POSITIVE, POSITIVE, UNKNOWN
    labels = SegmentLabels([targets], [np.zeros((40, 1), np.float32)], None, None)
    time, reads = np.arange(-5 * 16_000, 30 * 16_000) / 16_000, []
    audio = (np.sin(2 * np.pi * 2000 * time) * ((time > 5) & (time < 7))).astype(np.float32)
    audio += np.random.default_rng(0).normal(0, 0.01, len(audio)).astype(np.float32)

    def read(_, start, stop):
        reads.append((start, stop))
        return audio[80_000 + start : 80_000 + stop]

    made = list(remix.remixes(labels, read, 20, np.random.default_rng(0)))
    assert [targets[each.segments[1], 0] for each in made] == [POSITIVE] * 10 + [NEGATIVE] * 10
    assert all(stop <= 5 * 16_000 or start >= 7 * 16_000 for start, stop in reads[::2])
    peaks_hz = [np.abs(np.fft.rfft(each.samples)).argmax() / 3 for each in made[:10]]
    assert all(2000 / 1.2 < hz < 2000 * 1.2 for hz in peaks_hz)
    assert len(set(peaks_hz)) > 3
    assert list(remix.remixes(labels, lambda *_: None, 20, np.random.default_rng(0))) == []
