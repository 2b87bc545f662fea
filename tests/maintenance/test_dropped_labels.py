"""Whatever makes a new version names the labels that it no longer has."""

import shutil

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def fewer(earmark, trained, tones, tmp_path):
    """The dataset "fewer", which has no chirps."""
    folder = shutil.copytree(tones, tmp_path / "fewer", ignore=shutil.ignore_patterns("chirp"))
    earmark("import", "folder", folder, "--name", "fewer")
    return folder


def test_an_import_or_a_derived_dataset_names_them(earmark, fewer):
    earmark("expand", "tones", "--pad", 1, "--name", "wide")
    stderr = earmark("expand", "fewer", "--pad", 1, "--name", "wide", "--replace").err
    assert 'wide@2 drops 1 label that wide@1 has: "chirp".' in stderr
    stderr = earmark("import", "folder", fewer, "--name", "tones", "--replace").err
    assert 'tones@2 drops 1 label that tones@1 has: "chirp".' in stderr


def test_a_trained_run_names_them(earmark, fewer):
    stderr = earmark("train", "fewer", "--name", "tagger", "--epochs", 1, "--replace").err
    assert 'tagger@2 drops 1 label that tagger@1 has: "chirp".' in stderr


def test_a_run_of_scores_names_them(earmark, fewer, rows, tmp_path):
    clips = rows("SELECT clip_id FROM clips WHERE dataset = 'fewer' AND split = 'test'")
    lines = [f"{clip},{label},0.5" for (clip,) in clips for label in ("low hum", "whistle")]
    (tmp_path / "scores.csv").write_text("\n".join(["clip_id,label,score", *lines]))
    scores = ("--scores", tmp_path / "scores.csv", "--replace")
    stderr = earmark("evaluate", "tagger", "fewer", *scores).err
    assert 'tagger@2 drops 1 label that tagger@1 has: "chirp".' in stderr
