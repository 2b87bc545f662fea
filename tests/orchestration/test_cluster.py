"""`machine.dask`, with a real scheduler and worker processes on loopback."""

import json
import os
import shutil
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import psutil
import pyarrow.parquet as pq
import pytest
from endless import endless
from kit import PITCHES, write_tone
from prefect.settings import PREFECT_API_URL, temporary_settings

from earmark.errors import EarmarkError
from earmark.orchestration import cluster
from earmark.orchestration.executors import executor_for
from earmark.orchestration.jobs import Job
from earmark.orchestration.supervisor import supervised
from earmark.orchestration.task import Shard
from earmark.runs import detection
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.settings_file import write_settings

pytestmark = pytest.mark.slow

PATIENCE_S = 300
RESULTS = [
    "SELECT * EXCLUDE (seconds) FROM epochs",
    "FROM metrics",
    "FROM study_results",
    "FROM detections",
]
# Loaded into each worker, to note what only this machine's loopback would let it get away with.
WATCHER = """
import os, sys

def note(event, arguments):
    calls_prefect = event == "socket.connect" and arguments[1][1] == {port}
    commits = event == "os.rename" and str(arguments[1]).endswith("manifest.json")
    if calls_prefect or commits:
        print("TRESPASS", event, arguments, flush=True)
    if event == "os.rename" and "/checkpoints/" in str(arguments[1]):
        print("EPOCH", os.getpid(), flush=True)

sys.addaudithook(note)
"""


