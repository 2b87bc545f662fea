"""`earmark study`, at toy size."""

import csv

import pytest
from kit import PITCHES, files_in, write_label_folders, write_tone

from earmark.runs import training

pytestmark = pytest.mark.slow

TOY = ("--seeds", 2, "--epochs", 1)


def import_rows(earmark, path, name, rows):
    path.write_text("\n".join(["source,labels,start,end,split", *rows]))
    earmark("import", "csv", path, "--name", name)


@pytest.fixture
def tones(earmark, tmp_path):
    """Half a second of each of some two-second files."""
    write_label_folders(tmp_path, per_label=6, seconds=2)
    splits = ["train"] * 4 + ["val", "test"]
    rows = [f"{tone}/{n}.wav,{tone},0.5,1,{s}" for tone in PITCHES for n, s in enumerate(splits)]
    import_rows(earmark, tmp_path / "tones.csv", "tones", rows)


def test_an_interrupted_study_resumes_on_its_snapshot_of_inputs(
    earmark, workspace, rows, tmp_path, tones, monkeypatch
):
    late = tmp_path / "chirp" / "0.wav"
    late.rename(tmp_path / "away.wav")
    train, trained = training.train, []

    def stop_at_the_third(workspace, plan, device):
        trained.append(plan.inputs.name)
        if len(trained) == 3:
            raise training.EarmarkError("the power went")
        return train(workspace, plan, device)

    monkeypatch.setattr(training, "train", stop_at_the_third)
    earmark("study", "corruption", "tones", "--rates", "50", *TOY, status=1)
    (tmp_path / "away.wav").rename(late)
    said = earmark("retry").out
    assert "r = 50 (25 % moved)" in said
    assert said.endswith(f"The report is {workspace.report}\n")

    assert trained == [
        f"corruption-{r}" for r in ("r0-seed0", "r50-seed0", "r0-seed1", "r0-seed1", "r50-seed1")
    ]
    per_run = "SELECT DISTINCT count(*) FROM run_clips WHERE split = 'train' GROUP BY run"
    assert rows(per_run) == [(11,)]
    [(expected,)] = rows(
        "SELECT avg(value) FROM metrics JOIN runs USING (run) "
        "WHERE metric = 'map' AND study = 'corruption' AND condition = 'r50'"
    )
    out = workspace.root / "studies" / "corruption"
    summary = list(csv.DictReader((out / "summary.csv").read_text().splitlines()))
    assert [row["condition"] for row in summary] == ["r0", "r50"]
    assert float(summary[1]["map"]) == pytest.approx(expected)
    assert f"{expected:.3f} $\\pm$" in (out / "summary.tex").read_text()
    assert "r = 50 (25 % moved)" in (out / "summary.md").read_text()
    assert (out / "map.pdf").read_bytes().startswith(b"%PDF")
    assert "mAP drop with label noise" in workspace.report.read_text()


@pytest.mark.usefixtures("blank_report")
def test_density_widens_the_same_items_and_a_second_run_does_nothing(
    earmark, workspace, rows, tones
):
    study = ("study", "density", "tones", "--seeds", 1, "--epochs", 1)
    first = earmark(*study).out
    assert "One seed, so no confidence intervals" in first
    assert rows(
        """SELECT condition, count(*), any_value(end_s - start_s)
        FROM runs JOIN run_clips USING (run) JOIN clips USING (dataset, clip_id, split)
        WHERE split = 'train' GROUP BY ALL ORDER BY ALL"""
    ) == [("pad0", 12, 0.5), ("pad10", 12, 2), ("pad25", 12, 2)]
    status = earmark("status").out
    assert "Studies\n  density: 3 runs\n" in status
    assert "tones@1" in status
    assert "density-" not in status
    assert earmark("status", "--format", "csv").out.count(",density\n") == 3 + 2
    before = files_in(workspace.root)
    assert earmark(*study).out == first
    assert files_in(workspace.root) == before
    assert "--replace" in earmark(*study[:-1], 2, status=2).err


@pytest.mark.usefixtures("blank_report")
def test_the_wild_study_leaves_out_the_held_out_videos(earmark, rows, tmp_path, tones):
    for tone, hz in PITCHES.items():
        write_tone(tmp_path / f"{tone}.wav", hz)
    found = [f"{tone}.wav,{tone},,,train" for tone in PITCHES]
    shared = [
        "chirp/5.wav,chirp,,,train",
        "whistle/5.wav,whistle,,,train",
        "chirp/4.wav,chirp,,,train",
    ]
    import_rows(earmark, tmp_path / "wild.csv", "web", found + shared)
    said = earmark("study", "wild", "tones", "--crawl", "web", "--seeds", 1, "--epochs", 1).out
    assert "2 of the training videos of web@1 are in the test split of tones@1, and 1 in" in said
    assert rows("SELECT condition, left_out, val_dataset FROM runs ORDER BY 1") == [
        ("curated", 0, "tones"),
        ("wild", 3, "tones"),
    ]
    assert rows("SELECT count(DISTINCT clip_id), count(*) FROM scores") == [(3, 2 * 3 * 3)]


def test_a_dry_run_on_the_sandbox_writes_nothing(earmark, workspace):
    said = earmark("study", "corruption", "--dry-run").out
    assert "30 runs of 20 epochs" in said
    [row] = [line for line in said.splitlines() if line.startswith("r")]
    assert (row.split()[0], "r40" in row, row.split()[-3]) == ("r0,", True, "30")
    assert not workspace.root.exists()


@pytest.mark.parametrize(
    ("classes", "shared"), [(None, 30), ("walnet-lists/classes-40.csv", 20)], ids=["all", "40"]
)
def test_youtube_wilds_videos_in_audiosets_evaluation_list_are_found(
    earmark, rows, shared_data, classes, shared
):
    chosen = ["--classes", shared_data / classes] if classes else []
    earmark("import", "audioset", shared_data / "audioset", "--name", "as", *chosen)
    wild = shared_data / "walnet-lists" / "youtube-wild.csv"
    earmark("import", "csv", wild, "--name", "wild", "--split", "train")
    said = earmark("study", "wild", "as", "--crawl", "wild", "--dry-run").out
    assert said.startswith(f"{shared} of the training videos of wild@1 are in the test split")
    assert "To download" in said
    assert f"wild,as,test,{shared},0\n" in earmark("sql", "leaks", "--format", "csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["corruption", "tones", "--rates", "0,101"], "percentages up to 100"),
        (["corruption", "tones", "--rates", "0.1,0.3"], "the highest at least 1"),
        (["density", "tones", "--rates", "10"], "does not take --rates"),
        (["wild", "tones"], "--crawl DS2"),
        (["wild", "tones", "--crawl", "tones"], "two different datasets"),
        (["density", "tone"], 'Did you mean "tones"?'),
        (["density", "whole"], "cannot be widened"),
        (["density", "remote"], "--fetch"),
    ],
)
def test_a_mistake_changes_nothing(earmark, workspace, tmp_path, tones, arguments, message):
    splits = list(enumerate(["train", "val", "test"]))
    import_rows(earmark, tmp_path / "w.csv", "whole", [f"chirp/{n}.wav,a,,,{s}" for n, s in splits])
    remote = [f"http://127.0.0.1:9/{n}.wav,a,1,2,{s}" for n, s in splits]
    import_rows(earmark, tmp_path / "r.csv", "remote", remote)
    before = files_in(workspace.root)
    assert message in earmark("study", *arguments, status=2).err
    assert files_in(workspace.root) == before
