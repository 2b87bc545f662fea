"""Each kind of encoder against transformers' own, and at any level."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import soundfile
import soxr
import torch
import transformers
from encoders import write_ast, write_clap, write_whisper

from earmark.audio import features, pretrained
from earmark.audio.resample import Recording
from earmark.audio.specs import EmbeddingSpec, spec_for
from earmark.errors import InputError
from earmark.nn import devices, encoders
from earmark.nn.embedding_method import CLAP, FORMAT_1

pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filter")
WRITERS = {"whisper": write_whisper, "ast": write_ast, "clap": write_clap}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {kind: write(tmp_path_factory.mktemp(kind)) for kind, write in WRITERS.items()}


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    """bfloat16's rounding would hide small differences."""
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: False)
    features._load_encoder.cache_clear()
    yield
    features._load_encoder.cache_clear()


def spec_of(folder):
    return spec_for("probe", str(folder), folder)


def beeps(seconds=3, rate=16_000):
    """A tone that comes and goes, over noise that is 40 dB below it."""
    t = np.arange(seconds * rate) / rate
    tone = 0.1 * np.sin(2 * np.pi * 800 * t) * np.sin(2 * np.pi * t / 1.5).clip(0)
    return (tone + np.random.default_rng(0).normal(0, 1e-3, len(t))).astype(np.float32)


def embed_file(path, samples, rate, spec, subtype="FLOAT", start_s=0):
    soundfile.write(path, samples, rate, subtype)
    seconds = len(samples) / rate
    recording = Recording(path.name, path, seconds, None)
    with features.compute_uncached(recording, spec.frames(start_s, seconds), spec) as frames:
        return np.array(frames, np.float32)


@pytest.mark.parametrize("kind", WRITERS)
def test_the_level_does_not_matter_but_hiss_is_not_amplified(folders, kind):
    hiss = np.random.default_rng(0).normal(0, 1, 48_000)
    windows = [*(beeps() * gain for gain in (1, 0.01, 10)), hiss * 0.1, hiss * 1e-8, hiss * 0]
    spec = spec_of(folders[kind])
    found = features.embed_windows(np.array(windows, np.float32), spec).astype(float)
    assert found.shape == (6, 4, spec.bands)
    usual, quiet, loud, noise, faint, silence = found
    apart = np.abs(usual - noise).max()
    assert np.abs([quiet - usual, loud - usual, faint - silence]).max() < 0.05 * apart
    assert np.abs(noise - silence).max() > 0.2 * apart


def test_a_file_gives_the_same_embeddings_at_any_level_and_as_in_memory(folders, tmp_path):
    spec, path, samples = spec_of(folders["whisper"]), tmp_path / "a.wav", beeps(20, 48_000)
    usual = embed_file(path, samples, 48_000, spec)
    spread = usual.std(axis=0).mean()
    for gain, subtype, share in [(10, "FLOAT", 0.01), (0.01, "FLOAT", 0.01), (0.01, "PCM_16", 0.2)]:
        found = embed_file(path, samples * gain, 48_000, spec, subtype)
        assert np.abs(found - usual).mean() < share * spread, (gain, subtype)
    window = soxr.resample(samples, 48_000, 16_000)[24_000:72_000]
    [in_memory] = features.embed_windows(window[None], spec)
    assert np.abs(in_memory - usual[4:8]).mean() < 0.01 * spread

    samples[: 12 * 48_000] *= 0.003  # Two blocks are decoded again, and the last is not.
    whole = embed_file(path, samples, 48_000, spec)
    assert np.abs(whole - usual)[:20].mean() < 0.01 * spread
    for start_s in (8, 16):
        later = embed_file(path, samples, 48_000, spec, start_s=start_s)
        assert np.array_equal(later, whole[2 * start_s :])


def test_whispers_input_and_states_are_those_of_transformers(folders):
    folder, samples = folders["whisper"], beeps(30)
    extractor = transformers.WhisperFeatureExtractor.from_pretrained(folder)
    inputs = extractor(samples, sampling_rate=16_000, return_tensors="pt").input_features
    network = transformers.WhisperModel.from_pretrained(folder).encoder
    states = torch.cat(network(inputs, output_hidden_states=True).hidden_states, dim=2).detach()
    method = replace(FORMAT_1, subtracts_position=False)
    found = encoders.Whisper(folder, len(samples), method, "cpu").embed(samples[None], 1)[0]
    expected = torch.cat([states.mean(1), states.std(1, correction=0)], dim=1)
    assert found == pytest.approx(expected.numpy(), abs=1e-3)


