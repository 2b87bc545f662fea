"""`earmark demo`, against a smaller sandbox than its own."""

import shlex

import pytest
from kit import files_in, tiny_design, write_label_folders

from earmark.errors import InputError
from earmark.sandbox import synthetic_datasets

pytestmark = pytest.mark.slow


def test_it_runs_every_stage_and_a_second_run_does_nothing(earmark, workspace, rows, monkeypatch):
    sizes = {"listed_per_label": 2, "listed_video_s": (12, 13), "clean_per_label": 2}
    design = tiny_design(videos_per_label=5, video_s=(3.1, 3.4), **sizes)
    monkeypatch.setattr(synthetic_datasets, "demo_design", lambda *_: design)
    said = earmark("demo", "-w", workspace.root).out

    assert {stage for (stage,) in rows("SELECT stage FROM stages WHERE status = 'done'")} >= {
        *("crawl", "fetch", "expand", "resample", "features"),
        *("corrupt", "train", "evaluate", "report"),
    }
    assert "(simulated)" in said
    assert str(workspace.report) in said
    suggested = shlex.split(said.splitlines()[-1])[1:]
    assert "siren" in earmark(*suggested).out

    before = files_in(workspace.root)
    assert earmark("demo", "-w", workspace.root).out == said
    assert files_in(workspace.root) == before


def test_it_leaves_a_workspace_that_is_in_use_alone(earmark, workspace, tmp_path):
    earmark("import", "folder", write_label_folders(tmp_path / "mine", 1, 0.1), "--name", "mine")
    before = files_in(workspace.root)
    assert "a workspace of its own" in earmark("demo", "-w", workspace.root, status=2).err
    assert files_in(workspace.root) == before


def test_a_study_on_the_sandbox_does_not_make_a_workspace_the_demos(workspace):
    design = tiny_design(listed_per_label=1, clean_per_label=1)
    with synthetic_datasets.serve_study_datasets(workspace, design):
        before = files_in(workspace.root)
    with (
        pytest.raises(InputError, match="a workspace of its own"),
        synthetic_datasets.serve_demo(workspace, design),
    ):
        pass
    assert files_in(workspace.root) == before


def test_it_keeps_the_settings_that_were_changed_since_its_last_run(workspace):
    design, mine = tiny_design(listed_per_label=1, clean_per_label=1), "[fetch]\nworkers = 1\n"
    with synthetic_datasets.serve_demo(workspace, design):
        workspace.settings_file.write_text(mine)
    with synthetic_datasets.serve_demo(workspace, design):
        assert workspace.settings_file.read_text() == mine
