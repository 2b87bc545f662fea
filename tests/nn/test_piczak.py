from copy import deepcopy
from dataclasses import replace

import librosa
import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch.nn import functional as F

from earmark.nn import devices, models, piczak
from earmark.nn.clips import LabelledClips
from earmark.nn.inference import clip_logits, score_segments
from earmark.nn.trainers import TrainConfig
from earmark.nn.training import fit

CONFIG = TrainConfig(epochs=3, batch_size=16, learning_rate=0.02, seed=0, device="cpu")


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(piczak, "HIDDEN", 64)
    return lambda labels=3: models.build("piczak", labels, seed=0)


@pytest.fixture(scope="module")
def sound(noise):
    return lambda frames, seed=0: noise(frames, seed)[:, :60].copy()


def test_it_has_the_papers_sizes():
    with torch.device("meta"):
        model = piczak.Piczak(50, "mean")
    expected = 80 * (2 * 57 * 6 + 1) + 80 * (80 * 3 + 1) + 801 * 5000 + 5001 * 5000 + 5001 * 50
    assert sum(parameter.numel() for parameter in model.parameters()) == expected


def test_sharing_the_first_layer_equals_the_papers_layers_window_by_window(
    narrow, sound, in_memory, monkeypatch
):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    model, logmel = narrow(), sound(101 + 10 * 120)
    torch.nn.init.normal_(model.first.bias, generator=torch.Generator().manual_seed(0))
    levels = logmel.astype(np.float32).clip(min=-80).T
    deltas = librosa.feature.delta(levels, mode="nearest")
    windows = []
    for start in range(0, len(logmel) - 100, 10):
        level, delta = levels[:, start : start + 101], deltas[:, start : start + 101]
        means = level.mean(axis=1, keepdims=True)
        windows.append([(level - means) / 6 + (means - means.mean()) / 20, delta])
    x = F.max_pool2d(model.first(torch.tensor(np.array(windows))).relu(), (4, 3), (1, 3))
    x = F.conv2d(x, model.second.weight.view(80, 80, 1, 3), model.second.bias).relu()
    x = F.max_pool2d(x, (1, 3))[:, :, 0].mT.flatten(1)
    for layer in model.hidden:
        x = layer(x).relu()
    expected = model.output(x).softmax(1).detach()

    clips = in_memory([sound(7), logmel])
    np.testing.assert_allclose(list(score_segments(model, clips, "cpu"))[1], expected, atol=1e-4)
    np.testing.assert_allclose(
        clip_logits(model, clips, "cpu").sigmoid().numpy()[1], expected.mean(0), atol=1e-4
    )


def test_bfloat16_moves_scores_little_and_leaves_the_weights_alone(
    narrow, sound, in_memory, monkeypatch
):
    model, clips = narrow(), [sound(400), sound(7), sound(216)]
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        # oneDNN cannot pack bfloat16 weights on this CPU, but `nn.Linear` emulates bfloat16.
        monkeypatch.setattr(piczak, "_PackedLinear", lambda layer, dtype: deepcopy(layer).to(dtype))

    def scores(logmels, in_bfloat16):
        monkeypatch.setattr(devices, "has_bfloat16", lambda device: in_bfloat16)
        return np.concatenate(list(score_segments(model, in_memory(logmels), "cpu")))

    exact, together = scores(clips, False), scores(clips, True)
    alone = np.concatenate([scores([clip], True) for clip in clips])
    assert 0 < np.abs(together - exact).max() < 0.01
    np.testing.assert_allclose(together, alone, atol=1e-3)
    np.testing.assert_array_equal(scores(clips, False), exact)


@pytest.mark.parametrize(("frames", "segments"), [(1, 1), (101, 1), (106, 1), (107, 2), (216, 12)])
def test_segments_are_101_frames_moved_by_10(narrow, sound, frames, segments):
    assert narrow()([torch.tensor(sound(frames))])[0].shape == (segments, 3)


def test_very_confident_segments_still_differ(narrow, sound, in_memory):
    model = narrow()
    model.output.bias.data[0] = 25
    [scores] = score_segments(model, in_memory([sound(200)]), "cpu")
    assert len(set(scores[:, 0])) == len(scores)
    np.testing.assert_allclose(scores.sum(axis=1), 1)


class TestTraining:
    @pytest.fixture
    def tones(self, sound, in_memory):
        def make(count, seed):
            logmels = [sound((150, 60, 216)[n % 3], seed + n) / 4 for n in range(count)]
            for n, logmel in enumerate(logmels):
                logmel[:, 10 + 30 * (n % 2) :][:, :8] += 40
            return LabelledClips(in_memory(logmels), np.resize(np.eye(2, dtype=bool), (count, 2)))

        return make

    @pytest.fixture
    def train(self, narrow, tones, tmp_path):
        def run(config, name, advance=int):
            model, options = narrow(2), {"quality": average_precision_score, "advance": advance}
            fit(model, tones(12, 0), tones(4, 50), config, checkpoint=tmp_path / name, **options)
            return model

        return run

    @pytest.mark.slow
    @pytest.mark.parametrize("as_published", [False, True])
    def test_it_learns_tones(self, train, tones, as_published):
        model = train(replace(CONFIG, as_published=as_published, epochs=10), "a")
        unseen = tones(12, 100)
        scores = clip_logits(model, unseen.clips, "cpu").sigmoid().numpy()
        assert list(scores.argmax(axis=1)) == list(unseen.targets.argmax(axis=1))

    @pytest.mark.slow
    def test_resuming_gives_the_uninterrupted_model_bit_for_bit(self, train, tmp_path):
        def interrupt(frames):
            if (tmp_path / "b").exists():
                raise KeyboardInterrupt

        before, done = torch.get_rng_state(), []
        uninterrupted = train(CONFIG, "a", done.append)
        with pytest.raises(KeyboardInterrupt):
            train(CONFIG, "b", interrupt)
        torch.testing.assert_close(
            train(CONFIG, "b").state_dict(), uninterrupted.state_dict(), rtol=0, atol=0
        )
        assert sum(done) == 3 * 4 * (150 + 60 + 216)
        assert torch.equal(torch.get_rng_state(), before)
