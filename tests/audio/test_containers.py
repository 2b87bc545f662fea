"""Files as recorders, cameras and crashes leave them. Each lasts 18 s, and beeps at 16 s."""

import shutil
import struct
import subprocess
import tempfile

import numpy as np
import pytest
import soundfile

from earmark.audio.decode import TruncatedAudioError, load
from earmark.audio.ffmpeg_process import Log
from earmark.audio.resample import Excerpt, ExcerptReader, Recording, resample
from earmark.audio.verify import verify, verify_download
from earmark.datasets import catalog, local_files
from earmark.export.audio_folder import cut_spans
from earmark.review.excerpts import write_excerpt as write_for_review

RATE, SECONDS, BEEP_S = 16_000, 18, 16
PICTURE = f"-f lavfi -i color=s=16x16:r=2:d={SECONDS}"
LATE = f"{PICTURE} -itsoffset 12 -ss 12 -i beep.wav"
GAP = f"{PICTURE} -i beep.wav -af \"aselect='not(between(t,2,14))'\""


def beep(rate=RATE):
    times = np.arange(SECONDS * rate) / rate
    tone = 0.5 * np.sin(2 * np.pi * 1000 * times) * (np.floor(times) == BEEP_S)
    return tone + np.random.default_rng(0).normal(0, 0.002, len(times))


@pytest.fixture
def ffmpeg(tmp_path):
    soundfile.write(tmp_path / "beep.wav", beep(), RATE)

    def run(arguments):
        command = f"ffmpeg -nostdin -v error {arguments}"
        return subprocess.run(command, shell=True, cwd=tmp_path, check=True, stdout=-1).stdout

    return run


def length_and_onset(samples):
    return len(samples) / 44_100, np.argmax(np.abs(samples) > 0.2) / 44_100


def assert_whole(path):
    assert length_and_onset(load(path)) == pytest.approx((SECONDS, BEEP_S), abs=0.15)
    assert verify(path).damage is None


def distortion_db(samples):
    """Of the beep's third harmonic, which clipping makes."""
    spectrum = np.abs(np.fft.rfft(samples[BEEP_S * 44_100 :][:44_100]))
    return 20 * np.log10(spectrum[3000] / spectrum[1000])


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        f"{LATE} -c:a aac a.mp4",
        f"{LATE} -c:a aac -f mpegts a.mts",
        f"{GAP} -c:a aac a.mkv",
        f"{GAP} -c:a aac a.ts",
        f"-f lavfi -i anullsrc=d={SECONDS} -i beep.wav -map 0 -map 1 -c:a flac "
        "-disposition:a:0 0 -disposition:a:1 default a.mkv",
        f"-i beep.wav -f lavfi -i anullsrc=d={SECONDS}:cl=5.1 -map 0 -map 1 -c:a ac3 a.ts",
    ],
)
def test_a_video_keeps_its_clock_and_plays_its_default_track(ffmpeg, tmp_path, arguments):
    ffmpeg(arguments)
    assert_whole(tmp_path / arguments.split()[-1])


def test_a_log_stays_whole_if_it_is_read_while_the_process_writes():
    """The default track and the start time are read from the log of a running ffmpeg."""
    lines = 100_000
    write = f"n=0; while [ $n -lt {lines} ]; do echo $n; n=$((n + 1)); done"
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(write, shell=True, stdout=log) as process:
            while process.poll() is None:
                Log.read(log)
        assert Log.read(log).text.split() == list(map(str, range(lines)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pieces"),
    [
        ("a.ogg", ["-t 7 -f ogg -c:a libvorbis", "-ss 7 -f ogg -c:a libvorbis"]),
        ("a.ogg", ["-t 7 -f ogg -c:a libvorbis", "-ss 7 -ac 2 -ar 22050 -f ogg -c:a libvorbis"]),
        ("a.ts", ["-t 7 -f mpegts -c:a ac3", "-ss 7 -ac 2 -f mpegts -c:a ac3"]),
        ("a.aac", ["-t 7 -f adts", "-ss 7 -ar 44100 -f adts"]),
        ("a.flac", ["-t 7 -f flac", "-ss 7 -f flac"]),
        ("little-endian.aiff", ["-c:a pcm_s16le -f aiff"]),
        ("mp3.wav", ["-q:a 4 -write_xing 0 -f mp3"]),
        ("no length.flac", ["-f flac"]),
        ("no length.wav", ["-f wav"]),
        ("no length.aiff", ["-f aiff"]),
        ("flac.raw", ["-f flac"]),
    ],
)
def test_joined_piped_and_misnamed_files_are_read_whole(ffmpeg, tmp_path, name, pieces):
    (tmp_path / name).write_bytes(b"".join(ffmpeg(f"-i beep.wav {piece} -") for piece in pieces))
    assert_whole(tmp_path / name)


@pytest.mark.slow
@pytest.mark.parametrize("stated", [0, 2 * RATE])
@pytest.mark.parametrize(
    ("format", "chunk", "offset", "number"),
    [("WAV", b"data", 4, "<I"), ("RF64", b"ds64", 16, "<Q"), ("AIFF", b"SSND", 4, ">I")],
)
def test_a_header_that_states_too_little_is_not_believed(
    tmp_path, format, chunk, offset, number, stated
):
    soundfile.write(path := tmp_path / "a", beep(), RATE, "PCM_16", format=format)
    content = bytearray(path.read_bytes())
    struct.pack_into(number, content, content.index(chunk) + offset, stated)
    if format == "WAV":  # As a recorder leaves it, with the whole file's size out of date too.
        struct.pack_into(number, content, 4, 36 + stated)
    path.write_bytes(content)
    assert_whole(path)


@pytest.mark.parametrize("tag", [b"iXML" + struct.pack("<I", 9000), b"ID3\3", b"APETAGEX", b""])
def test_a_tag_or_padding_after_the_audio_is_not_played(tmp_path, tag):
    soundfile.write(path := tmp_path / "a.wav", beep(), RATE)
    path.write_bytes(path.read_bytes() + tag + (b"x" if tag else b"\0") * 9000)
    assert verify(path).duration_s == SECONDS


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["flac", "wav", "ogg", "webm"])
def test_a_damaged_end_is_used_as_a_file_and_refused_as_a_download(ffmpeg, tmp_path, suffix):
    ffmpeg(f"-i beep.wav a.{suffix}")
    path = tmp_path / f"a.{suffix}"
    path.write_bytes(path.read_bytes()[:-1000])
    sound = verify(path)
    assert (sound.damage, BEEP_S < sound.duration_s < SECONDS) == ("is cut off", True)
    with pytest.raises(TruncatedAudioError):
        verify_download(path, None, 100)


