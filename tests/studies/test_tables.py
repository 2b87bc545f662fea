"""The studies' reports, on metrics that the tests commit directly."""

from datetime import datetime

import numpy as np
import pytest
from scipy import stats

from earmark import sql
from earmark.report import study_outputs, weak_label_study
from earmark.workspace import database
from earmark.workspace.schemas.runs import MetricRow, RunInfo, StudyInfo

APS = {  # By condition and label, for seeds 0, 1 and 2.
    "r0": {"a": [0.9, 0.8, 0.7], "b": [0.6, 0.7, 0.8], "c": [0.1, 0.2, 0.3], "only": [1, 1, 1]},
    "r30": {"a": [0.8, 0.6, 0.7], "b": [0.3, 0.4, 0.35], "c": [0.01, 0.01, 0.01]},
    "r50": {"a": [0.5, 0.4, 0.3], "b": [0.2, 0.2, 0.2], "c": [0.1, 0.1, 0.1]},
}


def commit_study(workspace, aps=APS, is_audioset=False):
    workspace.create()
    study = {"study": "s", "pins": "p", "dataset": "d", "version": 1}
    plan = StudyInfo("corruption", (0, 1, 2), tuple(aps), stats.t.ppf(0.975, 2), is_audioset, False)
    workspace.store.commit("plan", {"studies": [plan]}, study)
    for condition, by_label in aps.items():
        for seed in range(len(by_label["a"])):
            run = f"{condition}-{seed}"
            made = datetime.fromisoformat("2026-01-01")
            training = RunInfo(
                "walnet", seed, "", "d", 1, 1, 0, "", None, False, "s", condition, made
            )
            metrics = [MetricRow("ap", label, ap[seed], 9) for label, ap in by_label.items()]
            trial = {"condition": condition, "level": float(condition[1:]), "seed": seed}
            owner = study | trial | {"run": run, "run_version": 1}
            workspace.store.commit(run, {"study_metrics": metrics, "runs": [training]}, owner)


def report(workspace, name):
    return database.rows(workspace, sql.report(name))


def maps(condition):
    return np.mean([APS[condition][label] for label in "abc"], axis=0)


def test_means_and_intervals_are_scipys_over_the_labels_that_every_run_has(workspace):
    commit_study(workspace)
    baseline, corrupted, _ = report(workspace, "study_summary")
    own = stats.ttest_1samp(maps("r30"), 0).confidence_interval()
    paired = stats.ttest_rel(maps("r30"), maps("r0")).confidence_interval()
    for name, interval in (("map", own), ("map_change", paired)):
        mean, half = corrupted[name], corrupted[f"{name}_ci"]
        assert (mean - half, mean + half) == pytest.approx(interval)
    assert (baseline["map"], baseline["map_change"]) == (pytest.approx(maps("r0").mean()), None)
    relative = 100 * (maps("r30").mean() / maps("r0").mean() - 1)
    assert corrupted["map_change_percent"] == pytest.approx(relative)
    assert (corrupted["rate"], corrupted["moved_percent"]) == (30, 15)


def test_a_papers_table_names_its_model_and_dataset_and_has_minus_signs(workspace, monkeypatch):
    monkeypatch.setattr(study_outputs, "_write_figures", lambda *_: [])
    commit_study(workspace)
    study_outputs.write(workspace, "s", "key", weak_label_study.gather_outputs)
    latex = (workspace.root / "studies/s/summary.tex").read_text()
    assert latex.startswith("% walnet on d. Mean of 3 seeds")
    assert "& $-$0.213 $" in latex


def test_a_condition_shows_only_once_all_its_seeds_are_in(workspace):
    commit_study(workspace, APS | {"r50": {"a": [0.5], "b": [0.2], "c": [0.1]}})
    assert [row["condition"] for row in report(workspace, "study_summary")] == ["r0", "r30"]


def test_drops_are_relative_at_r_30_among_labels_above_the_baseline_map(workspace):
    commit_study(workspace)
    drops = [
        (r["condition"], r["label"], r["ap_change_percent"])
        for r in report(workspace, "study_drops")
    ]
    assert drops == [
        ("r30", "b", pytest.approx(-50)),
        ("r30", "a", pytest.approx(-12.5)),
        ("r30", None, pytest.approx(-31.25)),
    ]


def test_best_and_worst_are_ten_each_with_their_mean(workspace):
    aps = {"a": [0.99] * 3} | {f"l{n:02}": [n / 100] * 3 for n in range(1, 30)}
    commit_study(workspace, {"r0": aps})
    found = report(workspace, "study_best_and_worst")
    best, worst = ([r["label"] for r in found if r["among"] == end] for end in ("best", "worst"))
    assert best == ["a", *(f"l{n}" for n in range(29, 20, -1)), None]
    assert worst == [*(f"l{n:02}" for n in range(10, 0, -1)), None]
    assert found[-1]["ap"] == pytest.approx(0.055)


@pytest.mark.parametrize(
    ("is_audioset", "published"), [(True, [0.196, None, 0.121]), (False, [None] * 3)]
)
def test_the_published_figure_stands_beside_audiosets_alone(workspace, is_audioset, published):
    commit_study(workspace, is_audioset=is_audioset)
    assert [row["published_map"] for row in report(workspace, "study_summary")] == published
