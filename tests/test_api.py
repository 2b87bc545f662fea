"""earmark from Python."""

import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
from kit import files_in, write_tone
from torch.utils.data import DataLoader

from earmark import EarmarkError, InputError
from earmark import open as open_workspace
from earmark.audio import features
from earmark.audio.feature_cache import write_shard
from earmark.audio.specs import SPECS
from earmark.datasets import catalog, local_files
from earmark.sandbox import synth

CLIPS = [("a", 1, "low", "train"), ("b", 2, "high|low", "train"), ("c", 0.5, "", "train")]


@pytest.fixture
def opened(earmark, workspace, tmp_path):
    lines = ["source,labels,id,split", "aaaaaaaaaaa,low,unfetched,train"]
    for name, seconds, labels, split in [*CLIPS, ("d", 1, "rare", "test")]:
        write_tone(tmp_path / f"{name}.wav", 5000 if name == "b" else 200, seconds, seed=ord(name))
        lines.append(f"{name}.wav,{labels},{name},{split}")
    (tmp_path / "d.csv").write_text("\n".join(lines))
    earmark("import", "csv", tmp_path / "d.csv", "--name", "d")
    return open_workspace(workspace.root)


@pytest.fixture
def cached(opened, workspace):
    cache(workspace)
    return opened


def cache(workspace):
    """What `earmark features d` leaves, without the wait for Prefect."""
    local_files.check_now(workspace, catalog.find(workspace, "d"))
    clips, spec = catalog.load_clips(workspace, catalog.find(workspace, "d")), SPECS["walnet"]
    for missing in features.missing_blocks(workspace, clips, spec):
        write_shard(workspace.cache, spec, features.compute(missing, spec, workspace.cache))


def test_importing_earmark_loads_nothing_and_opening_loads_no_torch(opened):
    script = (
        "import sys; before = set(sys.modules); import earmark; print(set(sys.modules) - before)\n"
        "earmark.open().sql('FROM clips'); print({'torch', 'prefect'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "{'earmark'}\nset()\n"


def test_features_leave_out_the_leaks_that_train_leaves_out(earmark, workspace, tmp_path):
    def write(name, seed, trim=0):
        samples = synth.babble(np.random.default_rng(seed), np.arange(4 * 44_100) / 44_100)
        soundfile.write(tmp_path / f"{name}.wav", 0.2 * samples[trim:] / samples.max(), 44_100)

    for seed, name in enumerate(["train", "grouped", "val", "test"]):
        write(name, seed)
    write("train_copy", 3, trim=5000)
    write("val_copy", 3, trim=9000)
    splits = {"grouped": "train", "train_copy": "train", "val_copy": "val"}
    lines = [
        f"{file.name},{file.stem},talk,{splits.get(file.stem, file.stem)},"
        + ("val" if file.stem == "grouped" else file.stem)
        for file in tmp_path.glob("*.wav")
    ]
    (tmp_path / "d.csv").write_text("\n".join(["source,id,labels,split,group", *lines]))
    earmark("import", "csv", tmp_path / "d.csv", "--name", "d")
    cache(workspace)
    before, opened = files_in(workspace.root), open_workspace(workspace.root)
    for split in ("train", "val", "test"):
        assert opened.features("d", split=split).clip_ids == (split,)
    assert len(opened.features("d")) == 6
    assert files_in(workspace.root) == before


def test_a_query_takes_values_as_parameters(opened):
    asked = "SELECT clip_id FROM labels WHERE label = $query ORDER BY ALL"
    assert opened.sql(asked, query="low")["clip_id"].to_pylist() == ["a", "b", "unfetched"]
    assert len(opened.sql(asked, query="' OR true --")) == 0
    assert "dataset" in opened.sql("dataset_sizes").column_names
    with pytest.raises(InputError, match="parameters: query"):
        opened.sql(asked, other=1)


def test_a_workspace_that_is_not_there_is_refused_and_not_made(tmp_path):
    with pytest.raises(InputError, match="There is no workspace"):
        open_workspace(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_features_that_are_not_cached_name_the_command(opened, workspace):
    with pytest.raises(InputError, match=f"earmark features d@1 --spec piczak -w {workspace.root}"):
        opened.features("d", model="piczak")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"split": "dev"}, 'No split "dev"'),
        ({"split": "val"}, "has no val clips"),
        ({"model": "vgg"}, "model should be"),
        ({"encoder": "a/b"}, "uses no encoder"),
        ({"labels": "low"}, "should be a list"),
    ],
)
def test_a_wrong_argument_is_explained(opened, asked, message):
    with pytest.raises(InputError, match=message):
        opened.features("d", **asked)


def test_workers_give_padded_batches_with_each_clips_own_labels(cached):
    train = cached.features("d", split="train")
    assert train.labels == cached.features("d", split="test").labels == ("high", "low", "rare")
    first = train[0]  # So that the workers inherit an open file.
    batches = list(DataLoader(train, batch_size=2, num_workers=2, collate_fn=train.collate))
    assert [batch.clip_ids for batch in batches] == [["a", "b"], ["c"]]
    assert [batch.targets.tolist() for batch in batches] == [[[0, 1, 0], [1, 1, 0]], [[0, 0, 0]]]

    padded, lengths, *_ = batches[0]
    assert lengths.tolist() == [1 + 44_100 // 512, 1 + 88_200 // 512]
    assert padded.shape == (2, lengths[1], 128)
    assert torch.equal(padded[0, : lengths[0]], first.features)
    assert (padded[0, lengths[0] :] == -100).all()
    low, high = np.argmax(padded[:, 10].numpy(), axis=1)
    assert low < 10 < 64 < high


def test_features_can_be_sent_to_a_spawned_worker(cached):
    clips = cached.features("d", labels=["Rare", "unknown"])
    last = clips[-1]
    copy = pickle.loads(pickle.dumps(clips))
    assert torch.equal(copy[-1].features, last.features)
    assert copy[-1].targets.tolist() == [1, 0]


def test_a_cache_that_is_deleted_meanwhile_names_the_command(cached, workspace):
    clips = cached.features("d")
    shutil.rmtree(workspace.cache)
    with pytest.raises(EarmarkError, match="earmark features d@1"):
        clips[0]