class Dask(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.log, listing = folder / "dask.log", folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", listing)
        wait_until(lambda: listing.exists() and listing.read_text().endswith("}"))
        self.address = json.loads(listing.read_text())["address"]

    def add_workers(self, count, *options):
        joined = self.log.read_text().count("Registered to")
        for _ in range(count):
            self._start("worker", self.address, "--nthreads", "1", "--no-nanny", *options)
        wait_until(lambda: self.log.read_text().count("Registered to") == joined + count)

    def _start(self, *arguments):
        on_loopback = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        command = [sys.executable, "-m", "dask", *map(str, arguments), *on_loopback]
        env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT")}
        env["PREFECT_HOME"] = str(self.log.parent / "prefect")
        env["PYTHONPATH"] = os.pathsep.join(sys.path)
        return self.enter_context(supervised(command, env, self.log))


def wait_until(has_happened):
    deadline = time.monotonic() + PATIENCE_S
    while not has_happened():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    with Dask(tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture
def closed():
    """An address on loopback at which nothing listens."""
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{not_listening.getsockname()[1]}"


@pytest.fixture
def job(workspace, closed):
    """A running job, whose Prefect server no worker can reach."""
    with temporary_settings({PREFECT_API_URL: f"http://{closed}/api"}):
        job = Job.new(workspace, "features")
        with job.running():
            yield job


def refusal(job, address):
    write_settings(job.workspace, {"machine": {"dask": address}})
    with pytest.raises(EarmarkError) as refused, executor_for(job):
        pass
    assert refused.value.exit_status == 1  # So that `retry` takes the job up.
    return str(refused.value)


@pytest.mark.parametrize("address", ["host", "http://host:8786", "tcp://host:99999", ""])
def test_what_is_no_schedulers_address_is_refused(earmark, workspace, address):
    write_settings(workspace, {"machine": {"dask": address}})
    assert "machine.dask should be a scheduler's address" in earmark("pipeline", status=2).err


def test_a_missing_extra_is_named(job, closed, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_dask", None)
    assert "[dask]" in refusal(job, closed)


def test_a_scheduler_that_is_down_is_named(job, closed, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.2)
    assert f"No Dask scheduler answers at tcp://{closed}" in refusal(job, f"tcp://{closed}")


def test_a_port_that_says_nothing_is_not_waited_for_for_ever(job, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_S", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "No Dask scheduler" in refusal(job, f"127.0.0.1:{silent.getsockname()[1]}")


def test_tls_without_certificates_is_refused(job, closed):
    assert "needs certificates" in refusal(job, f"tls://{closed}")


def test_a_cluster_with_no_workers_is_not_waited_for_for_ever(job, dask, monkeypatch):
    monkeypatch.setattr(cluster, "_NO_WORKERS_S", 0)
    assert "has no workers" in refusal(job, dask.address)


def test_a_cluster_that_loses_a_worker_gives_a_local_runs_results(
    earmark, prefect, workspace, dask, tmp_path, monkeypatch
):
    rows = ["source,labels,split"]
    for label, hz in PITCHES.items():
        for take, split in enumerate(["train", "train", "val", "test"]):
            write_tone(tmp_path / f"{label}{take}.wav", hz + take, 0.6, rate=22_050, seed=hz + take)
            rows.append(f"{label}{take}.wav,{label},{split}")
    (tmp_path / "tones.csv").write_text("\n".join(rows))
    (tmp_path / "watcher.py").write_text(WATCHER.format(port=urlsplit(prefect).port))
    earmark("import", "csv", tmp_path / "tones.csv", "--name", "tones")
    local = WorkspaceDir.at(shutil.copytree(workspace.root, tmp_path / "local"))
    write_settings(workspace, {"machine": {"dask": dask.address}})
    monkeypatch.setattr(detection, "_SHARD_CLIPS", 4)
    monkeypatch.setattr(
        "earmark.flows.study.report_study", lambda *_, **__: None
    )  # Figures are slow.
    monkeypatch.setattr("earmark.flows.study.report", lambda *_: None)

    def work(folder):
        study = ["corruption", "tones", "--rates", 50, "--seeds", 1, "--epochs", 3]
        said = earmark("study", *study, "-w", folder.root).err
        return said + earmark("detect", "corruption-r0-seed0", "tones", "-w", folder.root).err

    over = threading.Event()

    def kill_the_first_to_finish_an_epoch():
        wait_until(lambda: "EPOCH" in dask.log.read_text() or over.is_set())
        os.kill(int(dask.log.read_text().split("EPOCH")[1].split()[0]), signal.SIGKILL)

    dask.add_workers(2, "--preload", tmp_path / "watcher.py")
    with ThreadPoolExecutor() as background:
        killing = background.submit(kill_the_first_to_finish_an_epoch)
        try:
            assert "Training 2 runs on the cluster" in work(workspace)
        finally:
            over.set()
        killing.result()
    earmark("fetch", "tones", "-w", local.root)  # Once checked, it is resampled as on a cluster.
    work(local)

    assert "Remove worker" in dask.log.read_text()
    assert "TRESPASS" not in dask.log.read_text()
    assert cached(workspace) == cached(local)
    for select in RESULTS:
        found, expected = (
            database.rows(each, f"FROM ({select}) ORDER BY ALL") for each in (workspace, local)
        )
        assert found == expected != []


def cached(workspace):
    """The resampled audio's bytes, and each block of features, whichever shard it is in."""
    audio = {file.name: file.read_bytes() for file in workspace.cache.glob("audio/*.parquet")}
    blocks = {
        (file.parent.name, *row.values())
        for file in workspace.cache.glob("features/*/*.parquet")
        for row in pq.ParquetFile(file).read().to_pylist()
    }
    assert len(audio) == 12 <= len(blocks)
    return audio, blocks


class TestWithAWorker:
    @pytest.fixture(autouse=True)
    def _has_one(self, dask, workspace):
        write_settings(workspace, {"machine": {"dask": dask.address}})
        if "Registered to" not in dask.log.read_text():
            dask.add_workers(1)

    def test_another_version_of_earmark_is_refused(self, job, dask, monkeypatch):
        monkeypatch.setattr(cluster, "BUILD", "earmark 9.9")
        assert "but this is earmark 9.9" in refusal(job, dask.address)

    def test_a_workspace_that_it_cannot_see_is_refused(self, job, dask):
        (job.workspace.locks / "attempts" / job.attempt).unlink()  # As in a mere copy of it.
        assert f"cannot see {job.workspace.root}" in refusal(job, dask.address)

    def test_audio_that_it_cannot_see_is_not_taken_for_lost(self, job, tmp_path):
        shard = Shard("wait", [tmp_path / "ended"], reads=[tmp_path / "dog.wav"])
        with (
            pytest.raises(EarmarkError, match=r"cannot read .*dog\.wav"),
            executor_for(job) as pool,
        ):
            list(pool.run(endless, [shard], print))

    def test_ctrl_c_stops_what_it_is_doing(self, job, tmp_path):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background run ignores it.
        with pytest.raises(KeyboardInterrupt), executor_for(job) as pool:
            list(
                pool.run(
                    endless, [Shard("wait", [tmp_path / "ended"])], once(signal.SIGINT, os.getpid())
                )
            )
        wait_until((tmp_path / "ended").exists)

    def test_the_schedulers_death_ends_the_job(self, job, dask, tmp_path, monkeypatch):
        monkeypatch.setattr(cluster, "_CONNECT_S", 2)
        [scheduler] = psutil.Process(dask.scheduler.pid).children()
        kill = once(signal.SIGKILL, scheduler.pid)
        with pytest.raises(EarmarkError, match="has stopped answering"), executor_for(job) as pool:
            list(pool.run(endless, [Shard("wait", [tmp_path / "ended"])], kill))
        wait_until((tmp_path / "ended").exists)


def once(signal_number, pid):
    """In place of a progress bar: send a signal at the first sign of progress."""
    unsent = [signal_number]
    return lambda _: unsent and os.kill(pid, unsent.pop())
