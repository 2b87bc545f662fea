"""`encoder = "auto"`, against a hub on loopback."""

import hashlib
import json
import socket
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
from encoders import write_clap, write_whisper
from huggingface_hub import constants
from kit import write_label_folders

from earmark.audio import auto_encoder, pretrained
from earmark.errors import EarmarkError
from earmark.workspace import clock

CLAP, AST, WHISPER = auto_encoder.BEST_FIRST


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    clap = write_clap(tmp_path_factory.mktemp("clap"))
    torch.save(safetensors.torch.load_file(clap / "model.safetensors"), clap / "pytorch_model.bin")
    (clap / "model.safetensors").unlink()
    return {CLAP: clap, WHISPER: write_whisper(tmp_path_factory.mktemp("whisper"))}


def use_hub(monkeypatch, port):
    template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture
def hub(folders, monkeypatch, tmp_path):
    """It serves the encoders in `offers`, refuses the others, and lists what was `asked` for."""
    state = SimpleNamespace(offers={WHISPER}, asked=[])

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            name, _, rest = self.path[1:].partition("/resolve/")
            state.asked.append(name)
            if name not in state.offers:
                return self.send_error(403)
            file = folders[name] / rest.partition("/")[2]
            content = file.read_bytes() if file.exists() else b""
            self.send_response(200 if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        use_hub(monkeypatch, server.server_port)
        yield state
        server.shutdown()


def test_one_that_is_refused_is_asked_for_again_only_after_a_day(hub, tmp_path, monkeypatch):
    auto_encoder.download_best(tmp_path)
    assert list(dict.fromkeys(hub.asked)) == [CLAP, AST, WHISPER]
    assert (auto_encoder.best_downloaded(), auto_encoder.to_try(tmp_path)) == (WHISPER, [])

    hub.offers.add(CLAP)
    tomorrow = clock.now() + timedelta(hours=25)
    monkeypatch.setattr(clock, "now", lambda: tomorrow)
    auto_encoder.download_best(tmp_path)
    assert (auto_encoder.best_downloaded(), auto_encoder.to_try(tmp_path)) == (CLAP, [])
    assert pretrained.find(CLAP, tmp_path).kind == "clap"


def test_with_no_encoder_to_be_had_the_next_try_asks_for_them_all(hub, tmp_path):
    hub.offers.clear()
    with pytest.raises(EarmarkError, match="could not be downloaded"):
        auto_encoder.download_best(tmp_path)
    assert auto_encoder.to_try(tmp_path) == [CLAP, AST, WHISPER]


def test_a_hub_that_says_nothing_is_asked_once(hub, tmp_path, monkeypatch, capsys):
    pretrained.download(WHISPER, None)
    monkeypatch.setattr(auto_encoder, "_SHORT_TIMEOUT_S", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        use_hub(monkeypatch, silent.getsockname()[1])
        auto_encoder.download_best(tmp_path)
    assert AST not in capsys.readouterr().err
    assert (auto_encoder.best_downloaded(), auto_encoder.to_try(tmp_path)) == (WHISPER, [])


@pytest.mark.slow
def test_a_run_keeps_its_encoder_when_a_better_one_arrives(hub, earmark, rows, tmp_path):
    earmark("import", "folder", write_label_folders(tmp_path / "tones"), "--name", "tones")
    train = "train", "tones", "--model", "probe", "--name", "m"
    assert f"{WHISPER}, the best available" in earmark(*train, "--epochs", 1).err
    hub.offers.add(CLAP)
    pretrained.download(CLAP, None)
    hub.asked.clear()
    assert f"{WHISPER}, as before" in earmark(*train, "--epochs", 2, "--replace").err
    assert "Computing" not in earmark(*train, "--epochs", 2).err
    recipes = [json.loads(recipe) for (recipe,) in rows("SELECT recipe FROM runs")]
    assert [recipe["encoder"] for recipe in recipes] == [WHISPER, WHISPER]
    assert not hub.asked
