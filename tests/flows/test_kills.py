"""`kill -9` and a full disk, each followed by `earmark retry`, end like an undisturbed run."""

import errno
import json
import os
import shutil
import subprocess
from collections import Counter

import crashes
import pytest
import torch
from crashes import started

from earmark.audio import features, resample
from earmark.nn import training
from earmark.sources.client import YtDlpClient
from earmark.workspace import WorkspaceDir
from earmark.workspace.store import Store

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_report")]


@pytest.fixture(scope="module")
def site():
    with crashes.tiny_site() as site:
        yield site


@pytest.fixture(scope="module")
def undisturbed(site, prefect_api, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    workspace = WorkspaceDir.at(folder / "workspace")
    crashes.set_up(workspace, site)
    with started(workspace, "pipeline", prefect_api, folder / "log") as command:
        command.finish()
    return crashes.results(workspace)


def test_kills_while_fetching_training_and_scoring_change_nothing(
    workspace, site, undisturbed, prefect, earmark, rows, tmp_path
):
    crashes.set_up(workspace, site)
    log = tmp_path / "log"
    with started(workspace, "pipeline", prefect, log) as command:
        command.wait_until(lambda: crashes.has_part(workspace, "fetches"))
        command.kill()
    finished = crashes.finished_downloads(workspace, site)
    assert finished
    assert "Next: earmark retry" in earmark("status").out

    with started(workspace, "retry", prefect, log) as command:
        command.wait_until(lambda: crashes.has_checkpoint(workspace))
        command.kill()
    finished = Counter({**crashes.finished_downloads(workspace, site), **finished})
    earmark("gc")
    [checkpoint] = workspace.cache.glob("checkpoints/*")
    before_the_kill = torch.load(checkpoint)["state"]["history"]

    with started(workspace, "retry", prefect, log) as command:
        command.wait_until(lambda: "Scoring" in command.output)
        command.kill()
    earmark("retry")

    crashes.assert_recovered(workspace, site, undisturbed, finished)
    # No epoch that was run again would take the very same time.
    timed = rows("SELECT seconds FROM epochs ORDER BY epoch")[: len(before_the_kill)]
    assert timed == [(epoch["seconds"],) for epoch in before_the_kill]


class TestOnASmallDisk:
    @pytest.fixture
    def disk(self, tmp_path):
        disk = tmp_path / "disk"
        disk.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=450m", "tmpfs", disk]
        if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("needs the right to mount a tmpfs")
        yield disk
        subprocess.run(["umount", "--lazy", disk], check=True)

    @pytest.fixture
    def workspace(self, disk, site):
        workspace = WorkspaceDir.at(disk / "workspace")
        crashes.set_up(workspace, site)
        return workspace

    def test_filling_it_at_any_stage_loses_nothing(
        self, disk, workspace, site, undisturbed, prefect, earmark, rows, monkeypatch
    ):
        moments = {
            "download": (
                YtDlpClient,
                "_transfer",
                lambda *_: crashes.has_part(workspace, "fetches"),
            ),
            "resample": (resample, "resample", lambda *_: True),
            "features": (features, "compute", lambda *_: True),
            "checkpoint": (
                training,
                "save_checkpoint",
                lambda *_: crashes.has_checkpoint(workspace),
            ),
            "commit": (Store, "commit", lambda _, part_id, *__: part_id.startswith("run/")),
        }
        finished = Counter()
        for moment, (owner, name, is_time) in moments.items():
            with monkeypatch.context() as patch:
                patch.setattr(owner, name, filling(disk, getattr(owner, name), is_time))
                ran = earmark("pipeline" if moment == "download" else "retry", status=1)
            assert "`earmark gc`" in ran.err, moment
            assert "Traceback" not in ran.err, moment
            assert rows("FROM fetches WHERE outcome <> 'ok'") == [], moment
            finished = Counter({**crashes.finished_downloads(workspace, site), **finished})

            fill(disk)
            status = json.loads(earmark("status", "--format", "json").out)
            assert [line["bytes"] for line in status if line["name"] == "free"] == [0]
            assert "`earmark gc`" in earmark("retry", status=1).err
            earmark("gc")
            (disk / "ballast").unlink()
        earmark("retry")
        crashes.assert_recovered(workspace, site, undisturbed, finished)

    def test_filling_it_under_prefects_own_database_loses_nothing(
        self, disk, workspace, site, undisturbed, tmp_path, monkeypatch
    ):
        # From the first commit on, no download is answered until the disk is full.
        answer = filling(disk, site.respond, lambda *_: crashes.has_part(workspace, "fetches"))
        monkeypatch.setattr(site, "respond", answer)
        crashes.set_up(workspace, site, dask="tcp://127.0.0.1:1")  # So it starts its own server.
        with started(workspace, "pipeline", None, tmp_path / "log") as command:
            command.wait_until(lambda: crashes.has_part(workspace, "fetches"))
            while command.process.poll() is None:
                fill(disk)
                command.wait_until(lambda: command.process.poll() or shutil.disk_usage(disk).free)
            command.finish(status=1)
        assert "`earmark gc`" in command.output
        finished = crashes.finished_downloads(workspace, site)
        monkeypatch.undo()
        (disk / "ballast").unlink()
        crashes.set_up(workspace, site)
        with started(workspace, "retry", None, tmp_path / "log") as command:
            command.finish()
        crashes.assert_recovered(workspace, site, undisturbed, finished)


def test_the_budget_stops_a_pipeline_before_it_is_passed(
    workspace, site, undisturbed, prefect, earmark, rows
):
    crashes.set_up(workspace, site, disk_budget_gb=0.02)
    ran = earmark("pipeline", status=1)
    assert "machine.disk_budget_gb (0.02) is reached" in ran.err
    assert sum(file.stat().st_size for file in workspace.root.rglob("*")) < 0.02e9
    assert rows("SELECT stage FROM stages WHERE status <> 'done'") == [("train",)]
    finished = crashes.finished_downloads(workspace, site)

    crashes.set_up(workspace, site, disk_budget_gb=1)
    assert "has changed" not in earmark("retry").err
    crashes.assert_recovered(workspace, site, undisturbed, finished)


def fill(disk):
    with (disk / "ballast").open("ab") as ballast:
        while free := shutil.disk_usage(disk).free:
            try:
                os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, free)
            except OSError as error:  # Another writer took some of it first.
                if error.errno != errno.ENOSPC:
                    raise


def filling(disk, function, is_time):
    """The real function, but the disk fills just before it is called."""

    def on_a_full_disk(*arguments, **options):
        if is_time(*arguments):
            fill(disk)
        return function(*arguments, **options)

    return on_a_full_disk
