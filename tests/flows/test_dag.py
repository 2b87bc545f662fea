"""The graph that a real Prefect server records, and the work that flows leave out."""

import shutil
import time
from dataclasses import dataclass
from itertools import pairwise

import pytest
from kit import tiny_design, write_label_folders
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.settings import temporary_settings

from earmark.errors import EarmarkError
from earmark.runs import evaluation
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.tasks import audio_plan
from earmark.workspace.settings_file import write_settings

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_report")]

STAGES_OF_LAST_JOB = """SELECT stage FROM stages
    WHERE job = (SELECT arg_max(job, started_at) FROM jobs) ORDER BY started_at"""


@dataclass
class Graph:
    """Each task by the first word of its run's name."""

    stages: dict[str, str]  # With their final states.
    edges: set[tuple[str, str]]
    shards: set[tuple[str, str]]  # The stage, and a shard that is nested in it.
    names: set[str]


@pytest.fixture
def graph(prefect, rows):
    def of_last_job(last_stage):
        [(name,)] = rows("SELECT arg_max(flow || '-' || job, started_at) FROM jobs")
        its = FlowRunFilter(name={"any_": [name]})
        for _ in range(600):  # The server records tasks a moment after they end.
            with temporary_settings({"api.url": prefect}), get_client(sync_client=True) as client:
                tasks = client.read_task_runs(flow_run_filter=its)
            word = {task.id: task.name.split()[0] for task in tasks}
            if last_stage in word.values() and all(t.state and t.state.is_final() for t in tasks):
                break
            time.sleep(0.1)
        found = Graph({}, set(), set(), {task.name for task in tasks})
        for task in tasks:
            inputs = dict(task.task_inputs)
            if parents := inputs.pop("__parents__", None):
                found.shards.add((word[parents[0].id], word[task.id]))
            else:
                found.stages[word[task.id]] = task.state.name
                found.edges |= {
                    (word[i.id], word[task.id]) for each in inputs.values() for i in each
                }
        return found

    return of_last_job


@pytest.fixture
def tones(earmark, workspace, tmp_path):
    earmark("import", "folder", write_label_folders(tmp_path / "tones"), "--name", "tones")
    write_settings(workspace, {"train": {"epochs": 1}, "pipeline": {"dataset": "tones"}})


def chain(text):
    return set(pairwise(text.split(" → ")))


def test_the_pipeline_is_drawn_as_the_manual_shows_it(earmark, graph, workspace):
    world = World(tiny_design(videos_per_label=5, video_s=(2.1, 2.2)))
    with serve(world) as site:
        crawl = {"labels": world.labels, "source": site.url, "min_s": 1, "limit": 5}
        pipeline = {"run": "{a} tagger", "pad_s": 1, "corruption_rate": 10}
        write_settings(workspace, {"crawl": crawl, "train": {"epochs": 1}, "pipeline": pipeline})
        earmark("pipeline")
    found = graph("report")
    main = chain("crawl → expand → fetch → resample → logmel → train → evaluate → report")
    beside = chain("expand → check → fetch → corrupt → train → compare_versions → report")
    beside |= chain("resample → dedup") | chain("logmel → dedup → train → report")
    beside |= chain("evaluate → compare_versions")
    # Validation and test clips are neither expanded nor corrupted.
    held_out = {("crawl", "train"), ("crawl", "evaluate"), ("crawl", "compare_versions")}
    assert found.edges == main | beside | held_out
    assert set(found.stages.values()) == {"Completed"}
    assert found.shards == {
        ("crawl", "search"),
        ("crawl", "download"),
        ("resample", "decode"),
        ("logmel", "compute"),
        ("dedup", "fingerprint"),
    }
    assert {"crawl web", "search for 2 labels", "train {a} tagger"} <= found.names


def test_a_failure_shows_on_its_stage_and_the_same_edges_need_no_padding(
    earmark, graph, tones, monkeypatch
):
    monkeypatch.setattr(evaluation, "evaluate", fail)
    earmark("pipeline", status=1)
    found = graph("evaluate")
    assert [name for name, state in found.stages.items() if state != "Completed"] == ["evaluate"]
    assert "report" not in found.stages
    assert found.edges >= chain("expand → fetch → resample → logmel → train → evaluate")
    assert found.edges >= chain("fetch → corrupt → train")


def test_a_study_is_a_dag_too(earmark, graph, tones, monkeypatch):
    monkeypatch.setattr("earmark.report.study_outputs.write", lambda *_: None)  # Figures are slow.
    earmark("study", "corruption", "tones", "--rates", 50, "--seeds", 1, "--epochs", 1)
    found = graph("report")
    results = "train → evaluate → keep_result → report_study → report"
    assert found.edges >= chain(f"expand → check → resample → logmel → {results}")
    assert found.edges >= chain("expand → corrupt → train") | chain("check → snapshot")
    assert {stage for stage, _ in found.shards} <= {"check", "resample", "logmel", "dedup"}


def test_after_the_cache_is_deleted_only_the_work_that_is_left_gets_features(
    earmark, tones, workspace, rows, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(evaluation, "evaluate", fail)
        earmark("pipeline", status=1)
    shutil.rmtree(workspace.cache)
    [(n_test,)] = rows("SELECT count(*) FROM clips WHERE split = 'test'")
    assert f"Computing log-mels of {n_test} recordings" in earmark("pipeline").err
    assert ("train",) not in rows(STAGES_OF_LAST_JOB)

    shutil.rmtree(workspace.cache)
    workspace.report.unlink()
    earmark("pipeline")
    assert rows(STAGES_OF_LAST_JOB) == [("report",)]


def test_audio_that_arrives_during_a_job_is_fingerprinted_before_training(
    earmark, tmp_path, rows, monkeypatch
):
    folder = write_label_folders(tmp_path / "tones", seconds=2.5)
    earmark("import", "folder", folder, "--name", "tones")
    add_training, skipped = audio_plan.AudioPlan.add_training, []

    def blind_once(plan, inputs):
        """As if none of the clips had been ready yet."""
        if skipped or plan._job.dry_run:
            return add_training(plan, inputs)
        return skipped.append(inputs)

    monkeypatch.setattr(audio_plan.AudioPlan, "add_training", blind_once)
    assert "New audio has arrived" in earmark("train", "tones", "--name", "m", "--epochs", 1).err
    assert rows(STAGES_OF_LAST_JOB)[-2:] == [("fingerprint",), ("train",)]


def fail(*_):
    raise EarmarkError("It broke.")