@pytest.mark.parametrize("suffix", ["flac", "ogg"])
def test_damage_in_the_middle_moves_no_later_sound(tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", beep(44_100), 44_100)
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) // 3 + 500] = bytes(500)
    path.write_bytes(content)
    sound = verify(path)
    assert sound.damage == "is damaged in places"
    cut_spans(
        Recording("a", path, sound.duration_s, None, True), {tmp_path / "cut.flac": (12, SECONDS)}
    )
    assert length_and_onset(load(tmp_path / "cut.flac")) == pytest.approx((6, 4), abs=0.01)


@pytest.mark.parametrize("gain", [10, 32_768])
def test_audio_beyond_full_scale_is_not_clipped(tmp_path, gain):
    soundfile.write(path := tmp_path / "hot.wav", beep(44_100) * gain, 44_100, "FLOAT")
    recording = Recording("a", path, SECONDS, None)
    resample(excerpt := Excerpt.around(recording, 0, SECONDS), tmp_path)
    audio = ExcerptReader(excerpt, tmp_path)
    with audio.file:
        assert np.abs(audio.read(0, SECONDS * 44_100) / gain - beep(44_100)).max() < 1e-5
    cut_spans(recording, {tmp_path / "export.flac": (0, SECONDS)})
    write_for_review(tmp_path / "review.wav", recording, 0, SECONDS * 44_100)
    for made in (tmp_path / "export.flac", tmp_path / "review.wav"):
        assert distortion_db(load(made)) < -60


def exported(earmark, name, folder):
    earmark("export", name, folder)
    return [load(file) for file in sorted(folder.rglob("*.flac"))]


@pytest.mark.slow
def test_the_same_bytes_under_two_names_export_alike(earmark, ffmpeg, tmp_path):
    ffmpeg("-i beep.wav -q:a 4 -write_xing 0 b.mp3")
    shutil.copy(tmp_path / "b.mp3", tmp_path / "a.wav")
    (tmp_path / "d.csv").write_text("source,labels\na.wav,beep\nb.mp3,beep")
    earmark("import", "csv", tmp_path / "d.csv", "--name", "d")
    found = list(map(length_and_onset, exported(earmark, "d", tmp_path / "out")))
    assert found == [pytest.approx((SECONDS, BEEP_S), abs=0.15)] * 2


def test_a_damaged_file_is_named_and_its_clip_says_so(earmark, rows, ffmpeg, tmp_path):
    (tmp_path / "torn.wav").write_bytes((tmp_path / "beep.wav").read_bytes()[: -2 * RATE])
    (tmp_path / "d.csv").write_text("source,labels\ntorn.wav,beep")
    earmark("import", "csv", tmp_path / "d.csv", "--name", "d")
    assert "torn.wav is cut off, and gave 17.0 s" in earmark("export", "d", tmp_path / "out").err
    assert rows("SELECT status, end_s, reason FROM clips") == [
        ("ready", 17, "read as far as possible: the file is cut off")
    ]


@pytest.mark.slow
def test_each_dataset_keeps_the_channel_that_it_was_imported_with(
    earmark, workspace, rows, tmp_path
):
    hiss = np.random.default_rng(1).uniform(-0.15, 0.15, SECONDS * RATE)
    soundfile.write(tmp_path / "a.wav", np.stack([hiss, beep()], axis=1), RATE)
    (tmp_path / "d.csv").write_text("source,labels\na.wav,beep")
    for channel in (1, 2, 3):
        earmark("import", "csv", tmp_path / "d.csv", "--name", f"c{channel}", "--channel", channel)
    earmark("import", "csv", tmp_path / "d.csv", "--name", "mixed")
    earmark("expand", "c2", "--pad", 1, "--name", "derived")
    [first], [second] = (exported(earmark, name, tmp_path / name) for name in ("c1", "derived"))
    assert (first[:44_100].std(), second[:44_100].std()) == pytest.approx((0.085, 0.002), rel=0.1)

    earmark("export", "c2", tmp_path / "paths", "--as", "paths")
    earmark("import", "csv", tmp_path / "paths" / "clips.csv", "--name", "back")
    local_files.check_now(workspace, catalog.find(workspace, "mixed"))
    ids = dict(rows("SELECT dataset, recording FROM clip_versions"))
    assert ids["derived"] == ids["back"] == ids["c2"]
    assert len({ids["c1"], ids["c2"], ids["mixed"]}) == 3  # So no cached feature is shared.
    assert rows("SELECT dataset, reason FROM clips WHERE status = 'unusable'") == [
        ("c3", "the recording has no channel 3")
    ]
