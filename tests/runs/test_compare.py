"""False alarms and the nightly trend, with real models on short tones."""

from dataclasses import replace

import pytest
from kit import PITCHES, write_tone
from stock import at

from earmark.datasets import catalog
from earmark.nn import inference
from earmark.orchestration.jobs import Job
from earmark.runs import saved_model
from earmark.tasks.evaluate import compare_versions
from earmark.tasks.results import Output
from earmark.workspace.schemas.curation import Vote
from earmark.workspace.versions import Version

ALARMS = """SELECT label, value * hours, hours * 3600 FROM metrics
    WHERE metric = 'false_alarms_per_hour' AND run_version = 1 AND truth = '{}'"""


@pytest.mark.slow
def test_false_alarms_are_detects_events_and_each_clip_is_scored_once(
    earmark, workspace, rows, tmp_path, monkeypatch
):
    listed = []

    def add(name, label, split, seconds=1.0):
        write_tone(tmp_path / name, PITCHES.get(label, 900), seconds, seed=len(listed))
        listed.append(f"{name},{label},{split}")

    def night(name="web"):
        (tmp_path / "list.csv").write_text("\n".join(["source,labels,split", *listed]))
        earmark("import", "csv", tmp_path / "list.csv", "--name", name)
        return catalog.find(workspace, name)

    for label in ("chirp", "whistle"):
        for split in ("train", "val", "test"):
            add(f"{label}-{split}.wav", label, split)
    add("street.wav", "", "test", 1.9)
    night()
    earmark("train", "web", "--name", "m", "--epochs", 1)
    [first] = workspace.runs.iterdir()
    eager = saved_model.read(first).model_copy(update={"thresholds": (0.0, 1.1)})
    (first / "run.json").write_text(eager.model_dump_json())

    passes = []

    def counted(model, clips, device, score=inference.segment_logits):
        passes.append(len(clips.lengths))
        return score(model, clips, device)

    monkeypatch.setattr(inference, "segment_logits", counted)
    said = earmark("evaluate", "m", "web").out
    assert passes == [3]
    assert f"False alarms: {3600 / 1.9:.1f} an hour, from 1 in 0.00053 hours (2 s)" in said
    one, none = pytest.approx((1, 1.9)), pytest.approx((0, 1.9))
    found = {label: tuple(rest) for label, *rest in rows(ALARMS.format("label"))}
    assert found == {None: one, "chirp": one, "whistle": none}
    earmark("detect", "m", "web", "--split", "test")
    events = "SELECT clip_id, start_s, end_s, label, score FROM {} WHERE clip_id = 'street.wav'"
    assert rows(events.format("false_alarms")) == rows(events.format("detected_events"))

    add("hum.wav", "low hum", "train")
    add("hum-test.wav", "low hum", "test")
    dataset = night()
    earmark("train", "web", "--name", "m", "--epochs", 1)
    earmark("evaluate", "m", "web")
    passes.clear()
    assert "not every run knows them: 1 (low hum)" in earmark("compare", "m", "--on", "web").out
    assert passes == [4]  # The newer version has been evaluated on these already.

    [(item,)] = rows("SELECT item_id FROM clips WHERE clip_id = 'street.wav'")
    votes = [Vote(item, 0.5, 1, "Chirp", rater, True, False, 1, at(0)) for rater in "abc"]
    workspace.store.append("votes", {"votes": votes})
    assert {alarms for _, alarms, _ in rows(ALARMS.format("human"))} == {0}
    job = Job.new(workspace, "pipeline")
    asked = Version("run", "m", 2), dataset, Output("evaluated")
    compare_versions(job, *asked)
    compare_versions(replace(job, dry_run=True), *asked)  # It would raise if there were work left.
    assert passes == [4]
    by_truth = "SELECT truth, false_alarms FROM comparisons WHERE run_version = 1 ORDER BY 1"
    assert rows(by_truth) == [("human", 0), ("label", 1)]

    listed[:] = [line.replace("hum.wav,low hum,train", "hum.wav,chirp,test") for line in listed]
    night("leaky")
    said = earmark("compare", "m@1", "m@2", "--on", "leaky").out
    assert "on 4 test clips" in said
    assert "trained on their audio: 1" in said

    (first / "weights.safetensors").unlink()
    compare_versions(job, *asked)
    assert rows("SELECT DISTINCT run_version FROM comparisons WHERE is_trend") == [(2,)]
