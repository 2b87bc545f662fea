from dataclasses import replace

import pytest
from stock import Stock, clip

from earmark import sql
from earmark.runs.training_plan import TrainingInputs, plan_training, validate
from earmark.workspace import database
from earmark.workspace.settings import TrainSettings
from earmark.workspace.versions import Version


@pytest.mark.slow
@pytest.mark.parametrize(("model", "runs"), [("piczak", 2), ("walnet", 1)])
def test_new_groups_make_a_new_run_only_of_a_model_that_samples_by_them(workspace, model, runs):
    a, b, val = clip("a", "dog"), clip("b", "rain"), clip("c", "dog", split="val")
    stock, keys = Stock(workspace), set()
    stock.download(["a", "b", "c"])
    for number, group in enumerate("ba", start=1):
        stock.dataset("d", [a, replace(b, group_id=group), val], version=number)
        dataset = Version("dataset", "d", number)
        keys.add(
            plan_training(
                workspace, TrainingInputs("m", dataset, dataset, TrainSettings(model=model))
            ).key
        )
    assert len(keys) == runs


def test_a_datasets_clips_are_read_once_until_its_audio_changes(workspace, monkeypatch):
    stock, queries, query = Stock(workspace), [], database.query
    stock.dataset("d", [clip("a", "dog"), clip("b", "dog", split="val"), clip("c", "dog")])
    stock.download(["a", "b"])
    dataset = Version("dataset", "d", 1)
    monkeypatch.setattr(
        database, "query", lambda *a, **given: queries.append(a[1]) or query(*a, **given)
    )
    for trained_on in (1, 2):
        validate(
            workspace,
            inputs := TrainingInputs("m", dataset, dataset, TrainSettings()),
            may_replace=False,
        )
        assert len(plan_training(workspace, inputs).train) == trained_on
        assert queries.count(sql.query("resolved_clips")) == trained_on
        stock.download(["c"])
