import librosa
import numpy as np
import pytest
import soundfile
from kit import write_tone

from earmark.audio import features
from earmark.audio.decode import load
from earmark.audio.feature_cache import FeatureCache, Window, write_shard
from earmark.audio.pretrained import Pretrained
from earmark.audio.resample import Recording, needs_resampling, resample
from earmark.audio.specs import SPECS, EmbeddingSpec, mel_filters
from earmark.audio.verify import verify
from earmark.curation.fingerprint import SPEC as FINGERPRINT_SPEC
from earmark.nn.embedding_method import FORMAT_1

SPEC = SPECS["walnet"]


def librosa_log_mel(path):
    samples, _ = soundfile.read(path, dtype="float32")
    mel = librosa.feature.melspectrogram(y=samples, sr=44_100, n_fft=1024, hop_length=512)
    return librosa.power_to_db(mel, top_db=None).T


def cached(path, cache, start_s=0, end_s=None, spec=SPEC):
    """A span's log-mels, through the resampler and the Parquet cache."""
    sound = verify(path)
    recording = Recording(sound.sha256, path, sound.duration_s, sound.channel)
    window = Window(sound.sha256, spec.frames(start_s, end_s or sound.duration_s))
    missing = features.blocks_to_compute(recording, spec.blocks_of(window.frames), spec)
    if needs_resampling(missing.excerpt, cache):
        resample(missing.excerpt, cache)
    write_shard(cache, spec, features.compute(missing, spec, cache))
    return FeatureCache(cache, spec).read(window)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.05, 255 * 512 / 44_100, 256 * 512 / 44_100, 7.3])
def test_log_mels_are_librosas_within_a_tenth_of_a_decibel(tmp_path, seconds):
    path = write_tone(tmp_path / "a.wav", seconds=seconds)
    np.testing.assert_allclose(cached(path, tmp_path), librosa_log_mel(path), atol=0.1)


def test_piczaks_are_librosas_at_22_050_hz_across_blocks(tmp_path):
    path = write_tone(tmp_path / "a.wav", seconds=13)
    rate = 22_050
    samples = librosa.resample(load(path), orig_sr=44_100, target_sr=rate)
    mel = librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=1024, hop_length=512, n_mels=60)
    expected = librosa.power_to_db(mel, top_db=None).T
    found = cached(path, tmp_path, spec=SPECS["piczak"])
    # At the very ends, the resampler rings on into what librosa pads with zeros.
    np.testing.assert_allclose(found[1:-1], expected[1:-1], atol=0.1)


@pytest.mark.parametrize("hz", [0, 50, 1000, 11_025, 19_997, 22_050])
def test_log_mels_match_librosa_beside_a_pure_tone_at_full_scale(tmp_path, hz):
    tone = 0.99 * np.sin(2 * np.pi * hz * np.arange(88_200) / 44_100 + (hz in (0, 22_050)))
    soundfile.write(path := tmp_path / "a.wav", tone, 44_100)
    np.testing.assert_allclose(cached(path, tmp_path), librosa_log_mel(path), atol=0.1)


def test_log_mels_match_librosa_on_real_sound(shared_data, tmp_path):
    for number, source in enumerate(sorted((shared_data / "esc10").glob("*/*.ogg"))[::20]):
        soundfile.write(path := tmp_path / f"{number}.wav", load(source).clip(-1, 1), 44_100)
        np.testing.assert_allclose(cached(path, tmp_path), librosa_log_mel(path), atol=0.1)


def test_a_span_computed_alone_is_that_slice_of_the_whole(tmp_path):
    path = write_tone(tmp_path / "a.flac", seconds=20, rate=48_000)
    frames = SPEC.frames(9.5, 12.25)
    whole, span = cached(path, tmp_path / "whole"), cached(path, tmp_path / "span", 9.5, 12.25)
    np.testing.assert_array_equal(span, whole[frames.start : frames.stop])


def test_only_the_blocks_that_a_clip_touches_are_computed(tmp_path):
    path = write_tone(tmp_path / "a.wav", seconds=20)
    cached(path, tmp_path, 7, 10)  # A block lasts 2.97 s.
    whole = Window(verify(path).sha256, SPEC.frames(0, 20))
    assert FeatureCache(tmp_path, SPEC).missing(whole) == {0, 1, 4, 5, 6}


def test_digital_silence_is_the_floor(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.r_[0.5, np.zeros(44_100)], 44_100)
    assert (cached(path, tmp_path)[5:] == -100).all()


def test_a_damaged_shard_counts_as_missing(tmp_path):
    path = write_tone(tmp_path / "a.wav")
    cached(path, tmp_path)
    [shard] = tmp_path.glob("features/*/*.parquet")
    shard.write_bytes(shard.read_bytes()[:1000])
    assert FeatureCache(tmp_path, SPEC).missing(Window(verify(path).sha256, range(10))) == {0}


def test_feature_keys_are_those_of_released_workspaces():
    encoder = Pretrained("a/b", None, "whisper", FORMAT_1, 3840, "abc")
    specs = [SPECS["walnet"], SPECS["piczak"], EmbeddingSpec.for_encoder(encoder)]
    assert [spec.key for spec in specs] == [
        "walnet-31dc91f31b18d84b3cee",
        "piczak-f8ca98b2cfb7ce782cdb",
        "probe-ee31b395d9f992b14008",
    ]


@pytest.mark.parametrize("spec", [*SPECS.values(), FINGERPRINT_SPEC], ids=lambda spec: spec.name)
def test_the_mel_filters_are_librosas_bit_for_bit(spec):
    expected = librosa.filters.mel(sr=spec.rate, n_fft=spec.window, n_mels=spec.bands)
    np.testing.assert_array_equal(mel_filters(spec), expected)
