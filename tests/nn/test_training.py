from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from earmark.nn import checkpoints, models
from earmark.nn.clips import Labelled
from earmark.nn.method import Diverged, Recipe
from earmark.nn.scoring import clip_logits
from earmark.nn.training import fit

RECIPE = Recipe(epochs=2, batch_size=2, learning_rate=1e-3, seed=0, device="cpu")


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
        return Labelled(in_memory(logmels), targets)

    return make


@pytest.fixture(scope="module")
def train(tones, tmp_path_factory):
    def run(recipe=RECIPE, clips=None, val=None, **options):
        model = models.build("walnet", 2, "mean", seed=0)
        defaults = {
            "checkpoint": tmp_path_factory.mktemp("run") / "checkpoint",
            "quality": average_precision_score,
            "advance": lambda n: None,
        }
        clips, val = clips or tones(4, seed=0), val or tones(4, seed=100)
        return model, fit(model, clips, val, recipe, **defaults | options)

    return run


@pytest.fixture(scope="module")
def undisturbed(train):
    return train(quality=in_turn(0.1, 0.2))


def in_turn(*values):
    """A quality that ignores the scores, and so decides which epoch is best."""
    remaining = iter(values)
    return lambda targets, scores: next(remaining)


def same_weights(a, b):
    return all(torch.equal(value, b.state_dict()[name]) for name, value in a.state_dict().items())


def test_it_learns_tones_from_a_few_steps(train, tones):
    recipe = replace(RECIPE, epochs=3, batch_size=4)
    model, _ = train(recipe, clips=tones(16, seed=0))
    unseen = tones(12, seed=200)
    scores = clip_logits(model, unseen.clips, "cpu").sigmoid().numpy()
    assert average_precision_score(unseen.targets, scores) > 0.95


def test_resuming_gives_the_undisturbed_model_bit_for_bit(train, undisturbed, tmp_path):
    checkpoint = tmp_path / "checkpoint"
    frames = 128 + 100 + 170 + 128

    def interrupt_the_second_epoch(n):
        if checkpoint.exists():
            raise Interrupted

    with pytest.raises(Interrupted):
        train(checkpoint=checkpoint, quality=in_turn(0.1), advance=interrupt_the_second_epoch)
    done = []
    model, result = train(checkpoint=checkpoint, quality=in_turn(0.2), advance=done.append)

    assert same_weights(model, undisturbed[0])
    assert [replace(e, seconds=0) for e in result.epochs] == [
        replace(e, seconds=0) for e in undisturbed[1].epochs
    ]
    assert (done[0], sum(done)) == (frames, 2 * frames)
    assert list(tmp_path.iterdir()) == [checkpoint]


def test_another_seed_gives_another_model(train, undisturbed):
    before = torch.get_rng_state()
    model, _ = train(replace(RECIPE, seed=1), quality=in_turn(0.1, 0.2))
    assert not same_weights(model, undisturbed[0])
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
    _, result = train(val=tones(4, seed=0), quality=in_turn(tie, tie))
    assert result.best_epoch == min(result.epochs, key=lambda e: e.val_loss).epoch


def test_another_recipes_checkpoint_is_not_resumed(train, undisturbed, tmp_path):
    train(replace(RECIPE, epochs=1), checkpoint=tmp_path / "checkpoint")
    model, _ = train(checkpoint=tmp_path / "checkpoint", quality=in_turn(0.1, 0.2))
    assert same_weights(model, undisturbed[0])


def test_a_checkpoint_that_was_cut_short_counts_as_none(tmp_path):
    checkpoints.write(path := tmp_path / "checkpoint", "key", {"epoch": 1})
    assert checkpoints.read(path, "key") == {"epoch": 1}
    path.write_bytes(path.read_bytes()[:-30])
    assert checkpoints.read(path, "key") is None


def test_a_loss_that_is_not_finite_stops_training(train, tones, tmp_path):
    clips = tones(4, seed=0)
    clips.clips.logmels[2][7, 7] = np.nan
    with pytest.raises(Diverged, match="epoch 1: the loss is nan"):
        train(clips=clips, checkpoint=tmp_path / "checkpoint")
    assert list(tmp_path.iterdir()) == []


def test_an_empty_split_is_refused(train, tones):
    with pytest.raises(ValueError, match="no validation clips"):
        train(val=tones(0, seed=0))
