"""`train` and `evaluate`, on one-second tones and real Prefect."""

import shutil

import numpy as np
import pytest
import soundfile
from kit import PITCHES, files_in, write_label_folders, write_tone
from sklearn.metrics import average_precision_score, roc_auc_score

from earmark.audio import resample
from earmark.audio.feature_cache import FeatureCache
from earmark.runs import detection, selection
from earmark.sandbox import synth

pytestmark = pytest.mark.slow

WORK_DONE = "SELECT stage FROM stages ORDER BY started_at"


@pytest.fixture
def sounds(earmark, tmp_path):
    folder = write_label_folders(tmp_path / "sounds")
    earmark("import", "folder", folder, "--name", "tones")
    return folder


def train(earmark, dataset="tones", *options, name="m", status=0):
    return earmark("train", dataset, "--name", name, "--epochs", 1, *options, status=status)


def import_rows(earmark, folder, name, *rows):
    (path := folder / f"{name}.csv").write_text("\n".join(["source,labels,split,group", *rows]))
    earmark("import", "csv", path, "--name", name)


def test_the_metrics_are_scikit_learns_on_the_stored_scores(earmark, rows, tmp_path):
    sounds = write_label_folders(tmp_path / "sounds", per_label=10)
    for take in range(4):  # Sounds under the wrong label keep the metrics away from 1.
        write_tone(sounds / "chirp" / f"{take}.wav", PITCHES["whistle"], seed=take)
    earmark("import", "folder", sounds, "--name", "tones")
    earmark("import", "folder", write_label_folders(tmp_path / "more", 16, 0.5), "--name", "x")
    earmark("train", "tones", "--name", "m", "--epochs", 3)
    earmark("evaluate", "m", "x")

    [(best,)] = rows("SELECT best_epoch FROM runs")
    assert rows("SELECT epoch FROM epochs ORDER BY val_map DESC, val_loss LIMIT 1") == [(best,)]
    stored = rows(
        """SELECT scores.label, clip_id, score, labels.label IS NOT NULL
        FROM scores LEFT JOIN labels USING (dataset, clip_id, label) ORDER BY ALL"""
    )
    labels, clip_ids = sorted(PITCHES), sorted({row[1] for row in stored})
    scores, truth = (np.reshape([row[i] for row in stored], (3, -1)).T for i in (2, 3))
    assert clip_ids == sorted(
        row[0] for row in rows("SELECT clip_id FROM clips WHERE dataset = 'x' AND split = 'test'")
    )
    expected = {
        ("map", None): average_precision_score(truth, scores),
        ("mauc", None): roc_auc_score(truth, scores),
        ("accuracy", None): np.mean(scores.argmax(axis=1) == truth.argmax(axis=1)),
    }
    precisions = {}
    for column, label in enumerate(labels):
        expected["ap", label] = average_precision_score(truth[:, column], scores[:, column])
        expected["auc", label] = roc_auc_score(truth[:, column], scores[:, column])
        ranked = truth[np.argsort(-scores[:, column], kind="stable"), column]
        for k in range(1, len(ranked) + 1):
            precisions[label, k] = ranked[:k].mean()
            precisions[None, k] = precisions.get((None, k), 0) + ranked[:k].mean() / 3
    for select, wanted in [
        ("SELECT metric, label, value FROM metrics", expected),
        ("SELECT label, k, precision FROM precision_at_k", precisions),
    ]:
        assert {(a, b): value for a, b, value in rows(select)} == pytest.approx(wanted)


def test_work_is_done_once_and_only_what_changed_is_redone(earmark, workspace, rows, sounds):
    def new_work(*command):
        before = len(rows(WORK_DONE))
        earmark(*command)
        return [stage for (stage,) in rows(WORK_DONE)[before:]]

    again = ("train", "tones", "--name", "m", "--epochs", 1)
    assert new_work(*again) == ["check", "train"]  # The check also caches the log-mels.
    assert new_work("evaluate", "m", "tones") == ["features", "evaluate"]  # The test split's.
    [weights] = workspace.runs.glob("*/weights.safetensors")
    first = weights.read_bytes()

    shutil.rmtree(workspace.cache)
    assert new_work(*again) + new_work("evaluate", "m", "tones") == []

    weights.unlink()
    assert new_work(*again) == ["features", "train"]
    assert weights.read_bytes() == first
    assert rows("SELECT run_version FROM runs") == [(1,)]

    [(edited,)] = rows("SELECT min(clip_id) FROM clips WHERE split = 'train'")
    write_tone(sounds / edited, 5000, rate=22_050)
    assert new_work(*again) == ["check", "resample", "features", "train"]
    assert rows("SELECT run_version FROM runs ORDER BY ALL") == [(1,), (2,)]

    assert "epochs = 1, not 2" in earmark(*again[:-1], 2, status=2).err
    assert "weights are copied" in train(earmark, name="twin").err


def test_an_unreadable_file_is_a_row_with_a_reason_and_the_rest_go_on(earmark, rows, sounds):
    (sounds / "chirp" / "0.wav").write_text("not audio")
    (sounds / "chirp" / "1.wav").unlink()
    write_tone(sounds / "chirp" / "2.wav", seconds=0.05)
    earmark("features", "tones")
    assert rows("SELECT clip_id, reason[:22] FROM clips WHERE status <> 'ready' ORDER BY 1") == [
        ("chirp/0.wav", "the file cannot be dec"),
        ("chirp/1.wav", "the file is missing, o"),
    ]


