import shutil
from contextlib import suppress

import pytest
from kit import tiny_design, write_label_folders

from earmark.datasets import importing
from earmark.datasets.manifest import ImportOptions
from earmark.orchestration.jobs import Job
from earmark.orchestration.launch import Launcher
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.workspace import WorkspaceDir
from earmark.workspace.settings import JobConfig, TrainSettings


@pytest.fixture(scope="session")
def tones(tmp_path_factory):
    return write_label_folders(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="session")
def trained_once(tones, tmp_path_factory):
    workspace = WorkspaceDir.at(tmp_path_factory.mktemp("trained"))
    draft = importing.import_spec(workspace, "tones", "folder", tones, ImportOptions())
    importing.import_dataset(workspace, draft, tones, ImportOptions())
    plan, arguments = (
        JobConfig(train=TrainSettings(epochs=1)),
        {"dataset": "tones@1", "run": "tagger"},
    )
    with Launcher() as launcher:
        launcher.launch(Job.new(workspace, "train", plan, val="tones@1", **arguments))
        launcher.launch(Job.new(workspace, "evaluate", **arguments))
        launcher.launch(Job.new(workspace, "detect", **arguments))
    return workspace


@pytest.fixture
def trained(trained_once, workspace):
    """`workspace` holds the dataset "tones", and the run "tagger" with its results on it."""
    shutil.copytree(trained_once.root, workspace.root)


@pytest.fixture
def site():
    with serve(World(tiny_design())) as site:
        yield site


@pytest.fixture
def crawl(earmark, site):
    def run(name="web", *options, status=0):
        arguments = ["--name", name, "--source", site.url, "--limit", 2, *options]
        return earmark("crawl", *site.world.labels, *arguments, status=status)

    return run


@pytest.fixture
def stopped(workspace):
    """Record a job that stopped in a stage, by default as on Ctrl-C."""

    def record(flow, stage, plan=None, error=KeyboardInterrupt, **arguments):
        job = Job.new(workspace, flow, plan, **arguments)
        dataset = arguments.get("dataset", job.config.pipeline.dataset).partition("@")[0]
        with suppress(BaseException), job.running(), job.stage(stage, dataset):
            raise error
        return job

    return record
