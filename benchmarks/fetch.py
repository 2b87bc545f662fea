"""500 files from a loopback server that takes 100 ms to answer, against the yt-dlp command.

They are fetched 100 to a round. With `--scale 5` every round fetches all 500.
"""

import hashlib
import shutil
import threading
import time
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import commands
import synthetic_audio
from harness import Benchmark

FILES, ROUNDS, FILE_S, LATENCY_S = 500, 5, 5, 0.1
WARM_UP_FILES = 8


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """yt-dlp hangs up on its first request for a file, once it has seen what that is."""


@contextmanager
def prepare(folder, scale):
    each = max(1, round(FILES * scale / ROUNDS))
    files = synthetic_audio.write_files(folder / "site", [FILE_S] * max(FILES, each))

    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *request):
            super().__init__(*request, directory=folder / "site")

        def send_head(self):
            time.sleep(LATENCY_S)
            return super().send_head()

        def log_message(self, *_):
            pass

    with Server(("127.0.0.1", 0), Handler) as server, commands.prefect_server(folder):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{file.name}" for file in files]
        try:
            yield (folder, urls, each), each
        finally:
            server.shutdown()


def _urls(inputs, number):
    _, urls, each = inputs
    first, count = ((number - 1) * each, each) if number else (0, min(each, WARM_UP_FILES))
    return [urls[(first + n) % len(urls)] for n in range(count)]


def _arrived(folder, urls):
    hashes = {hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.rglob("*.wav")}
    assert len(hashes) == len(urls), f"{len(hashes)} of {len(urls)} files arrived in {folder}"
    shutil.rmtree(folder)
    return hashes


@contextmanager
def ours(inputs):
    def run(number, timer):
        urls, workspace = _urls(inputs, number), inputs[0] / "workspace"
        listed = commands.write_list(inputs[0] / "list.csv", urls)
        commands.earmark("import", "csv", listed, "--name", "files", "-w", workspace)
        with timer:
            commands.earmark("fetch", "files", "-w", workspace)
        return _arrived(workspace, urls)

    yield run


@contextmanager
def theirs(inputs):
    import yt_dlp

    def run(number, timer):
        urls, batch, out = _urls(inputs, number), inputs[0] / "batch.txt", inputs[0] / "yt-dlp"
        batch.write_text("\n".join(urls))
        quiet = ["--ignore-config", "--no-cache-dir", "--proxy", "", "--quiet", "--no-warnings"]
        with timer, suppress(SystemExit):
            yt_dlp.main([*quiet, "--batch-file", str(batch), "--paths", str(out)])
        return _arrived(out, urls)

    yield run


def difference(inputs, mine, other):
    return len(mine ^ other)


BENCHMARK = Benchmark(
    "fetch", "yt-dlp", 5, "files/s", ROUNDS, prepare, ours, theirs, difference, 0, "files"
)
