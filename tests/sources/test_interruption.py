import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from kit import write_tone


@pytest.mark.slow
def test_a_stalled_fetch_holds_up_neither_a_query_nor_ctrl_c(
    earmark, web, configure, rows, tmp_path
):
    def stall(_):
        stalled.set()
        released.wait()

    stalled, released = threading.Event(), threading.Event()
    tones = [write_tone(tmp_path / f"{hz}.wav", hz).read_bytes() for hz in (220, 440)]
    web.pages |= {"/a.wav": tones[0], "/b.wav": stall}
    (tmp_path / "list.csv").write_text(f"source,labels\n{web.url}/a.wav,a\n{web.url}/b.wav,b\n")
    configure(workers=1, timeout_s=3600)
    earmark("import", "csv", tmp_path / "list.csv", "--name", "listed")

    # As a terminal starts it: a test run in the background would pass on an ignored SIGINT.
    process = subprocess.Popen(
        [Path(sys.executable).with_name("earmark"), "fetch", "listed"],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        assert stalled.wait(300)
        ledger = earmark("sql", "SELECT outcome FROM fetches", "--format", "csv").out
        assert ledger.split() == ["outcome", "ok"]
        os.killpg(process.pid, signal.SIGINT)
        _, said = process.communicate(timeout=120)
    finally:
        process.kill()
        released.set()
    assert process.returncode == 130
    assert "Traceback" not in said
    assert rows("SELECT status FROM stages WHERE stage = 'fetch'") == [("interrupted",)]

    web.pages |= {"/a.wav": 404, "/b.wav": tones[1]}
    earmark("fetch", "listed")
    assert rows("SELECT outcome FROM fetches") == [("ok",), ("ok",)]
