"""A workspace and a run's folder as commit 7f4e960 wrote them. See `write_format_1.py`."""

import json
import shutil
import tarfile
from pathlib import Path

import duckdb
import numpy as np
import pytest
from kit import files_in, write_tone

import earmark as api
from earmark.datasets import catalog
from earmark.workspace import database, store

pytestmark = pytest.mark.slow

# Of the 10 videos that the run scored, 8 are those that it was trained and validated on.
NOW_WITHOUT_LEAKS = {"top_segments": 18, "judgements": 36, "precision_at_k": 74}
STAGES = "SELECT job, stage FROM stages"
VERSIONS = "SELECT run, run_version FROM runs UNION SELECT dataset, version FROM datasets"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def expected(unpacked, workspace):
    """What that release made of it."""
    shutil.copytree(unpacked / "workspace", workspace.root)
    return json.loads((unpacked / "expected.json").read_text())


def test_every_view_has_its_rows_and_columns_and_reading_changes_nothing(
    earmark, workspace, expected
):
    before = files_in(workspace.root)
    for name, was in expected["views"].items():
        table = api.open(workspace.root).sql(f"FROM {name}")
        assert (name, len(table)) == (name, NOW_WITHOUT_LEAKS.get(name, was["rows"]))
        assert set(was["columns"]) <= set(table.column_names)
    assert "Next: earmark retry" in earmark("status").out
    assert files_in(workspace.root) == before
    assert "is consistent" in earmark("doctor").out
    earmark("report")


def test_the_printed_views_agree_with_earmarks_own_before_and_after_a_commit(
    earmark, workspace, expected
):
    def read(connection):
        counts = [f"SELECT count(*) FROM {name}" for name in expected["views"]]
        keys = "SELECT DISTINCT label, label_key(label) FROM labels ORDER BY ALL"
        return [connection.sql(select).fetchall() for select in [*counts, keys]]

    with database.connect(workspace) as connection:
        own = read(connection)
    for _ in range(2):
        with duckdb.connect() as client:
            client.execute(earmark("sql", "--views").out)
            assert read(client) == own
        workspace.store.commit("anything", {"events": []})
    stored = json.loads(workspace.store.manifest.read_text())["label_keys"]
    assert dict(own[-1]).items() <= stored.items()


@pytest.mark.parametrize("name", ["tagger", "walnet", "piczak", "exported-run"])
def test_each_run_finds_the_events_that_it_found_then(name, workspace, unpacked, expected):
    is_folder = name == "exported-run"
    run = api.load_run(unpacked / name) if is_folder else api.open(workspace.root).run(name)
    events = [vars(event) for event in run.tag(unpacked / "beep.wav", threshold=0)]
    then = expected["events"]["tagger" if is_folder else name]
    assert events == [pytest.approx(event, abs=1e-3) for event in then]


@pytest.mark.usefixtures("blank_report")
def test_it_can_be_worked_on_and_nothing_sound_is_made_again(earmark, workspace, rows):
    before, stages = set(rows(VERSIONS)), rows(STAGES)
    earmark("import", "folder", workspace.root / "tones", "--name", "tones")
    earmark("train", "tones", "--model", "walnet", "--name", "walnet", "--epochs", 1)
    earmark("evaluate", "walnet", "tones")
    assert set(rows(VERSIONS)) == before
    settings = workspace.settings_file.read_text()
    assert 'encoder = "encoder"' in settings
    workspace.settings_file.write_text(settings.replace('encoder = "encoder"', 'encoder = "auto"'))
    earmark("pipeline")  # The probe's embeddings have changed since.
    assert set(rows(VERSIONS)) - before == {("web-clean", 2), ("tagger", 2)}
    redone = {stage for job, stage in rows(STAGES) if (job, stage) not in stages}
    assert not redone & {"crawl", "fetch", "fingerprint"}

    before = set(rows(VERSIONS))
    assert "done" in earmark("retry").out
    assert set(rows(VERSIONS)) - before == {("unfinished", 1)}
    assert json.loads(workspace.store.manifest.read_text())["format"] == store.FORMAT
    earmark("export", "web", workspace.root.parent / "out")
    earmark("remove", "tones", "--yes")
    earmark("gc")
    earmark("doctor")


@pytest.mark.parametrize("name", ["tones", "other"])
def test_its_files_keep_their_splits_under_new_names(earmark, workspace, tmp_path, name):
    def splits(dataset):
        clips = catalog.stored_clips(workspace, catalog.find(workspace, dataset))
        return {(workspace.root / clip.path).read_bytes(): clip.split for clip in clips}

    before, moved = splits("tones"), (workspace.root / "tones").rename(tmp_path / "moved")
    (moved / "hum").rename(moved / "drone")
    for file in list(moved.glob("*/*")):
        file.rename(file.with_stem(f"{9 - int(file.stem)}"))
    write_tone(moved / "drone" / "new.wav", seconds=0.2)
    earmark("import", "folder", moved, "--name", name, "--replace")
    assert before.items() < splits(name).items()


def test_what_it_cached_from_a_wrong_decoding_is_not_used(earmark, workspace, rows):
    opened = api.open(workspace.root)
    for dataset in ("links", "misread"):
        with pytest.raises(api.InputError, match="not all cached"):
            opened.features(dataset, model="piczak")
        earmark("features", dataset, "--spec", "piczak")
        features = opened.features(dataset, model="piczak")
        assert len(features) == (4 if dataset == "misread" else 1)
        for log_mel, _, clip_id in features:
            beep = log_mel[-20].argmax()
            onset = np.argmax(log_mel[:, beep].numpy() > log_mel[-20, beep].item() - 10)
            times = np.array([onset, len(log_mel)]) / features.frames_per_s
            assert times == pytest.approx([2, 3], abs=0.15), clip_id
            assert log_mel[-20, beep + 15 :].max() < log_mel[-20, beep] - 30, (
                clip_id
            )  # Not clipped.
    [(seconds,)] = rows("SELECT duration_s FROM downloads WHERE item_id LIKE '%served.mp4'")
    assert seconds == pytest.approx(3, abs=0.15)
