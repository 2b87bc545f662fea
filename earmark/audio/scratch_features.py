"""Features straight from a recording, for work that must leave the cache alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from earmark.audio import features, resample
from earmark.audio.feature_cache import Frames
from earmark.audio.resample import Recording
from earmark.audio.specs import Spec


@contextmanager
def computed(
    recording: Recording, frames: range, spec: Spec, device: str = "cpu"
) -> Iterator[Frames]:
    """The numbers that the cache would hold, mapped from a temporary file so any length will do."""
    want = features.wanted_of(recording, spec.blocks_of(frames), spec)
    with TemporaryDirectory(prefix="earmark-") as folder:
        scratch = Path(folder)
        if resample.needs_resampling(want.excerpt, scratch):
            resample.resample(want.excerpt, scratch)
        with (scratch / "log-mel").open("wb") as file:
            blocks = features.compute(want, spec, scratch, device)
            file.writelines(block.tobytes() for *_, block in blocks)
        whole = np.memmap(file.name, np.float16, "r").reshape(-1, spec.bands)
        yield whole[frames.start % spec.block_frames :][: len(frames)]
