"""A user's own model: finding its source, the commands, and who may run its code."""

import json
import pickle
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch
from kit import write_label_folders, write_tone

from earmark import InputError, load_run
from earmark import open as open_workspace
from earmark.runs import model_source, saved_model, training
from earmark.workspace.settings import JobConfig, TrainSettings
from earmark.workspace.settings_file import write_settings

PAGE = (Path(__file__).parents[2] / "docs/models.md").read_text()
[EXAMPLE] = re.findall(r"```python\n(.*?)```", PAGE, re.S)
[COMMANDS] = re.findall(r"```sh\n(.*?)```", PAGE, re.S)
MODEL = "small_cnn:SmallCnn"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The current directory, of a user who has trained nothing yet."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.delenv(model_source.ALLOW_VARIABLE, raising=False)
    monkeypatch.setattr(model_source, "_allowed_in_this_process", set())
    write_files(tmp_path / "project", {"small_cnn.py": EXAMPLE})
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def find(workspace, model=MODEL, **settings):
    return model_source.find(TrainSettings(model=model, **settings), workspace.root)


def new_model(source):
    return saved_model.new_model(TrainSettings(model=source.model), 2, None, source)


def write_run(folder, source, model):
    config = saved_model.ModelConfig(
        settings=TrainSettings(model=source.model),
        labels=("a", "b"),
        thresholds=(0.5, 0.5),
        source_digest=source.digest,
    )
    saved_model.write(folder, config, model, source)
    return folder


class TestFinding:
    def test_the_order_is_model_path_workspace_current_directory_installed(
        self, workspace, project, tmp_path, monkeypatch
    ):
        places = [tmp_path / "models", workspace.root, project, tmp_path / "installed"]
        for place in places:
            write_files(place, {"small_cnn.py": EXAMPLE})
        monkeypatch.syspath_prepend(places[-1])
        for place in places:
            assert find(workspace, model_path="../models").root == place
            (place / "small_cnn.py").unlink()
        with pytest.raises(InputError, match=r'No module "small_cnn".*set train\.model_path'):
            find(workspace)

    def test_a_jobs_record_finds_the_model_from_another_directory(
        self, workspace, project, tmp_path, monkeypatch
    ):
        asked = JobConfig(train=TrainSettings(model=MODEL))
        record = asked.with_model_path(workspace.root).model_dump_json()
        monkeypatch.chdir(tmp_path)
        recorded = JobConfig.model_validate_json(record).train
        assert model_source.find(recorded, workspace.root).root == project
        assert recorded.run_params == asked.train.run_params

    def test_built_in_models_store_the_settings_that_they_always_did(self, workspace):
        stored = JobConfig().with_model_path(workspace.root).model_dump()["train"]
        assert " ".join(stored) == (
            "model encoder recipe epochs batch_size learning_rate pooling "
            "false_alarms_per_hour seed"
        )

    def test_the_source_is_what_the_module_imports_and_all_of_it_runs_from_memory(
        self, workspace, project
    ):
        files = {
            "pkg/__init__.py": "from .sizes import WIDTH",
            "pkg/sizes.py": "WIDTH = 3",
            "pkg/nets/a.py": (
                "import json, pkg.sizes\nfrom .. import WIDTH\nfrom . import b\n"
                "def Net():\n    import lazy\n    return pkg.sizes.WIDTH, WIDTH, b.B, lazy.L"
            ),
            "pkg/nets/b.py": "from pkg.sizes import WIDTH as B",
            "lazy.py": "L = 4",
        }
        write_files(project, files | {"pkg/unused.py": "", "other.py": ""})
        source = pickle.loads(pickle.dumps(find(workspace, "pkg.nets.a:Net")))
        assert source.files.keys() == files.keys()

        write_files(project, {"pkg/unused.py": "edited = 1"})
        assert find(workspace, source.model).digest == source.digest
        write_files(project, {"pkg/sizes.py": "WIDTH = 5"})
        edited = find(workspace, source.model)
        assert edited.digest != source.digest
        assert (source.import_class()(), edited.import_class()()) == ((3, 3, 3, 4), (5, 5, 5, 4))
        assert not {"pkg", "lazy"} & sys.modules.keys()

    def test_the_libraries_beside_an_installed_model_are_not_its_source(
        self, workspace, tmp_path, monkeypatch
    ):
        files = {"mine/__init__.py": "import library\nNet = 1", "library.py": ""}
        write_files(tmp_path / "site-packages", files)
        monkeypatch.syspath_prepend(tmp_path / "site-packages")
        assert list(find(workspace, "mine:Net").files) == ["mine/__init__.py"]

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ("class SmallCnn", "class SmallCNN", 'no class "SmallCnn". Did you mean "SmallCNN"'),
            ("class SmallCnn", "# SmallCnn\nclass Other", 'no class "SmallCnn"'),
            ("import nn", "import", r"small_cnn\.py, line 1: "),
            ("from torch", "from trch", r"imported at .*, line 1: .*No module named 'trch'"),
            ("from torch import nn", "raise SystemExit(3)", "could not be imported"),
            ("self, n_labels", "self", r"failed in SmallCnn\(2\).*TypeError"),
            ("x.transpose(1, 2)", "x", r"\(batch, frames, 128\) .*cnn\.py, line 19: RuntimeError"),
            ("64, n_labels", "64, 7", r"SmallCnn should map .* but it returned \(3, 7\)"),
        ],
    )
    def test_a_mistake_in_the_module_is_explained(self, workspace, project, old, new, message):
        write_files(project, {"small_cnn.py": EXAMPLE.replace(old, new)})
        with pytest.raises(InputError, match=message):
            new_model(find(workspace))


