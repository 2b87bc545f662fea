"""Where the arithmetic runs, and at what precision."""

import ctypes
import platform
from contextlib import AbstractContextManager, nullcontext

import torch

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.


class DeviceUnavailable(Exception):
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
        raise DeviceUnavailable(
            f'PyTorch finds no "{device}" device here. Use "auto" or one of: {", ".join(usable)}.'
        )
    return torch.device(device)


def keep_freed_memory() -> None:
    """Have malloc reuse large blocks, for the rest of the process.

    glibc hands each one back to the kernel, so every activation of every step would be paged in
    afresh. On the CPU that costs nearly as much as the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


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


def scoring_precision(device: torch.device) -> AbstractContextManager[object]:
    """True float32. cuDNN defaults to TF32, whose rounding would vary with a clip's batch."""
    if device.type == "cuda":
        return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    return nullcontext()