def test_asts_input_is_that_of_transformers(folders):
    extractor = transformers.ASTFeatureExtractor.from_pretrained(folders["ast"], max_length=300)
    expected = extractor(beeps(), sampling_rate=16_000).input_values[0]
    encoder = encoders.SpectrogramTransformer(folders["ast"], 48_000, FORMAT_1, "cpu")
    found = encoder.inputs(torch.from_numpy(beeps()[None]))[0]
    assert found.numpy() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("fused", [False, True])
def test_claps_input_and_frames_are_those_of_transformers(folders, tmp_path, fused):
    folder = write_clap(tmp_path, fused) if fused else folders["clap"]
    encoder = encoders.Clap(folder, 48_000, replace(CLAP, range_db=None), "cpu")
    inputs = encoder.inputs(torch.from_numpy(beeps()[None]))
    extractor = transformers.ClapFeatureExtractor.from_pretrained(folder)
    expected = extractor(soxr.resample(beeps(), 16_000, 48_000), sampling_rate=48_000)
    # In dB. Resamplers differ near 8 kHz, and at the ends of the audio.
    errors = np.abs(inputs[0, 0].numpy() - expected.input_features[0][0])[:, :48]
    assert np.quantile(errors, 0.97) < 0.05

    network = transformers.ClapModel.from_pretrained(folder).audio_model
    unfolded = network(inputs, is_longer=torch.tensor([[False]])).last_hidden_state.detach()
    by_step = unfolded[0].mean(1).T.numpy()  # 32 steps in 10 s.
    middles_s = np.arange(0.025, 9, 0.05).reshape(3, 6, 10)  # Repeats, parts, times.
    expected = by_step[(middles_s * 3.2).astype(int)].mean(axis=(0, 2))
    assert encoder.embed(beeps()[None], 6)[0, :, -64:] == pytest.approx(expected, abs=1e-4)


def test_a_sound_changes_the_clap_frames_of_its_own_time(folders):
    windows = np.tile(0.1 * np.sin(np.arange(48_000) * np.pi / 8), (5, 1)).astype(np.float32)
    for frame in range(4):
        start = (frame + 1) * 8000 + 2000
        windows[frame, start : start + 4000] += np.random.default_rng(0).normal(0, 0.03, 4000)
    *bursts, plain = features.embed_windows(windows, spec_of(folders["clap"])).astype(float)
    assert np.abs(bursts - plain).sum(axis=2).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_torch_weights_are_used_and_copied_as_safetensors_but_code_in_them_is_not_run(
    folders, tmp_path
):
    folder = shutil.copytree(folders["clap"], tmp_path / "clap")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    torch.save(weights, folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    pretrained.save_copy(spec_of(folder).encoder, kept := tmp_path / "kept")
    names = safetensors.torch.load_file(kept / "model.safetensors")
    assert {name.partition(".")[0] for name in names} == {"audio_model"}
    specs = map(spec_of, [folders["clap"], folder, kept])
    expected, *others = (features.embed_windows(beeps()[None], spec) for spec in specs)
    assert all(np.array_equal(each, expected) for each in others)

    class MakesAFolder:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    torch.save(weights | {"extra": MakesAFolder()}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="cannot be used"):
        features.embed_windows(beeps()[None], spec_of(folder))
    assert not (tmp_path / "ran").exists()


def test_a_copy_holds_only_its_methods_layers_and_is_not_shared_with_another_method(tmp_path):
    new = spec_of(write_whisper(tmp_path / "whole", layers=3)).encoder
    old = replace(new, method=FORMAT_1, width=2 * 4 * 16)
    for name, encoder, layers in [("new", new, "01"), ("old", old, "012")]:
        pretrained.save_copy(encoder, tmp_path / name, [tmp_path / "new"])
        names = safetensors.torch.load_file(tmp_path / name / "model.safetensors")
        assert {name.split(".")[3] for name in names if ".layers." in name} == set(layers)
        expected = features.embed_windows(beeps()[None], EmbeddingSpec.for_encoder(encoder))
        kept = EmbeddingSpec.for_encoder(replace(encoder, kept_in=tmp_path / name))
        assert np.array_equal(features.embed_windows(beeps()[None], kept), expected)
    assert EmbeddingSpec.for_encoder(new).key != EmbeddingSpec.for_encoder(old).key
