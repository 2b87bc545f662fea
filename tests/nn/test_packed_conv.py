"""WAL-Net's own forward and backward, held to torch's layers and autograd."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from earmark.nn import chunking, models, trainers
from earmark.nn.clips import LabelledClips
from earmark.nn.packed_conv import Conv, PackedBatch
from earmark.nn.trainers import TrainConfig


@pytest.mark.parametrize("pools", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_a_layer_and_its_gradients_are_torchs_whatever_the_signs(pools, training):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        layer = Conv(3, 5, pools).train(training)
        layer.norm.weight.data = torch.tensor([1.5, -0.7, 0.2, -2.0, 1.0])
        layer.norm.bias.data.normal_()
        layer.norm.running_mean.normal_()
        clips = [torch.randn(rows, 8, 3, requires_grad=True) for rows in (4, 10)]
    plain, gap = deepcopy(layer), torch.zeros(2, 8, 3)
    plain.norm.momentum = None

    convolved = torch.cat([plain.conv(clip.permute(2, 0, 1)) for clip in clips], dim=1)
    expected = F.max_pool2d(plain.norm(convolved[None]).relu(), 1 + pools)[0].permute(1, 2, 0)
    packed = layer(
        torch.cat([clips[0], gap, clips[1], gap]),
        PackedBatch(9, torch.tensor([2, 8])),
    )
    blocks = packed.unflatten(0, (9, -1))
    found = blocks[[0, 1, 3, 4, 5, 6, 7]].flatten(0, 1)

    def gradients(output, of):
        return torch.autograd.grad(output.sin().sum(), [*clips, *of.parameters()])

    assert not blocks[[2, 8]].any()
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(layer.state_dict(), plain.state_dict())
    torch.testing.assert_close(
        gradients(found, layer), gradients(expected, plain), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("pooling", models.POOLINGS)
def test_clips_pooled_at_once_get_what_each_would_alone(pooling, noise, in_memory):
    model = models.build("walnet", 4, pooling)
    train = LabelledClips(in_memory([noise(128)]), np.ones((1, 4), bool))
    trainer = trainers.MILTrainer(model, train, TrainConfig(1, 4, 1e-3, 0))
    random = torch.Generator().manual_seed(0)
    clips = [torch.randn(count, 4, generator=random, requires_grad=True) for count in (3, 1, 7)]
    scores = [each.sigmoid() for each in clips]
    alone = torch.stack([each.mean(0) if pooling == "mean" else each.amax(0) for each in scores])
    together = trainer._pool_batch(clips).sigmoid()

    torch.testing.assert_close(together, alone)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), clips) for x in (together, alone)))


def test_a_pass_takes_no_more_operations_for_more_clips_and_reads_nothing_back(model, noise):
    class OperationLog(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            seen.append(operation)
            return operation(*arguments, **(options or {}))

    counts = []
    for clips in (2, 4):
        seen = []
        with OperationLog():
            logits = chunking.forward_train(model.train(), [noise(128)] * clips)
            torch.autograd.grad(torch.cat(logits).sum(), list(model.parameters()))
        assert torch.ops.aten._local_scalar_dense.default not in seen
        counts.append(sum(not operation.is_view for operation in seen))
    assert counts[0] == counts[1]
