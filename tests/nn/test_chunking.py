import pytest
import torch

from earmark.nn import chunking, devices
from earmark.nn.walnet import WalNet


@pytest.fixture(autouse=True)
def small_float32_chunks(monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    monkeypatch.setattr(WalNet, "train_chunk_segments", 3)


def clip_logits(model, group):
    return torch.stack([*map(model.pool, chunking.forward_train(model, group))])


def gradient(model, logits):
    parts = torch.autograd.grad(logits.square().sum(), list(model.parameters()))
    return torch.cat([part.flatten() for part in parts])


@pytest.mark.slow
@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_chunks_give_the_whole_clips_gradient_under_fixed_statistics(model, noise, pooling):
    model.pooling = pooling
    group = [noise(600), noise(40)]
    whole = torch.stack([model.pool(z) for z in model([torch.tensor(clip) for clip in group])])
    chunked = clip_logits(model, group)

    torch.testing.assert_close(chunked, whole)
    expected = gradient(model, whole)
    assert (gradient(model, chunked) - expected).norm() < 5e-3 * expected.norm()


@pytest.mark.slow
def test_recomputing_a_pass_does_not_change_the_gradient(model, noise, monkeypatch):
    group = [noise(320), noise(40)]
    recomputed = gradient(model, clip_logits(model.train(), group))
    monkeypatch.setattr(chunking, "checkpoint", lambda run, *args, **options: run(*args))
    torch.testing.assert_close(recomputed, gradient(model, clip_logits(model, group)))


def test_a_long_clip_is_never_normalised_alone(model, noise):
    clips_per_pass = []
    model.register_forward_pre_hook(lambda _, args: clips_per_pass.append(len(args[0])))
    with torch.no_grad():
        clip_logits(model.train(), [noise(640), noise(128), noise(40)])
    assert clips_per_pass == [3, 3, 3]


def test_kept_activations_do_not_grow_with_the_clip(model, noise):
    def kept(frames):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), print):
            clip_logits(model.train(), [noise(frames)])
        return sum(sizes)

    assert kept(64 * 16) < 1.01 * kept(64 * 7)
