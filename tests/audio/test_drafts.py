"""The decoding that checks a file also fills the cache."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

from earmark.audio import verify
from earmark.datasets import catalog, local_files
from earmark.workspace.settings_file import write_settings

pytestmark = pytest.mark.slow


def imported(earmark, path, row="{},noise,,"):
    (listed := path.parent / "d.csv").write_text(
        "source,labels,start_s,end_s\n" + row.format(f'"{path}"')
    )
    earmark("import", "csv", listed, "--name", "d")


def stages(rows):
    return [stage for (stage,) in rows("SELECT stage FROM stages ORDER BY started_at")]


def stored_features(workspace):
    tables = map(pq.read_table, workspace.cache.glob("features/*/*"))
    return [row for table in tables for row in table.to_pylist()]


def assert_as_from_the_later_stages(earmark, workspace, spec="walnet"):
    drafted = stored_features(workspace)
    shutil.rmtree(workspace.cache)
    earmark("features", "d", "--spec", spec)
    assert drafted == stored_features(workspace) != []


@pytest.mark.parametrize(("spec", "later"), [("walnet", []), ("piczak", ["features"])])
def test_one_decoding_gives_the_features_that_the_later_stages_would(
    earmark, workspace, rows, tmp_path, spec, later
):
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (400_000, 2))
    soundfile.write(tmp_path / "a.wav", noise, 48_000)
    imported(earmark, tmp_path / "a.wav")
    earmark("features", "d", "--spec", spec)
    assert stages(rows) == ["check", *later]
    assert_as_from_the_later_stages(earmark, workspace, spec)


@pytest.mark.parametrize(
    ("samples", "subtype", "gain"),
    [
        (9, "PCM_16", 1),
        (256 * 512, "PCM_16", 1),
        (512 * 512 - 1, "PCM_16", 1),
        (9999, "FLOAT", 1),
        (9999, "FLOAT", 3),
    ],
)
def test_so_it_does_at_the_edge_of_a_block_and_at_full_scale(
    earmark, workspace, tmp_path, samples, subtype, gain
):
    tone = gain * np.sin(np.arange(samples) * np.pi / 8)
    soundfile.write(tmp_path / "a.wav", tone, 44_100, subtype)
    imported(earmark, tmp_path / "a.wav")
    earmark("features", "d")
    assert_as_from_the_later_stages(earmark, workspace)


@pytest.mark.parametrize(
    ("gains", "row", "cached"),
    [((1, -1), "{},noise,,", 1), ((1, 1), "{},noise,0,1", 1), ((0, 0), "{},noise,,", 0)],
    ids=["channels that cancel", "a short clip", "silence"],
)
def test_the_check_caches_nothing_that_is_wrong_or_unused(
    earmark, workspace, rows, tmp_path, gains, row, cached
):
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (80_000, 1))
    soundfile.write(tmp_path / "a.wav", noise * gains, 8000)
    imported(earmark, tmp_path / "a.wav", row)
    earmark("features", "d")
    assert stages(rows) == ["check", *["resample", "features"] * cached]
    assert len(list(workspace.cache.glob("features/*/*"))) == cached


@pytest.mark.parametrize("spec", ["walnet", "piczak"])
def test_the_check_caches_nothing_beyond_the_budget(earmark, workspace, rows, tmp_path, spec):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).uniform(-1, 1, 160_000), 8000)
    imported(earmark, tmp_path / "a.wav")
    write_settings(workspace, {"machine": {"disk_budget_gb": 0.0003}})
    assert "machine.disk_budget_gb" in earmark("features", "d", "--spec", spec, status=1).err
    assert rows("SELECT status FROM clips") == [("ready",)]
    assert not list(workspace.cache.rglob("*.*"))


def test_only_the_splits_that_a_job_reads_are_cached(earmark, workspace, tmp_path):
    def add(name, splits):
        lines = ["source,labels,split"]
        for n, split in enumerate(splits):
            noise = np.random.default_rng([len(name), n]).uniform(-0.3, 0.3, 8000)
            soundfile.write(tmp_path / f"{name}-{'abcd'[n]}.wav", noise, 8000)
            lines.append(f"{name}-{'abcd'[n]}.wav,noise,{split}")
        (tmp_path / "list.csv").write_text("\n".join(lines))
        earmark("import", "csv", tmp_path / "list.csv", "--name", name, "--no-group")

    add("old", ["train", "train", "val", "test"])
    earmark("train", "old", "--name", "run", "--model", "walnet", "--epochs", 1)
    assert len(stored_features(workspace)) == 3
    add("newer", ["train", "train", "val", "test"])
    earmark("detect", "run", "newer", "--split", "test")
    assert len(stored_features(workspace)) == 3 + 1


def test_a_file_keeps_the_length_that_an_older_decoder_gave_it(
    earmark, workspace, rows, tmp_path, monkeypatch
):
    def with_padding(*arguments, **options):
        return replace(verify.verify(*arguments, **options), duration_s=1.02)

    soundfile.write(tmp_path / "a.wav", np.full(8000, 0.5), 8000)
    imported(earmark, tmp_path / "a.wav")
    with monkeypatch.context() as patch:
        patch.setattr(local_files, "verify", with_padding)
        local_files.check_now(workspace, catalog.find(workspace, "d"))
    (tmp_path / "a.wav").rename(tmp_path / "unmounted")
    local_files.check_now(workspace, catalog.find(workspace, "d"))
    os.utime((tmp_path / "unmounted").rename(tmp_path / "a.wav"), (0, 0))
    local_files.check_now(workspace, catalog.find(workspace, "d"))
    assert rows("SELECT modified_ns, duration_s FROM files") == [(0, 1.02)]
