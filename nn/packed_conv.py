"""A fused convolution, BatchNorm, ReLU and pooling over a packed batch of variable-length clips.

The clips are concatenated along time into one (rows, bands, channels) tensor. A gap of zeros
separates each from the next, which equals the zero padding that it would get alone. The gaps stay
in place from layer to layer, so nothing is copied, and BatchNorm's statistics exclude them.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class PackedBatch:
    """At every layer, the rows divide into `n_blocks` equal blocks, each all audio or all gap."""

    n_blocks: int
    gaps: Tensor
    """The indices of the blocks that are gaps."""
    batch_size: int = 1
    """Clips of one length need no gaps. They are convolved as an ordinary batch of this size."""

    def clear_gaps(self, x: Tensor) -> Tensor:
        x.view(self.n_blocks, -1).index_fill_(0, self.gaps, 0)
        return x

    def count(self, x: Tensor) -> int:
        """The number of elements in one channel, without the gaps."""
        return len(x) // self.n_blocks * (self.n_blocks - len(self.gaps)) * x.shape[1]


class Conv(nn.Module):
    """A 3×3 convolution, batch norm and ReLU, and then 2×2 max pooling if it `pools`.

    The pooling is done straight after the convolution, which leaves the others a quarter of the
    work. That gives the same result as long as batch norm scales by no negative number, so any
    such sign is moved into the filter.
    """

    def __init__(self, inputs: int, filters: int, pools: bool = False) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, filters, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(filters)
        self.pools = pools

    def forward(self, x: Tensor, batch: PackedBatch) -> Tensor:
        return self._forward_train(x, batch) if self.training else self._forward_eval(x, batch)

    def _forward_eval(self, x: Tensor, batch: PackedBatch) -> Tensor:
        """Under fixed statistics, batch norm is only a scale of the filters and a bias."""
        norm = self.norm
        scale = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
        shift = norm.bias - scale * norm.get_buffer("running_mean")
        y = self._convolve(x, batch, scale, shift)
        return batch.clear_gaps(max_pool(y) if self.pools else y).relu_()

    def _forward_train(self, x: Tensor, batch: PackedBatch) -> Tensor:
        norm = self.norm
        signs = torch.where(norm.weight < 0, -1.0, 1.0)
        y = self._convolve(x, batch, signs, None)
        with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
            # Through `data`, or autograd would record the write, and copy the whole gradient.
            count, audio = batch.count(y), batch.clear_gaps(y.data)
            products, sums = _sums(audio, audio)
            mean = sums / count
            variance = (products / count - mean.square()).clamp_(min=0)
            momentum = 1 / norm.get_buffer("num_batches_tracked").add_(1)  # A cumulative average.
            norm.get_buffer("running_mean").lerp_(mean * signs, momentum)
            norm.get_buffer("running_var").lerp_(variance * (count / (count - 1)), momentum)
            invstd = (variance + norm.eps).rsqrt()
        activations: Tensor = _PoolNormReLU.apply(  # type: ignore[no-untyped-call]
            y, norm.weight * signs, norm.bias, mean, invstd, batch, self.pools
        )
        return activations

    def _convolve(
        self, x: Tensor, batch: PackedBatch, scale: Tensor, bias: Tensor | None
    ) -> Tensor:
        filters = self.conv.weight * scale[:, None, None, None]
        images = torch.unflatten(x, 0, (batch.batch_size, -1)).permute(0, 3, 1, 2)
        y = F.conv2d(images, filters, bias, padding=1)
        return y.permute(0, 2, 3, 1).contiguous().flatten(0, 1)


class _PoolNormReLU(torch.autograd.Function):
    """Fused max pooling, BatchNorm and ReLU, given the batch's mean and inverse std.

    Autograd would keep twice the activations for these steps, and go over them twice as often.
    """

    @staticmethod
    def forward(
        ctx: Any,
        y: Tensor,
        gain: Tensor,
        bias: Tensor,
        mean: Tensor,
        invstd: Tensor,
        batch: PackedBatch,
        pools: bool,
    ) -> Tensor:
        pooled, argmax = y, None
        if pools:
            pooled, argmax = map(_as_rows, F.max_pool2d(_as_image(y), 2, return_indices=True))
        scale = gain * invstd
        out = batch.clear_gaps(_affine(pooled, scale, bias - scale * mean)).relu_()
        ctx.save_for_backward(y, pooled, argmax, out, scale, mean, invstd)
        ctx.batch = batch
        return out

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        y, pooled, argmax, out, scale, mean, invstd = ctx.saved_tensors
        grad_output = torch.ops.aten.threshold_backward(grad_output.contiguous(), out, 0)
        products, grad_bias = _sums(grad_output, pooled)
        grad_gain = (products - mean * grad_bias) * invstd

        # Every element affects the statistics. Only the pooled maxima reach the output directly.
        scale = scale.to(y.dtype)
        factor = scale.float() / -ctx.batch.count(y)
        through_variance = factor * grad_gain * invstd
        grad_input = _affine(y, through_variance, factor * grad_bias - through_variance * mean)
        by_band = scale.repeat(grad_output.shape[1], 1)
        if argmax is None:
            grad_input.addcmul_(grad_output, by_band)
        else:
            direct = _as_image(grad_output.mul_(by_band))
            grad_input += _as_rows(F.max_unpool2d(direct, _as_image(argmax), (2, 2)))
        return ctx.batch.clear_gaps(grad_input), grad_gain, grad_bias, None, None, None, None


def max_pool(x: Tensor) -> Tensor:
    return _as_rows(F.max_pool2d(_as_image(x), 2))


# Batch norm's two kernels are the ones that work in float32 on bfloat16 data, in a single pass.
# They are given each band as channels of its own, since 16 channels would not fill a register.


def _affine(x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """x × scale + shift, by channel."""
    scale, shift = scale.repeat(x.shape[1]), shift.repeat(x.shape[1])
    zeros, ones = torch.zeros_like(scale), torch.ones_like(scale)
    y, *_ = torch.native_batch_norm(x.flatten(1), scale, shift, zeros, ones, False, 0, 0)
    return y.view_as(x)


def _sums(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Σab and Σa, by channel."""
    ones = torch.ones(a[0].numel(), device=a.device)
    _, products, sums = torch.ops.aten.native_batch_norm_backward(
        a.flatten(1), b.flatten(1), ones, None, None, 0 * ones, ones, True, 0, [False, True, True]
    )
    return products.view(a.shape[1:]).sum(0), sums.view(a.shape[1:]).sum(0)


def _as_image(x: Tensor) -> Tensor:
    """View (rows, bands, channels) as a channels-last (1, channels, rows, bands)."""
    return x.unsqueeze(0).permute(0, 3, 1, 2)


def _as_rows(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(0)
