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
import made_up_audio
from race import Race

FILES, ROUNDS, FILE_S, LATENCY_S = 500, 5, 5, 0.1
WARM_UP_FILES = 8


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """yt-dlp hangs up on its first request for a file, once it has seen what that is."""


@contextmanager
def prepare(folder, scale):
    each = max(1, round(FILES * scale / ROUNDS))
    files = made_up_audio.write_files(folder / "site", [FILE_S] * max(FILES, each))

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


def _urls(given, number):
    _, urls, each = given
    first, count = ((number - 1) * each, each) if number else (0, min(each, WARM_UP_FILES))
    return [urls[(first + n) % len(urls)] for n in range(count)]


def _arrived(folder, asked):
    hashes = {hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.rglob("*.wav")}
    assert len(hashes) == len(asked), f"{len(hashes)} of {len(asked)} files arrived in {folder}"
    shutil.rmtree(folder)
    return hashes


@contextmanager
def ours(given):
    def run(number, watch):
        urls, workspace = _urls(given, number), given[0] / "workspace"
        listed = commands.write_list(given[0] / "list.csv", urls)
        commands.earmark("import", "csv", listed, "--name", "files", "-w", workspace)
        with watch:
            commands.earmark("fetch", "files", "-w", workspace)
        return _arrived(workspace, urls)

    yield run


@contextmanager
def theirs(given):
    import yt_dlp

    def run(number, watch):
        urls, batch, out = _urls(given, number), given[0] / "batch.txt", given[0] / "yt-dlp"
        batch.write_text("\n".join(urls))
        quiet = ["--ignore-config", "--no-cache-dir", "--proxy", "", "--quiet", "--no-warnings"]
        with watch, suppress(SystemExit):
            yt_dlp.main([*quiet, "--batch-file", str(batch), "--paths", str(out)])
        return _arrived(out, urls)

    yield run


def difference(given, mine, other):
    return len(mine ^ other)


RACE = Race("fetch", "yt-dlp", 5, "files/s", ROUNDS, prepare, ours, theirs, difference, 0, "files")