def test_leaks_are_left_out_of_training_or_else_of_the_test(earmark, rows, sounds):
    shutil.copy(sounds / "whistle" / "4.wav", sounds / "copy.wav")
    import_rows(
        earmark,
        sounds,
        "listed",
        *("chirp/0.wav,chirp,train,a", "whistle/0.wav,whistle,train,b"),
        *("chirp/1.wav,chirp,train,shared", "copy.wav,whistle,train,"),
        *("chirp/2.wav,chirp,val,", "whistle/2.wav,whistle,val,"),
        *("chirp/4.wav,chirp,test,shared", "whistle/4.wav,whistle,test,"),
    )
    assert "2 training clips share a recording" in train(earmark, "listed").err
    trained_on = rows("SELECT clip_id FROM run_clips WHERE split = 'train' ORDER BY 1")
    assert trained_on == [("chirp/0.wav",), ("whistle/0.wav",)]
    assert "on 2 test clips" in earmark("evaluate", "m", "listed").out

    import_rows(
        earmark,
        sounds,
        "other",
        *("chirp/0.wav,CHIRP,test,", "whistle/1.wav,Whistle,test,b"),
        *("chirp/3.wav,CHIRP,test,", "low hum/0.wav,low_hum,test,"),
    )
    said = earmark("evaluate", "m", "other").out
    assert "2 test clips share a recording with the run's training clips" in said
    assert "no positive test clip: Whistle" in said
    assert "not trained on them: low_hum" in said
    assert rows("SELECT DISTINCT clip_id FROM scores WHERE dataset = 'other' ORDER BY 1") == [
        ("chirp/3.wav",),
        ("low hum/0.wav",),
    ]

    import_rows(earmark, sounds, "alien", "chirp/3.wav,cat,test,")
    assert "no label in common" in earmark("evaluate", "m", "alien", status=2).err


def test_with_official_folds_an_overlap_is_only_reported(earmark, rows, tmp_path):
    for label, hz in PITCHES.items():
        for fold, recording in [(1, hz), (2, hz + 1), (3, hz)]:
            write_tone(tmp_path / "esc" / label / f"{fold}-{recording}-A.wav", hz, seed=fold)
    earmark("import", "esc", tmp_path / "esc", "--name", "esc", "--folds", "1/2/3")
    assert "3 training clips share" in train(earmark, "esc").err
    assert "This data leakage is in the official folds" in earmark("evaluate", "m", "esc").out
    assert rows("SELECT n_clips, left_out, overlap FROM evaluations") == [(3, 0, 3)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (["train", "tone", "--name", "m"], 'No dataset "tone". Did you mean "tones"?'),
        (["train", "tones@2", "--name", "m"], "The latest is tones@1"),
        (["train", "tones", "--name", "m@1"], "cannot name a run"),
        (["train", "tones", "--name", "m", "--epochs", "0"], "epochs should be greater than 0"),
        (["train", "all-train", "--name", "m"], "has no validation clips"),
        (["train", "remote", "--name", "m"], "Run `earmark fetch remote`"),
        (["train", "tones", "--name", "m", "--val", "remote"], "no label in common"),
        (["evaluate", "m", "tones"], 'No run "m"'),
        (["features", "nothing"], 'No dataset "nothing"'),
        (["pipeline"], 'No dataset "web"'),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(earmark, workspace, sounds, command, message):
    earmark("import", "folder", sounds, "--name", "all-train", "--split", "train")
    remote = ("http://127.0.0.1:9/a.wav,cat,train,", "http://127.0.0.1:9/b.wav,cat,val,")
    import_rows(earmark, sounds, "remote", *remote)
    before = files_in(workspace.root)
    [line] = earmark(*command, status=2).err.splitlines()
    assert message in line
    assert files_in(workspace.root) == before


def test_validation_audio_is_kept_from_the_test_and_a_lost_label_is_named(earmark, rows, sounds):
    for seed, name in enumerate(["one", "two"]):
        talk = synth.babble(np.random.default_rng(seed), np.arange(3 * 44_100) / 44_100)
        for file, trim in {f"{name}.wav": 0, f"{name}-copy.wav": 5000}.items():
            soundfile.write(sounds / file, 0.2 * talk[trim:] / talk.max(), 44_100)
    import_rows(
        earmark,
        sounds,
        "listed",
        *("chirp/0.wav,chirp,train,a", "whistle/0.wav,whistle,train,shared"),
        *("one.wav,chirp,val,b", "two.wav,chirp,val,c"),
        *("one-copy.wav,chirp,test,d", "whistle/4.wav,whistle,test,shared"),
    )
    said = train(earmark, "listed").err
    assert "1 validation clip shares a recording with test clips, and is left out" in said
    assert "the run will not know it: whistle." in said
    assert rows("SELECT clip_id FROM run_clips WHERE split = 'val'") == [("two.wav",)]

    import_rows(earmark, sounds, "other", "two-copy.wav,chirp,test,x", "chirp/3.wav,chirp,test,y")
    earmark("evaluate", "m", "other")
    assert rows("SELECT clip_id FROM scores WHERE dataset = 'other'") == [("chirp/3.wav",)]


def test_the_cache_can_be_deleted_at_any_step_of_a_job(earmark, workspace, sounds, monkeypatch):
    def delete_once_before(owner, name):
        def deleting(*arguments):
            monkeypatch.setattr(owner, name, real)
            shutil.rmtree(workspace.cache)
            return real(*arguments)

        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, deleting)

    write_label_folders(sounds, seconds=0.5, rate=22_050)
    delete_once_before(resample, "samples_between")  # Its file is open, and empty so far.
    delete_once_before(selection, "features")
    delete_once_before(FeatureCache, "read")
    delete_once_before(detection, "commit")
    assert "The cache was deleted" in train(earmark).err
    assert "chirp/0.wav" in earmark("detect", "m", "tones", "--threshold", 0).out
