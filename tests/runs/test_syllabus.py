from dataclasses import replace

import pytest
from stock import Stock, clip

from earmark.runs.syllabus import Request, syllabus
from earmark.workspace.settings import Train
from earmark.workspace.versions import Version


@pytest.mark.parametrize(("model", "runs"), [("piczak", 2), ("walnet", 1)])
def test_new_groups_make_a_new_run_only_of_a_model_that_draws_by_them(workspace, model, runs):
    a, b, val = clip("a", "dog"), clip("b", "rain"), clip("c", "dog", split="val")
    stock, keys = Stock(workspace), set()
    stock.download(["a", "b", "c"])
    for number, group in enumerate("ba", start=1):
        stock.dataset("d", [a, replace(b, group_id=group), val], version=number)
        dataset = Version("dataset", "d", number)
        keys.add(syllabus(workspace, Request("m", dataset, dataset, Train(model=model))).key)
    assert len(keys) == runs