class TestSomeoneElsesRun:
    @pytest.fixture
    def imported(self, tmp_path):
        """The file that the run's code makes when it is imported."""
        return tmp_path / "imported"

    @pytest.fixture
    def run(self, workspace, project, imported):
        """Its module is also in the current directory, and earmark.toml names it."""
        model = new_model(find(workspace))
        code = f"{EXAMPLE}\nopen({str(imported)!r}, 'w').close()"
        write_settings(workspace, {"train": {"model": MODEL}})
        for folder in (project, workspace.root):
            write_files(folder, {"small_cnn.py": code})
        write_tone(project / "a.wav")
        return write_run(workspace.runs / "theirs", find(workspace), model)

    def test_nothing_is_imported_until_it_is_allowed(self, earmark, run, imported, monkeypatch):
        assert load_run(run).labels == ("a", "b")
        saved_model.copy(run, run.with_name("copy"))
        with pytest.raises(InputError, match="allow_model="):
            load_run(run, allow_model=MODEL).tag("a.wav")
        refusal = earmark("detect", run, "a.wav", status=2).err
        assert not imported.exists()

        monkeypatch.setenv(*re.search(r"(EARMARK_ALLOW_MODELS)=(\w+)", refusal).groups())
        earmark("detect", run.with_name("copy"), "a.wav")
        assert imported.exists()

    def test_python_allows_it_by_its_hash(self, run):
        digest = saved_model.read(run).source_digest
        assert load_run(run, allow_model=digest).tag("a.wav", threshold=0)

    @pytest.mark.parametrize("model", [MODEL, "os:system", "antigravity:fly"])
    def test_a_run_json_cannot_borrow_the_hash_of_allowed_code(
        self, workspace, run, imported, model
    ):
        write_files(workspace.root, {"small_cnn.py": EXAMPLE})
        model_source.remember_as_allowed(mine := find(workspace))
        config = json.loads((run / "run.json").read_text())
        config["source_digest"], config["settings"]["model"] = mine.digest, model
        (run / "run.json").write_text(json.dumps(config))
        with pytest.raises(InputError, match="not what the run was trained with"):
            load_run(run).tag("a.wav")
        assert not imported.exists()
        assert "antigravity" not in sys.modules

    def test_a_run_json_with_no_source_is_damaged(self, run):
        config = json.loads((run / "run.json").read_text())
        (run / "run.json").write_text(json.dumps(config | {"source_digest": None}))
        with pytest.raises(InputError, match="is damaged"):
            load_run(run)


