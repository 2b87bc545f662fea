"""Choosing a device, copying to it, and the precision to compute in."""

import ctypes
import logging
import mmap
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # From glibc's malloc.h.
_MADV_HUGEPAGE = 14  # From Linux's mman.h.
_KEPT_BYTES, _LARGE_BYTES, _USUAL_MMAP_MAX = 1500 << 20, 16 << 20, 65_536

log = logging.getLogger(__name__)


class DeviceUnavailableError(Exception):
    """The device that was asked for is not on this machine, or this PyTorch cannot use it."""


def choose(device: str) -> torch.device:
    """Resolve "auto", "cpu", "cuda" or "mps". "auto" takes a GPU if there is one that works."""
    present = [*gpus(), "cpu"]
    if device == "auto":
        return torch.device(_first_that_works(*present))
    if device not in present:
        raise DeviceUnavailableError(
            f'PyTorch finds no "{device}" device here. Use "auto" or one of: {", ".join(present)}.'
        )
    if fault := fault_of(device):
        raise DeviceUnavailableError(f'{fault} Until then, use "auto" or "cpu".')
    return torch.device(device)


def gpus() -> list[str]:
    """Those that PyTorch finds. It finds even a GPU that it has no kernels for."""
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [name for name in found if found[name]]


@cache
def fault_of(device: str) -> str | None:
    """Why a GPU cannot be used, or None if a convolution and a matrix product run on it."""
    if device == "cpu":
        return None
    try:
        ones = torch.ones(1, 1, 4, 4, device=device)
        (torch.conv2d(ones, ones, padding=1) @ torch.ones(3, 3, device=device)).sum().item()
    except RuntimeError as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return (
            f'PyTorch {torch.__version__} cannot use the "{device}" device: {cause}. '
            "Free its memory if that is the cause, or install a PyTorch that is built for it."
        )
    return None


@cache
def _first_that_works(*present: str) -> str:
    """Cached, so that a process warns once."""
    device = next(each for each in present if not fault_of(each))
    if device != present[0]:
        log.warning('%s Going on with "%s".', fault_of(present[0]), device)
    return device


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
    block would fragment to twice what is in use. So the heap is grown once, by huge pages that
    cost nothing until they are touched, and a large block that does not fit in it uses mmap.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
        libc.mallopt(_M_MMAP_MAX, 0)
        block = libc.malloc(_KEPT_BYTES) or 0
        first_page = ctypes.c_void_p(block - block % mmap.PAGESIZE)
        libc.madvise(first_page, ctypes.c_size_t(_KEPT_BYTES), _MADV_HUGEPAGE)
        libc.free(ctypes.c_void_p(block))
        libc.mallopt(_M_MMAP_MAX, _USUAL_MMAP_MAX)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)


@contextmanager
def single_threaded() -> Iterator[int]:
    """For threads that each call torch on small tensors. Yields how many it would have used."""
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield n_threads
    finally:
        torch.set_num_threads(n_threads)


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
