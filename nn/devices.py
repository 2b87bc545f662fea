"""Choosing a device, copying to it, and the precision to compute in."""

import ctypes
import platform
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # From glibc's malloc.h.
_KEPT_BYTES, _LARGE_BYTES, _USUAL_MMAP_MAX = 1500 << 20, 16 << 20, 65_536


class DeviceUnavailableError(Exception):
    """The device that was asked for is not on this machine."""


def choose(device: str) -> torch.device:
    """Resolve "auto", "cpu", "cuda" or "mps". "auto" takes a GPU when there is one."""
    present = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    usable = [name for name, found in present.items() if found]
    if device == "auto":
        return torch.device(usable[0])
    if device not in usable:
        raise DeviceUnavailableError(
            f'PyTorch finds no "{device}" device here. Use "auto" or one of: {", ".join(usable)}.'
        )
    return torch.device(device)


def upload(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """Copy to the device. Pinned memory makes the copy to CUDA asynchronous."""
    if device.type == "cuda":
        return torch.from_numpy(array).pin_memory().to(device, non_blocking=True)
    return torch.from_numpy(array).to(device)


@cache
def keep_freed_memory() -> None:
    """Have malloc reuse large blocks, for the rest of the process.

    glibc unmaps each large block when it is freed, so every activation of every step would page
    fault again. On the CPU that costs nearly as much as the arithmetic. But a heap that kept every
    block would fragment to twice what is in use. So the heap is grown once, by pages that cost
    nothing until they are touched, and a large block that does not fit in it uses mmap as before.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.free(ctypes.c_void_p(libc.malloc(_KEPT_BYTES)))
        libc.mallopt(_M_MMAP_MAX, _USUAL_MMAP_MAX)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return False


def training_precision(device: torch.device) -> AbstractContextManager[object]:
    """bfloat16 where the hardware has it, float32 elsewhere."""
    if has_bfloat16(device):
        return torch.autocast(device.type, dtype=torch.bfloat16)
    return nullcontext()


def inference_precision(device: torch.device) -> AbstractContextManager[object]:
    """True float32. cuDNN defaults to TF32, whose rounding would vary with a clip's batch."""
    if device.type == "cuda":
        return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    return nullcontext()
