"""Opus in WebM and AAC in M4A are decoded without starting ffmpeg."""

import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

from earmark.audio import decode, ffmpeg_process, headers, verify

pytestmark = pytest.mark.slow

SECONDS = 14  # Three blocks, so that a fault can follow the first.
CODECS = {"webm": "-c:a libopus", "m4a": "-c:a aac -aac_coder fast -movflags faststart"}


@pytest.fixture(scope="module", params=CODECS)
def whole(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("downloads") / f"it's a:b,c.{request.param}"
    sound = f"-f lavfi -i anoisesrc=d={SECONDS}:a=0.3:r=44100:seed=1 -ac 2 {CODECS[request.param]}"
    subprocess.run(["ffmpeg", "-v", "error", *sound.split(), path], check=True)
    return path


@contextmanager
def only_ffmpeg():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(headers, "inspect", lambda _: headers.Header())
        yield


def assert_as_with_ffmpeg(path, damage):
    found, samples = verify.verify(path), decode.load(path)
    with only_ffmpeg():
        expected, its_samples = verify.verify(path), decode.load(path)
    assert found.damage == expected.damage == damage
    assert found.duration_s == pytest.approx(expected.duration_s, abs=1024 / 44_100)
    length = min(len(samples), len(its_samples))
    np.testing.assert_allclose(samples[:length], its_samples[:length], atol=1e-5)


def test_a_whole_file_needs_no_ffmpeg_and_gives_its_samples(whole, monkeypatch):
    assert_as_with_ffmpeg(whole, None)
    monkeypatch.delattr(ffmpeg_process, "running")
    assert verify.verify(whole).duration_s == pytest.approx(SECONDS, abs=0.001)


@pytest.mark.parametrize("share", [0.2, 0.99])
def test_ffmpeg_takes_over_where_a_file_is_cut_off(whole, tmp_path, share):
    content = whole.read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
    assert_as_with_ffmpeg(tmp_path / "cut", "is cut off")


def test_ffmpeg_takes_over_where_a_file_is_damaged(whole, tmp_path):
    content = bytearray(whole.read_bytes())
    content[len(content) * 2 // 3 : len(content) * 2 // 3 + 2000] = bytes(2000)
    (tmp_path / "torn").write_bytes(content)
    assert_as_with_ffmpeg(tmp_path / "torn", "is damaged in places")


def test_a_gap_in_the_timestamps_is_filled(whole, tmp_path):
    late = r"-c copy -bsf:a setts=ts=TS+gt(N\,400)*2/TB"
    path = tmp_path / f"gap{whole.suffix}"
    subprocess.run(["ffmpeg", "-v", "error", "-i", whole, *late.split(), path], check=True)
    assert verify.verify(path).duration_s == pytest.approx(SECONDS + 2, abs=0.05)
