"""Clips laid end to end along time, as one (rows, bands, channels) strip, and layers over it.

A gap of zeros parts each clip from the next: just the padding that it would get alone. The gaps
stay in place from layer to layer, so nothing is copied, and batch norm leaves them out.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Layout:
    """A strip is so many equal stretches at every layer. Each is all audio, or all gap."""

    stretches: int
    gaps: Tensor
    lanes: int = 1
    """Clips of one length need no gaps. They are convolved as a batch of so many."""

    def clear_gaps(self, x: Tensor) -> Tensor:
        x.view(self.stretches, -1).index_fill_(0, self.gaps, 0)
        return x

    def count(self, x: Tensor) -> int:
        """The places in one channel that hold audio."""
        return len(x) // self.stretches * (self.stretches - len(self.gaps)) * x.shape[1]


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

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        return self._learning(x, layout) if self.training else self._settled(x, layout)

    def _settled(self, x: Tensor, layout: Layout) -> Tensor:
        """Under fixed statistics, batch norm is only a scale of the filters and a bias."""
        norm = self.norm
        scale = norm.weight * (norm.get_buffer("running_var") + norm.eps).rsqrt()
        shift = norm.bias - scale * norm.get_buffer("running_mean")
        y = self._convolved(x, layout, scale, shift)
        return layout.clear_gaps(max_pool(y) if self.pools else y).relu_()

    def _learning(self, x: Tensor, layout: Layout) -> Tensor:
        norm = self.norm
        signs = torch.where(norm.weight < 0, -1.0, 1.0)
        y = self._convolved(x, layout, signs, None)
        with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
            count, audio = layout.count(y), layout.clear_gaps(y.detach())
            products, sums = _sums(audio, audio)
            mean = sums / count
            variance = (products / count - mean.square()).clamp_(min=0)
            share = 1 / norm.get_buffer("num_batches_tracked").add_(1)  # A plain average.
            norm.get_buffer("running_mean").lerp_(mean * signs, share)
            norm.get_buffer("running_var").lerp_(variance * (count / (count - 1)), share)
            precision = (variance + norm.eps).rsqrt()
        activations: Tensor = _Activate.apply(  # type: ignore[no-untyped-call]
            y, norm.weight * signs, norm.bias, mean, precision, layout, self.pools
        )
        return activations

    def _convolved(self, x: Tensor, layout: Layout, scale: Tensor, bias: Tensor | None) -> Tensor:
        filters = self.conv.weight * scale[:, None, None, None]
        images = torch.unflatten(x, 0, (layout.lanes, -1)).permute(0, 3, 1, 2)
        y = F.conv2d(images, filters, bias, padding=1)
        return y.permute(0, 2, 3, 1).contiguous().flatten(0, 1)


class _Activate(torch.autograd.Function):
    """All that follows a convolution, given the batch's mean and 1 / deviation.

    Autograd would keep twice the activations for these steps, and go over them twice as often.
    """

    @staticmethod
    def forward(
        ctx: Any,
        y: Tensor,
        gain: Tensor,
        bias: Tensor,
        mean: Tensor,
        precision: Tensor,
        layout: Layout,
        pools: bool,
    ) -> Tensor:
        kept, places = y, None
        if pools:
            kept, places = map(_as_rows, F.max_pool2d(_as_image(y), 2, return_indices=True))
        scale = gain * precision
        out = layout.clear_gaps(_affine(kept, scale, bias - scale * mean)).relu_()
        ctx.save_for_backward(y, kept, places, out, scale, mean, precision)
        ctx.layout = layout
        return out

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        y, kept, places, out, scale, mean, precision = ctx.saved_tensors
        slope = torch.ops.aten.threshold_backward(slope.contiguous(), out, 0)
        products, to_bias = _sums(slope, kept)
        to_gain = (products - mean * to_bias) * precision

        # Every place moves the statistics. Only those that were kept reach the output directly.
        scale = scale.to(y.dtype)
        share = scale.float() / -ctx.layout.count(y)
        through_variance = share * to_gain * precision
        to_y = _affine(y, through_variance, share * to_bias - through_variance * mean)
        by_band = scale.repeat(slope.shape[1], 1)
        if places is None:
            to_y.addcmul_(slope, by_band)
        else:
            direct = _as_image(slope.mul_(by_band))
            to_y += _as_rows(F.max_unpool2d(direct, _as_image(places), (2, 2)))
        return ctx.layout.clear_gaps(to_y), to_gain, to_bias, None, None, None, None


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
