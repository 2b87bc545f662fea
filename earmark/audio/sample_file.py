"""Mono audio in a Parquet file, as whole steps of 16-bit audio, which may go beyond full scale.

The steps are delta-encoded. That takes a third more room than FLAC, and a quarter of the time.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from earmark.audio.decode import FULL_SCALE, Samples

_SCHEMA = pa.schema([pa.field("sample", pa.int32(), nullable=False)])
_ENCODING = {
    "column_encoding": "DELTA_BINARY_PACKED",
    "compression": "none",
    "use_dictionary": False,
    "write_statistics": False,
}
_GROUP_SAMPLES = 1 << 18  # In each row group but the last, so that a read can seek.
_MAX_STEPS = 2**31 - 128  # The largest float32 that is an int32.


def to_steps(block: Samples) -> Samples:
    steps = block * FULL_SCALE
    return np.rint(steps, out=steps).clip(-_MAX_STEPS, _MAX_STEPS, out=steps)


def write(path: Path, blocks: Iterable[Samples]) -> None:
    held, peak = np.zeros(0, np.int32), 0.0
    with pq.ParquetWriter(path, _SCHEMA, **_ENCODING) as writer:
        for block in blocks:
            steps = to_steps(block)
            peak = max(peak, steps.max(initial=0), -steps.min(initial=0))
            held = np.concatenate([held, steps], dtype=np.int32, casting="unsafe")
            if ready := len(held) - len(held) % _GROUP_SAMPLES:
                writer.write_table(pa.table([held[:ready]], _SCHEMA), _GROUP_SAMPLES)
                held = held[ready:]
        writer.write_table(pa.table([held], _SCHEMA))
        writer.add_key_value_metadata({"peak": str(int(peak))})


class SampleFile(pq.ParquetFile):  # type: ignore[misc]
    """An open file. Raises `FileNotFoundError`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.frames: int = self.metadata.num_rows
        self.is_beyond_full_scale = int(self.metadata.metadata[b"peak"]) > FULL_SCALE
        self._last: tuple[int, NDArray[np.int32]] | None = None

    def steps(self, start: int, stop: int) -> NDArray[np.int32]:
        """Both ends must lie within the file."""
        firsts = range(start - start % _GROUP_SAMPLES, stop, _GROUP_SAMPLES)
        steps = np.concatenate([self._group(at)[max(0, start - at) : stop - at] for at in firsts])
        return steps if self.is_beyond_full_scale else steps.clip(max=FULL_SCALE - 1, out=steps)

    def _group(self, first: int) -> NDArray[np.int32]:
        if not self._last or self._last[0] != first:
            table = self.read_row_group(first // _GROUP_SAMPLES, use_threads=False)
            self._last = first, table[0].to_numpy()
        return self._last[1]
