"""Each input here would take far more than the caps, were it not refused."""

import struct

import capped
import pytest
import soundfile
from kit import write_tone

from earmark.audio.verify import TooLongError, verify

pytestmark = pytest.mark.slow


def test_a_list_of_too_many_bytes_or_lines_is_refused(tmp_path):
    with (tmp_path / "bytes.csv").open("w") as file:
        file.write("source,labels\n")
        file.truncate(5 * 10**9)
    (tmp_path / "lines.csv").write_text("source,labels\n" + "a\n" * 20_000_000)
    for name in ("bytes.csv", "lines.csv"):
        command = ("import", "csv", tmp_path / name, "--name", "x", "-w", tmp_path / "w")
        [said] = capped.run(capped.EARMARK, *command, status=2).stderr.splitlines()
        assert "a manifest may have 1 GB and 20,000,000 lines" in said
    assert not (tmp_path / "w").exists()
    (tmp_path / "lines.csv").unlink()


def test_a_recording_of_a_month_is_refused_without_being_read(tmp_path):
    with (tmp_path / "month.au").open("wb") as file:  # 16-bit mono, of a length that is not stated.
        file.write(struct.pack(">4s5I", b".snd", 24, 0xFFFFFFFF, 3, 48_000, 1))
        file.truncate(30 * 24 * 3600 * 48_000 * 2)
    script = """
import sys
from pathlib import Path
from earmark.audio.verify import TooLongError, verify
try:
    verify(Path(sys.argv[1], "month.au"))
except TooLongError as reason:
    print(reason)
"""
    assert capped.run(script, tmp_path).stdout.startswith("lasts over 25 hours. Cut it")
    (tmp_path / "month.au").unlink()


def test_a_recording_within_the_limit_is_read_to_its_end(tmp_path):
    path = write_tone(tmp_path / "a.wav", hz=20, seconds=700, rate=100)
    assert verify(path, longest_s=700).duration_s == soundfile.info(path).duration
    with pytest.raises(TooLongError):
        verify(path, longest_s=699.5)
