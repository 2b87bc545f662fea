from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from earmark.nn import models
from earmark.nn.clips import LabelledClips
from earmark.nn.inference import clip_logits
from earmark.nn.trainers import DivergedError, TrainConfig
from earmark.nn.training import fit, load_checkpoint, save_checkpoint

pytestmark = pytest.mark.slow

CONFIG = TrainConfig(epochs=2, batch_size=2, learning_rate=1e-3, seed=0, device="cpu")


class Interrupted(Exception):
    pass


@pytest.fixture(scope="module")
def tones(noise, in_memory):
    def make(count, seed):
        """Noise with a low tone, a high tone, both or neither."""
        targets = np.resize(np.array([[1, 0], [0, 1], [1, 1], [0, 0]], bool), (count, 2))
        logmels = [noise((128, 100, 170)[i % 3], seed + i) for i in range(count)]
        for logmel, (low, high) in zip(logmels, targets, strict=True):
            logmel[:, 20:30] += 40 * low
            logmel[:, 90:100] += 40 * high
        return LabelledClips(in_memory(logmels), targets)

    return make


@pytest.fixture(scope="module")
def train(tones, tmp_path_factory):
    def run(config=CONFIG, clips=None, val=None, **options):
        model = models.build("walnet", 2, "mean", seed=0)
        defaults = {
            "checkpoint": tmp_path_factory.mktemp("run") / "checkpoint",
            "quality": average_precision_score,
            "advance": lambda n: None,
        }
        clips, val = clips or tones(4, seed=0), val or tones(4, seed=100)
        return model, fit(model, clips, val, config, **defaults | options)

    return run


@pytest.fixture(scope="module")
def uninterrupted(train):
    return train(quality=scripted_metric(0.1, 0.2))


def scripted_metric(*values):
    """A metric that ignores the scores, and so decides which epoch is best."""
    remaining = iter(values)
    return lambda targets, scores: next(remaining)


def same_weights(a, b):
    return all(torch.equal(value, b.state_dict()[name]) for name, value in a.state_dict().items())


def test_it_learns_tones_from_a_few_steps(train, tones):
    config = replace(CONFIG, epochs=3, batch_size=4)
    model, _ = train(config, clips=tones(16, seed=0))
    unseen = tones(12, seed=200)
    scores = clip_logits(model, unseen.clips, "cpu").sigmoid().numpy()
    assert average_precision_score(unseen.targets, scores) > 0.95


def test_resuming_gives_the_uninterrupted_model_bit_for_bit(train, uninterrupted, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    frames = 128 + 100 + 170 + 128

    def interrupt_the_second_epoch(n):
        if checkpoint.exists():
            raise Interrupted

    with pytest.raises(Interrupted):
        train(
            checkpoint=checkpoint, quality=scripted_metric(0.1), advance=interrupt_the_second_epoch
        )
    done = []
    model, result = train(checkpoint=checkpoint, quality=scripted_metric(0.2), advance=done.append)

    assert same_weights(model, uninterrupted[0])
    assert [replace(e, seconds=0) for e in result.epochs] == [
        replace(e, seconds=0) for e in uninterrupted[1].epochs
    ]
    assert (done[0], sum(done)) == (frames, 2 * frames)
    assert list(tmp_path.iterdir()) == [checkpoint]


def test_another_seed_gives_another_model(train, uninterrupted):
    before = torch.get_rng_state()
    model, _ = train(replace(CONFIG, seed=1), quality=scripted_metric(0.1, 0.2))
    assert not same_weights(model, uninterrupted[0])
    assert torch.equal(torch.get_rng_state(), before)


def test_the_best_epoch_is_kept_and_survives_a_restart(train, tones, tmp_path):
    seen = []

    def first_is_best(targets, scores):
        seen.append(scores)
        return 1 / len(seen)

    for _ in range(2):
        model, result = train(checkpoint=tmp_path / "checkpoint", quality=first_is_best)
        scores = clip_logits(model, tones(4, seed=100).clips, "cpu").sigmoid().numpy()
        assert (result.best_epoch, len(seen)) == (1, 2)
        np.testing.assert_allclose(scores, seen[0], atol=1e-6)
    assert np.abs(seen[0] - seen[1]).max() > 1e-4


@pytest.mark.parametrize("tie", [1.0, float("nan")])
def test_a_tie_goes_to_the_lower_loss(train, tones, tie):
    _, result = train(val=tones(4, seed=0), quality=scripted_metric(tie, tie))
    assert result.best_epoch == min(result.epochs, key=lambda e: e.val_loss).epoch


def test_another_configs_checkpoint_is_not_resumed(train, uninterrupted, tmp_path):
    train(replace(CONFIG, epochs=1), checkpoint=tmp_path / "checkpoint")
    model, _ = train(checkpoint=tmp_path / "checkpoint", quality=scripted_metric(0.1, 0.2))
    assert same_weights(model, uninterrupted[0])


def test_a_checkpoint_that_is_truncated_is_ignored(tmp_path):
    save_checkpoint(path := tmp_path / "checkpoint", "key", {"epoch": 1})
    assert load_checkpoint(path, "key") == {"epoch": 1}
    path.write_bytes(path.read_bytes()[:-30])
    assert load_checkpoint(path, "key") is None


def test_a_loss_that_is_not_finite_stops_training(train, tones, tmp_path):
    clips = tones(4, seed=0)
    clips.clips.logmels[2][7, 7] = np.nan
    with pytest.raises(DivergedError, match="epoch 1: the loss is nan"):
        train(clips=clips, checkpoint=tmp_path / "checkpoint")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_split_is_refused(train, tones):
    with pytest.raises(ValueError, match="no validation clips"):
        train(val=tones(0, seed=0))
