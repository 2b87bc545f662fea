import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import safetensors.numpy
import soundfile
import torch
from encoders import write_ast, write_whisper
from huggingface_hub import constants
from kit import files_in, write_label_folders, write_tone

from earmark import open as open_workspace
from earmark.audio import features, pretrained
from earmark.audio.resample import Recording
from earmark.audio.specs import EmbeddingSpec, spec_for
from earmark.errors import EarmarkError, InputError
from earmark.orchestration.jobs import Job, StaleOutput
from earmark.orchestration.launch import dry_run
from earmark.workspace.settings import JobConfig, TrainSettings


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def tones(earmark, tmp_path):
    folders = sorted(write_label_folders(tmp_path / "tones", seconds=4).iterdir())
    splits = list(enumerate(["train", "val", "train", "test", "train"]))
    lines = [f"{tone}/{n}.wav,{tone.name},{split}" for tone in folders for n, split in splits]
    (listed := tmp_path / "tones.csv").write_text("\n".join(["source,labels,split", *lines]))
    earmark("import", "csv", listed, "--name", "tones")


def embeddings(path, encoder, start_s=0):
    spec, seconds = spec_for("probe", str(encoder), path), soundfile.info(path).duration
    recording = Recording(path.name, path, seconds, None)
    with features.compute_uncached(recording, spec.frames(start_s, seconds), spec) as frames:
        return np.array(frames)


@pytest.mark.slow
def test_a_probe_learns_and_finds_its_sound_in_a_file(earmark, tones, whisper, tmp_path):
    encoder = shutil.copytree(whisper, tmp_path / "encoder")
    assert "embeddings" in earmark("features", "tones", "--spec", "probe", "--encoder", encoder).err
    train = "train", "tones", "--model", "probe", "--encoder", encoder, "--name", "head"
    assert "embeddings" not in earmark(*train, "--epochs", 40).err
    assert "accuracy 1.000" in earmark("evaluate", "head", "tones").out

    halves = [soundfile.read(write_tone(tmp_path / "half.wav", hz, 5))[0] for hz in (220, 3000)]
    soundfile.write(file := tmp_path / "both.wav", np.concatenate(halves), 44_100)
    events = json.loads(
        earmark("detect", "head", file, "--format", "json", "--threshold", 0.34).out
    )
    [whistle] = [event for event in events if event["label"] == "whistle"]
    assert (whistle["start_s"], whistle["end_s"]) == pytest.approx((5, 10), abs=1)


def test_a_frame_represents_its_own_half_second(whisper, tmp_path):
    samples = np.zeros(12 * 44_100)
    samples[round(9.2 * 44_100) : round(9.3 * 44_100)] = np.random.default_rng(0).normal(
        0, 0.1, 4410
    )
    soundfile.write(path := tmp_path / "burst.wav", samples, 44_100)
    frames = embeddings(path, whisper)
    assert frames.shape == (24, 64)
    # The window for 8 to 10 s hears it, and each place in a window has a silence of its own.
    change = np.abs(frames - np.tile(frames[:4], (6, 1))).sum(axis=1, dtype=float)
    assert change.argmax() == 18
    assert set(np.flatnonzero(change)) <= {16, 17, 18, 19}
    assert np.array_equal(embeddings(path, whisper, start_s=8.5), frames[17:])


def test_a_shortened_ast_is_the_whole_one_on_the_patches_that_it_keeps(tmp_path):
    import transformers

    from earmark.nn.embedding_method import AST
    from earmark.nn.encoders import SpectrogramTransformer

    folder = write_ast(tmp_path / "ast")
    assert embeddings(write_tone(tmp_path / "tone.wav"), folder).shape == (2, 3 * 16)
    short = SpectrogramTransformer(folder, 16_000, AST, "cpu").network.float()
    whole = transformers.ASTModel.from_pretrained(folder)
    fbank = torch.randn(1, 1024, 128, generator=torch.Generator().manual_seed(0))
    # 12 bands of patches: 101 steps in 1,024 frames, and 9 in 100.
    expected = whole.embeddings(fbank)[0, 2:].view(12, 101, -1)[:, :9].flatten(0, 1)
    assert torch.allclose(short.embeddings(fbank[:, :100])[0, 2:], expected, atol=0.02)


