"""How a stage's work is spread over the machine."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from earmark.errors import EarmarkError
from earmark.workspace.jobs import Job

if TYPE_CHECKING:
    from prefect.futures import PrefectFuture

T = TypeVar("T")

SHARD_SIZE = 200


def shards(work: Sequence[T], workers: int = 1) -> list[Sequence[T]]:
    """Even shards of a few hundred keys at most, and enough of them to keep every worker busy."""
    size = math.ceil(len(work) / max(workers, math.ceil(len(work) / SHARD_SIZE))) or 1
    return [work[start : start + size] for start in range(0, len(work), size)]


def workers(job: Job) -> int:
    return job.fresh.machine.workers or os.cpu_count() or 1


def device(job: Job) -> str:
    """The device for models, checked here so that a wrong setting reads as one."""
    from earmark.nn import devices

    try:
        return devices.choose(job.fresh.machine.device).type
    except devices.DeviceUnavailable as error:
        raise EarmarkError(f"machine.device: {error}") from None


def results(futures: Iterable["PrefectFuture[T]"]) -> list[T]:
    """Wait for every shard, and only then raise a failure: no task may outlive its stage."""
    submitted = list(futures)
    for future in submitted:
        future.wait()
    return [future.result() for future in submitted]
