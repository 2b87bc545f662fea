import subprocess
import sys

import numpy as np
import pytest

from earmark.nn.clips import LabelledClips, stream


def test_a_stream_keeps_its_order_and_reads_only_a_little_ahead(in_memory):
    order = iter([3, 0, 2, 1, 4])
    clips = stream(in_memory(np.zeros((n, 128)) for n in range(5)), order, ahead=2)
    assert len(next(clips)) == 3
    assert next(order) == 1
    assert [len(clip) for clip in clips] == [0, 2, 4]


def test_a_failed_read_reaches_the_caller(in_memory):
    with pytest.raises(IndexError):
        list(stream(in_memory([]), [0], ahead=2))


def test_every_clip_needs_its_targets(in_memory, noise):
    with pytest.raises(ValueError, match="2 clips"):
        LabelledClips(in_memory([noise(5), noise(5)]), np.zeros((3, 4), bool))


def test_describing_clips_does_not_load_torch():
    code = "import sys, earmark.nn.clips; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
