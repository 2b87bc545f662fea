import errno
import os
import shutil
import subprocess

import capped
import numpy as np
import pytest
import soundfile
from kit import write_tone

from earmark.audio import decode, ffmpeg_process
from earmark.audio.decode import UnreadableAudioError, load
from earmark.audio.resample import Excerpt, ExcerptReader, Recording, needs_resampling, resample
from earmark.audio.verify import verify, verify_download


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-loglevel", "error", *map(str, arguments)], check=True)


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * 44_100 / len(samples)


def recording(path):
    sound = verify(path)
    return Recording(sound.sha256, path, sound.duration_s, sound.channel)


def read(excerpt, cache, start, stop):
    audio = ExcerptReader(excerpt, cache)
    with audio.file:
        return audio.read(start, stop)


@pytest.mark.parametrize(
    "subtype",
    ["PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "MS_ADPCM", "IMA_ADPCM", "ULAW", "ALAW"],
)
@pytest.mark.parametrize("rate", [8_000, 48_000])
def test_every_kind_of_wav_keeps_its_pitch_and_length(tmp_path, subtype, rate):
    samples = load(write_tone(tmp_path / "a.wav", 1000, rate=rate, subtype=subtype))
    assert pitch(samples) == pytest.approx(1000, abs=2)
    assert len(samples) == pytest.approx(44_100, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["-a b:c.MP3", "it's.m4a", "音.opus", "pipe:1.webm", "six.wav", "caf\udce9.m4a"]
)
def test_other_codecs_and_awkward_names_are_read(tmp_path, name):
    channels = 6 if name == "six.wav" else 2
    ffmpeg("-i", write_tone(tmp_path / "a.wav", 1000), "-ac", channels, f"file:{tmp_path / name}")
    assert pitch(load(tmp_path / name)) == pytest.approx(1000, abs=2)


def test_lossless_files_ogg_and_video_are_read_whatever_their_suffix_says(tmp_path):
    written = ['"a" b.FLAC', "c.Ogg", "d.aiff", "e.mp3", "f.opus"]
    videos = ["g.MP4", "h.mov", "i.mkv"]
    outputs = [part for name in written for part in ("-map", "1:a", tmp_path / name)]
    outputs += [part for name in videos for part in ("-map", "0:v", "-map", "1:a", tmp_path / name)]
    tone = write_tone(tmp_path / "a.wav", 1000)
    ffmpeg("-f", "lavfi", "-i", "color=d=1:s=16x16:r=2", "-i", tone, *outputs)
    misnamed = [
        (tmp_path / a).rename(tmp_path / b) for a, b in [("e.mp3", "e.wav"), ("f.opus", "f.ogg")]
    ]
    for path in [*(tmp_path / name for name in written[:3] + videos), *misnamed]:
        assert pitch(load(path)) == pytest.approx(1000, abs=2), path


def test_a_file_that_never_yields_a_byte_times_out(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "stalled.m4a")
    monkeypatch.setattr(ffmpeg_process, "TIMEOUT_S", 0.3)
    with pytest.raises(UnreadableAudioError, match="timed out"):
        load(tmp_path / "stalled.m4a")


@pytest.mark.slow
def test_looking_ahead_finds_sound_only_before_the_end(tmp_path):
    paths = [tmp_path / f"b.{suffix}" for suffix in ("flac", "ogg", "mp3", "m4a", "webm")]
    ffmpeg("-i", tone := write_tone(tmp_path / "a.wav", seconds=4, rate=8000), *paths)
    for path in [tone, *paths]:
        assert [decode.lasts_beyond(path, seconds) for seconds in (3, 90_000)] == [True, False], (
            path
        )


def test_stereo_whose_channels_cancel_is_not_silence(tmp_path):
    tone = load(write_tone(tmp_path / "mono.wav"))
    soundfile.write(tmp_path / "a.wav", np.stack([tone, -tone], axis=1), 44_100)
    excerpt = Excerpt.around(recording(tmp_path / "a.wav"), 0, 1)
    resample(excerpt, tmp_path)
    assert np.abs(read(excerpt, tmp_path, 0, 44_100)) == pytest.approx(np.abs(tone), abs=1e-4)


def test_resampled_audio_is_rounded_to_16_bits_and_cut_at_the_right_sample(tmp_path):
    path = write_tone(tmp_path / "a.wav", seconds=30, rate=48_000, subtype="PCM_24")
    resample(excerpt := Excerpt.around(recording(path), 12.3, 26), tmp_path)
    expected = np.rint(load(path) * 32_768) / 32_768
    expected[: 11 * 44_100] = expected[27 * 44_100 :] = 0
    for start, stop in [(0, len(expected)), (550_000, 551_000), (700_000, 1_100_000)]:
        np.testing.assert_array_equal(read(excerpt, tmp_path, start, stop), expected[start:stop])


@pytest.mark.parametrize(("bits", "gain"), [(16, 1), (24, 100)])
def test_a_flac_that_an_earlier_release_cached_is_still_read(tmp_path, bits, gain):
    steps = np.arange(-22_050, 22_050, dtype=np.int32) * gain
    (tmp_path / "audio").mkdir()
    soundfile.write(tmp_path / "audio/sha-2-3.flac", steps << 32 - bits, 44_100, f"PCM_{bits}")
    excerpt = Excerpt(Recording("sha", tmp_path / "gone.webm", 9, None), 2, 3)
    assert not needs_resampling(excerpt, tmp_path)
    np.testing.assert_array_equal(read(excerpt, tmp_path, 88_200, 132_300) * 32_768, steps)


def test_a_wav_whose_name_is_not_utf8_is_read(tmp_path):
    path = write_tone(tmp_path / "a.wav").rename(tmp_path / os.fsdecode(b"caf\xe9.wav"))
    audio = ExcerptReader(Excerpt.around(recording(path), 0, 1), tmp_path)
    with audio.file:
        assert pitch(audio.read(0, 44_100)) == 440


WITH_NO_ROOM = """
import sys
from pathlib import Path
from earmark.audio.resample import Excerpt, Recording, resample

resource.setrlimit(resource.RLIMIT_FSIZE, (20_000,) * 2)
for path in map(Path, sys.argv[1:]):
    try:
        resample(Excerpt(Recording("sha", path, 2, None), 0, 2), path.parent)
    except OSError as error:
        print(error.errno)
"""


def test_a_full_disk_is_not_blamed_on_the_recording(tmp_path):
    tone = write_tone(tmp_path / "a.wav", seconds=2, rate=48_000)
    through_ffmpeg = shutil.copyfile(tone, tmp_path / "a.webm")
    assert capped.run(WITH_NO_ROOM, tone, through_ffmpeg).stdout == f"{errno.EFBIG}\n" * 2


INTERRUPTED = """
import os, signal, sys
from pathlib import Path
from earmark.audio import decode

os.setsid()
signal.signal(signal.SIGINT, lambda *_: None)  # As a shard's thread goes on after Ctrl-C.
with decode.open_audio(Path(sys.argv[1])) as audio:
    os.killpg(0, signal.SIGINT)
    print(sum(map(len, audio.blocks)))
"""


def test_ctrl_c_is_not_blamed_on_the_recording(tmp_path):
    path = write_tone(tmp_path / "a.wav", seconds=5).rename(tmp_path / "a.webm")
    assert int(capped.run(INTERRUPTED, path).stdout) == 5 * 44_100


def test_less_than_a_sample_is_not_blamed_on_the_disk(tmp_path):
    soundfile.write(tmp_path / "a.wav", [0.5], 96_000)
    excerpt = Excerpt.around(recording(tmp_path / "a.wav"), 0, 1)
    resample(excerpt, tmp_path)
    assert not read(excerpt, tmp_path, 0, 10).any()


def test_a_file_already_in_that_form_is_not_copied(tmp_path):
    excerpt = Excerpt.around(recording(write_tone(tmp_path / "a.wav", subtype="PCM_16")), 0, 1)
    assert not needs_resampling(excerpt, tmp_path)


def test_what_is_not_sound_is_refused_with_its_reason(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "page.m4a").write_text("<html>Try again</html>")
    soundfile.write(tmp_path / "muted.wav", np.zeros(8000), 8000)
    ffmpeg("-f", "lavfi", "-i", "color=d=0.2", tmp_path / "picture.mp4")
    ffmpeg("-i", write_tone(tmp_path / "a.wav", seconds=8), tmp_path / "whole.webm")
    (tmp_path / "cut.webm").write_bytes((tmp_path / "whole.webm").read_bytes()[:20_000])
    reasons = {
        "empty.wav": "is empty",
        "page.m4a": "cannot be decoded",
        "muted.wav": "is silent",
        "picture.mp4": "has no audio track",
        "cut.webm": "is cut off",
    }
    for name, reason in reasons.items():
        with pytest.raises(UnreadableAudioError, match=reason):
            verify_download(tmp_path / name, None, 100)
    with pytest.raises(UnreadableAudioError, match=r"8\.0 s of 30 s"):
        verify_download(tmp_path / "whole.webm", 30, 100)


def test_urbansounds_untouched_files_have_their_stated_lengths(shared_data):
    paths = list((shared_data / "urbansound8k-originals").glob("*.wav"))
    assert len(paths) == 10
    for path in paths:
        assert len(load(path)) == pytest.approx(soundfile.info(path).duration * 44_100, abs=2)
