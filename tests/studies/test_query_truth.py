"""`earmark study query-truth`, with the real Piczak CNN at toy size."""

import csv
import json

import pytest
from kit import files_in, tiny_design, write_label_folders
from sklearn.metrics import confusion_matrix

from earmark.nn import piczak
from earmark.sandbox import synthetic_datasets

pytestmark = pytest.mark.slow

STUDY = ("study", "query-truth", "--epochs", 2)


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr(piczak, "HIDDEN", 64)
    design = tiny_design(videos_per_label=6, video_s=(5, 6), wrong_hits=0.4, density=0.3)
    monkeypatch.setattr(synthetic_datasets, "study_design", lambda *_: design)


def test_on_the_sandbox_it_draws_the_query_curves_and_then_the_simulated_ones(
    earmark, workspace, rows
):
    said = earmark(*STUDY).out
    assert "earmark review" in said
    assert "Simulated annotators" not in said
    assert rows("SELECT DISTINCT truth FROM precision_at_k WHERE judged > 0") == [("label",)]
    assert rows("SELECT model, study FROM runs") == [("piczak", "query-truth")]
    hop_s, length_s = 10 * 512 / 22_050, 101 * 512 / 22_050
    first = rows("SELECT start_s, end_s FROM detections ORDER BY clip_id, start_s LIMIT 2")
    assert first == [(0, round(length_s, 3)), (round(hop_s, 3), round(hop_s + length_s, 3))]

    assert "Simulated annotators" in earmark(*STUDY, "--simulate-raters", 0).out
    assert rows("SELECT DISTINCT simulated, rater LIKE 'simulated-_' FROM votes") == [(True, True)]
    assert rows("SELECT DISTINCT truth, votes FROM verdicts") == [("simulated", 3)]
    events = rows("SELECT item_id, start_s, end_s, label FROM events WHERE label IS NOT NULL")
    verdicts = rows("SELECT item_id, start_s, end_s, label, present FROM verdicts")
    assert {present for *_, present in verdicts} == {True, False}
    for item, start_s, end_s, label, present in verdicts:
        heard = [
            min(e, end_s) - max(s, start_s)
            for i, s, e, each in events
            if (i, each) == (item, label)
        ]
        assert max(heard, default=0) > 0 if present else max(heard, default=0) < 0.25

    out = workspace.root / "studies" / "query-truth"
    curves = list(csv.DictReader((out / "precision_at_k.csv").read_text().splitlines()))
    assert {row["truth"] for row in curves if row["precision"]} == {"label", "simulated"}
    assert all((out / f"{name}.png").exists() for name in ("segment-combined", "accuracy"))
    assert "Query or annotators" in workspace.report.read_text()
    before = files_in(workspace.root)
    earmark(*STUDY, "--simulate-raters", 0)
    assert files_in(workspace.root) == before


@pytest.mark.usefixtures("blank_report")
def test_each_model_is_run_only_on_the_videos_of_its_own_labels(earmark, rows, tmp_path):
    write_label_folders(tmp_path, per_label=7, seconds=0.5)
    splits = list(enumerate(["train", "train", "val", "test", "test"]))
    lists = {
        "high": [f"{t}/{n}.wav,{t},{s}" for t in ("chirp", "whistle") for n, s in splits],
        "low": [f"{t}/{n}.wav,{t},{s}" for t in ("low hum", "whistle") for n, s in splits],
        "web": ["chirp/5.wav,Chirp,", "whistle/5.wav,Whistle,", "low hum/5.wav,low_hum,"],
    }
    for name, lines in lists.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["source,labels,split", *lines]))
        earmark("import", "csv", tmp_path / f"{name}.csv", "--name", name)

    assert "(combined)" in earmark(*STUDY, "high", "low", "--crawl", "web").out
    heard = "SELECT run, list(clip_id ORDER BY clip_id) FROM detections GROUP BY run ORDER BY run"
    assert rows(heard) == [
        ("query-truth-high", ["chirp/5.wav", "whistle/5.wav"]),
        ("query-truth-low", ["low hum/5.wav", "whistle/5.wav"]),
    ]

    answers = rows(
        "SELECT any_value(label) FILTER (positive), arg_max(label, score) FROM scores "
        "WHERE dataset = 'high' GROUP BY clip_id"
    )
    labels = ["chirp", "whistle"]
    matrix = confusion_matrix(*zip(*answers, strict=True), labels=labels)
    cells = json.loads(earmark("sql", "confusion", "--format", "json").out)
    assert {(c["label"], c["predicted"]): c["clips"] for c in cells if c["dataset"] == "high"} == {
        (labels[row], labels[column]): matrix[row, column]
        for row, column in zip(*matrix.nonzero(), strict=True)
    }

    with (tmp_path / "web.csv").open("a") as file:
        file.write("\nchirp/6.wav,Chirp,")
    earmark("import", "csv", tmp_path / "web.csv", "--name", "web")
    said = earmark(*STUDY, "high", "low", "--crawl", "web").err
    assert said.count("Scoring the segments") == said.count("Scoring the segments of 1 clip ") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tones"], "--crawl DS"),
        (["--crawl", "tones"], "both datasets or neither"),
        (["--seeds", 2], "does not take --seeds"),
        (["--simulate-raters", 10], "from 0 to 0.5"),
        (["tones", "--crawl", "tones"], "cannot be both"),
        (["tones", "--crawl", "other"], "no video for any label"),
        (["tones", "--crawl", "one"], 'has only "chirp"'),
        (["tones", "--crawl", "copy", "--simulate-raters", 0], "only on the mock video site"),
    ],
)
def test_a_mistake_changes_nothing(earmark, workspace, tmp_path, arguments, message):
    for name in ("tones", "copy"):
        earmark(
            "import", "folder", write_label_folders(tmp_path / "all", seconds=0.1), "--name", name
        )
    for name, label in (("other", "cough"), ("one", "Chirp")):
        (tmp_path / "list.csv").write_text(f"source,labels\nall/chirp/0.wav,{label}")
        earmark("import", "csv", tmp_path / "list.csv", "--name", name)
    before = files_in(workspace.root)
    assert message in earmark(*STUDY, *arguments, status=2).err
    assert files_in(workspace.root) == before
