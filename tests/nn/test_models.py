import numpy as np
import pytest
import torch
from torch.nn import functional as F

from earmark.nn import chunking, devices, models


def same_weights(a, b):
    return all(torch.equal(value, b.state_dict()[name]) for name, value in a.state_dict().items())


@pytest.mark.parametrize(
    ("frames", "segments"),
    [(0, 1), (5, 1), (128, 1), (160, 1), (161, 2), (192, 2), (431, 6), (864, 12), (865, 13)],
)
def test_segments_follow_from_the_frames(model, noise, frames, segments):
    (logits,) = model([torch.tensor(noise(frames))])
    assert logits.shape == (segments, 3)
    assert model.count_segments(frames) == segments


def test_walnet_has_five_million_parameters_at_527_classes():
    model = models.build("walnet", 527, "mean", seed=0)
    assert round(sum(p.numel() for p in model.parameters()) / 1e6, 1) == 5.0


def test_walnet_computes_the_papers_layers(model, noise):
    def convolve(layer, x):
        return layer.norm(layer.conv(x)).relu()

    logmel = torch.tensor(noise(352)).float()
    x = (logmel[None, None] + 35) / 25
    for layer in model.l1_to_l5:
        x = F.max_pool2d(convolve(layer.second, convolve(layer.first, x)), 2)
    x = F.max_pool2d(convolve(model.l6, x), 2)
    l7 = model.l7.weight.view(1024, 2, 512, 2).permute(0, 2, 3, 1)
    x = F.conv2d(x, l7, model.l7.bias).relu()
    x = F.conv2d(x, model.output.weight[..., None, None], model.output.bias)

    torch.testing.assert_close(model([logmel])[0], x[0, :, :, 0].T)


@pytest.mark.parametrize("lengths", [(128, 416, 160), (160, 160)])
def test_batch_statistics_count_only_audio(model, noise, monkeypatch, lengths):
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    clips = [torch.tensor(noise(frames, seed)).float() for seed, frames in enumerate(lengths)]
    first = model.l1_to_l5[0].first
    alone = torch.cat([first.conv((clip[None, None] + 35) / 25) for clip in clips], dim=2)

    chunking.update_bn(model, [[clip.half().numpy() for clip in clips]])

    torch.testing.assert_close(first.norm.running_mean, alone.mean((0, 2, 3)))
    torch.testing.assert_close(first.norm.running_var, alone.var((0, 2, 3)))


@pytest.mark.parametrize(("pooling", "expected"), [("mean", [0.3, 0.5]), ("max", [0.5, 0.9])])
def test_probabilities_are_what_is_pooled(pooling, expected):
    model = models.build("walnet", 2, pooling, seed=0)
    logits = torch.tensor([[0.1, 0.9], [0.5, 0.1]]).logit()
    np.testing.assert_allclose(model.pool(logits).sigmoid(), expected, rtol=1e-6)


def test_a_confident_mistake_keeps_its_gradient(model):
    logits = torch.full((4, 1), -200.0, requires_grad=True)
    loss = F.binary_cross_entropy_with_logits(model.pool(logits), torch.ones(1))
    loss.backward()
    assert loss.item() == pytest.approx(200)
    np.testing.assert_allclose(logits.grad, -0.25, rtol=1e-4)


def test_the_seed_alone_decides_the_first_weights():
    before = torch.get_rng_state()
    first, again, other = (models.build("walnet", 3, "mean", seed) for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_saved_model_loads_with_its_statistics(model, tmp_path):
    models.save(model, tmp_path / "weights.safetensors")
    assert same_weights(model, models.load("walnet", 3, "mean", tmp_path / "weights.safetensors"))


def test_an_unknown_pooling_lists_the_choices():
    with pytest.raises(ValueError, match="mean, max"):
        models.build("walnet", 3, "sum", seed=0)