def test_embeddings_are_keyed_by_the_weights_and_not_by_where_they_lie(whisper, tmp_path):
    moved = shutil.copytree(whisper, tmp_path / "moved")
    found = pretrained.find("moved", tmp_path)
    assert EmbeddingSpec.for_encoder(found).key == spec_for("probe", str(whisper), tmp_path).key
    write_whisper(moved, seed=1)
    assert EmbeddingSpec.for_encoder(found).key != spec_for("probe", "moved", tmp_path).key
    with pytest.raises(InputError, match="has changed or gone"):
        pretrained.folder_of(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("config.json", "[", "is damaged"),
        ("config.json", '{"model_type": "bert"}', 'is a "bert" model'),
    ],
)
def test_a_folder_that_is_no_encoder_is_refused(
    earmark, tones, whisper, workspace, tmp_path, file, content, message
):
    broken, before = shutil.copytree(whisper, tmp_path / "broken"), files_in(workspace.root)
    (broken / file).write_text(content) if content else (broken / file).unlink()
    ran = earmark(
        "train", "tones", "--model", "probe", "--encoder", broken, "--name", "x", status=2
    )
    assert message in ran.err
    assert files_in(workspace.root) == before


@pytest.mark.parametrize("weights", [b"cut short", safetensors.numpy.save({"other": np.ones(1)})])
def test_weights_that_are_not_whole_are_refused(whisper, tmp_path, weights):
    broken = shutil.copytree(whisper, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(weights)
    with pytest.raises(InputError, match="cannot be used"):
        embeddings(write_tone(tmp_path / "tone.wav"), broken)


def test_code_that_an_encoder_brings_is_not_run(whisper, tmp_path):
    folder = shutil.copytree(whisper, tmp_path / "custom")
    (folder / "own.py").write_text("raise SystemExit('ran')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoModel": "own.Model", "AutoConfig": "own.Config"}
    (folder / "config.json").write_text(json.dumps(config))
    tone = write_tone(tmp_path / "tone.wav")
    assert np.array_equal(embeddings(tone, folder), embeddings(tone, whisper))


def test_only_the_probe_takes_an_encoder(earmark, tones):
    ran = earmark("train", "tones", "--encoder", "some/name", "--name", "x", status=2)
    assert "walnet uses no encoder" in ran.err
    ran = earmark("features", "tones", "--spec", "probe", "--encoder", "./nowhere", status=2)
    assert "neither a folder nor a Hugging Face name" in ran.err


@pytest.mark.slow
def test_a_hub_that_refuses_gets_no_telemetry_and_a_plain_error(tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append((self.path, self.headers["User-Agent"]))
            self.send_error(403)

        do_GET = do_HEAD

    script = (
        "import sys; from earmark.audio import pretrained; import earmark.cli\n"
        "try: pretrained.download('some/name', None)\n"
        "except Exception as error: print(error, 'transformers' in sys.modules)"
    )
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        ran = subprocess.run(
            [sys.executable, "-c", script], env=env, capture_output=True, text=True
        )
        hub.shutdown()
    assert "some/name could not be downloaded" in ran.stdout
    assert ran.stdout.endswith("False\n")
    assert {path for path, _ in asked} == {"/some/name/resolve/main/config.json"}
    assert not any("torch" in agent for _, agent in asked)


def test_looking_for_work_never_asks_the_hub(workspace, tones, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(pretrained, "download", lambda *_: pytest.fail("It was downloaded."))
    plan = JobConfig(train=TrainSettings(model="probe", encoder="some/name"))
    job = Job.new(workspace, "train", plan, dataset="tones", val="tones", run="m")
    with pytest.raises(StaleOutput):
        dry_run(job)
    with pytest.raises(InputError, match=r"not been downloaded\. Run `earmark features"):
        open_workspace(workspace.root).features("tones", model="probe", encoder="some/name")


def test_a_hub_that_says_nothing_is_given_up_on(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(pretrained, "_HUB_TIMEOUT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        with pytest.raises(EarmarkError, match="could not be downloaded"):
            pretrained.download("some/name", None)