def test_your_own_run_loads_in_a_later_process_without_its_files(workspace, project, tmp_path):
    source = find(workspace)
    model_source.remember_as_allowed(source)
    run = write_run(tmp_path / "run", source, model := new_model(source))
    model_source._allowed_in_this_process.clear()
    (project / "small_cnn.py").unlink()
    torch.testing.assert_close(saved_model.load_model(run).state_dict(), model.state_dict())


class TestCommands:
    @pytest.fixture(autouse=True)
    def dataset(self, earmark, workspace, project, tmp_path):
        write_settings(workspace, {"train": {"epochs": 2}})
        write_label_folders(tmp_path / "sounds")
        write_tone(project / "kitchen.wav", seconds=3)
        earmark("import", "folder", tmp_path / "sounds", "--name", "esc10")

    @pytest.mark.slow
    def test_the_manuals_example_works_and_an_edit_trains_a_new_version(
        self, earmark, workspace, rows, project, tmp_path, monkeypatch
    ):
        train, *others = (shlex.split(line)[1:] for line in COMMANDS.splitlines())
        for command in (train, *others, train):
            earmark(*command)
        versions = "SELECT run_version, model FROM stored.runs WHERE run = 'small' ORDER BY 1"
        assert rows(versions) == [(1, MODEL)]

        write_files(project, {"small_cnn.py": EXAMPLE.replace("64", "32")})
        earmark(*train)
        assert rows(versions) == [(1, MODEL), (2, MODEL)]

        monkeypatch.chdir(tmp_path)
        model_source._allowed_in_this_process.clear()
        assert "small@1" in earmark("compare", "small@1", "small@2", "--on", "esc10").out
        earmark("detect", "small@1", "esc10")
        earmark("features", "esc10", "--spec", MODEL)
        assert open_workspace().features("esc10", model=MODEL)[0].features.shape[1] == 128
        earmark("export", "small", "exported", "--as", "run")
        assert load_run("exported").tag(project / "kitchen.wav", threshold=0)

        shutil.rmtree(tmp_path / "state")
        earmark("import", "folder", tmp_path / "sounds", "--name", "again")
        assert "EARMARK_ALLOW_MODELS" in earmark("evaluate", "small", "again", status=2).err

        earmark("remove", "small", "-y")
        assert [path.name for path in workspace.runs.iterdir() if "small" in path.name] == []

    @pytest.mark.slow
    def test_a_study_keeps_its_code_while_it_runs_and_is_run_again_after_an_edit(
        self, earmark, workspace, rows, project, monkeypatch
    ):
        def edit_and_train(*arguments, train=training.train):
            write_files(project, {"small_cnn.py": f"{EXAMPLE}\nhalf an edit"})
            return train(*arguments)

        monkeypatch.setattr(training, "train", edit_and_train)
        monkeypatch.setattr("earmark.report.study_outputs.write", lambda *_: None)  # Slow figures.
        monkeypatch.setattr("earmark.report.page.write_report", lambda *_: None)
        study = f"study corruption esc10 --model {MODEL} --rates 0,20 --seeds 1 --epochs 1".split()
        for code, runs in [(EXAMPLE, 2), (EXAMPLE, 2), (EXAMPLE.replace("64", "32"), 4)]:
            write_files(project, {"small_cnn.py": code})
            earmark(*study)
            assert rows("SELECT count(*) FROM stored.runs") == [(runs,)]
            for [folder] in rows("SELECT folder FROM runs WHERE latest"):
                assert (workspace.root / folder / "source/small_cnn.py").read_text() == code
        refused = earmark("study", "corruption", "esc10", "--model", "probe", status=2)
        assert f'made with model = "{MODEL}", not "probe"' in refused.err

    def test_a_missing_model_is_refused_before_any_work(self, earmark, workspace):
        earmark("study", "corruption", "esc10", "--model", "typo:Net", "--dry-run", status=2)
        refused = earmark("train", "esc10", "--name", "a", "--model", "typo:Net", status=2)
        assert 'No module "typo"' in refused.err
        assert "package.module:Class" in earmark("features", "esc10", "--spec", "vgg", status=2).err
        assert not workspace.cache.exists()
