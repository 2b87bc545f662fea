"""Event-based F1 and PSDS in the `localisation` report, against sed_eval and sed_scores_eval.

Each case is a dataset in one workspace, so the report runs only once.
"""

import csv
import sys
from dataclasses import dataclass, field, replace
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from stock import Stock, at, clip

from earmark import sql
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas.datasets import ReferenceEvent
from earmark.workspace.schemas.runs import Detection, DetectionShard, ScoredClip

LABELS = ("dog", "owl", "rain")
THRESHOLD = 0.5
DCASE_THRESHOLDS = np.arange(1, 100, 2) / 100
SCENARIOS = {
    "psds1": {"dtc_threshold": 0.7, "gtc_threshold": 0.7},
    "psds2": {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "cttc_threshold": 0.3, "alpha_ct": 0.5},
}


@dataclass(frozen=True)
class Case:
    """Events in clips of an equal length. Detections with a score make up the segments."""

    known: list  # Of (item, start, end, label).
    detected: list  # Of (item, start, end, label, score), disjoint for one item and label.
    duration_s: float = 600
    floor: float = 0.1
    items: tuple = ("a",)
    disjoint_known: list = field(default_factory=list)  # For PSDS, if `known` has overlaps.


def dogs(*spans):
    return [("a", start_s, end_s, "dog", *score) for start_s, end_s, *score in spans]


def random_case(seed):
    """Noisy scores on a grid of 1/8 s, which is exact in binary and has ties at every criterion."""
    rng, items, n_frames = np.random.default_rng(seed), ("a", "b"), 160
    first_s = 50  # So that events cross a whole minute.
    known, detected = [], []
    for item in items:
        truth = np.zeros((len(LABELS), n_frames))
        for row, label in enumerate(LABELS):
            for start, end in np.sort(rng.choice(n_frames, 8, replace=False)).reshape(-1, 2):
                known.append((item, first_s + start / 8, first_s + end / 8, label))
                truth[row, start:end] = rng.uniform(0.3, 0.9)
        confused = 0.7 * np.roll(truth, 1, axis=0) * (rng.random((len(LABELS), 1)) < 0.5)
        noise = rng.normal(0.05, 0.1, (len(LABELS), n_frames // 2)).repeat(2, axis=1)
        scores = (np.maximum(truth, confused) + noise).clip(0, 1).round(2)
        detected += [
            (item, first_s + frame / 8, first_s + (frame + 1) / 8, LABELS[row], float(score))
            for (row, frame), score in np.ndenumerate(scores)
        ]
    return Case(known, detected, (120, 900)[seed % 2], (0.1, 0.1, 0)[seed % 3], items)


def crowded_case(seed):
    """Short events, so close together that most have several candidates to match."""
    rng = np.random.default_rng(seed)
    onsets, lengths = rng.choice(200, 25, replace=False) / 32, rng.integers(2, 10, 25) / 32
    frames = 2 * np.flatnonzero(rng.random(50) < 0.5)
    return Case(
        dogs(*zip(onsets, onsets + lengths, strict=True)),
        dogs(*((frame / 16, (frame + 1) / 16, 0.9) for frame in frames)),
    )


TWO_LABELS = [("a", 10, 20, "dog"), ("a", 30, 40, "owl")]
CASES = {
    **{f"random {seed}": random_case(seed) for seed in range(6)},
    "perfect": Case(TWO_LABELS, [(*event, 0.9) for event in TWO_LABELS]),
    "no detections": Case(TWO_LABELS, []),
    "one label is never found": Case(TWO_LABELS, dogs((10, 20, 0.9))),
    "cross-trigger": Case(
        [("a", 10, 20, "dog"), ("a", 100, 300, "owl")],
        [*dogs((10, 20, 0.6), (100, 110, 0.8)), ("a", 100, 300, "owl", 0.9)],
    ),
    "either side of the CTTC": Case(
        [("a", 10, 20, "dog"), ("a", 100, 300, "owl")],
        [*dogs((10, 20, 0.6), (93, 103, 0.8), (297.25, 307.25, 0.8)), ("a", 100, 300, "owl", 0.9)],
    ),
    "tied scores": Case(dogs((10, 20)), dogs((10, 20, 0.75), (30, 31, 0.75))),
    "a score on a threshold": Case(dogs((10, 20)), dogs((10, 20, 0.57), (30, 31, 0.56))),
    "scores of 0 and 1": Case(dogs((10, 20)), dogs((10, 20, 1.0), (30, 31, 0.0)), floor=0),
    "exactly 70 % covered": Case(dogs((10, 20), (30, 37)), dogs((10, 17, 0.9), (30, 40, 0.9))),
    "in pieces": Case(dogs((10, 20)), dogs((10, 14, 0.9), (15, 20, 0.8))),
    "one detection of two": Case(dogs((10, 14), (15, 20)), dogs((10, 20, 0.9))),
    "several minutes": Case(dogs((50, 250), (300, 500)), dogs((60, 240, 0.9), (300, 420, 0.9))),
    "offset collar": Case(dogs((10, 20), (30, 40)), dogs((10, 22, 0.9), (30, 42.125, 0.9))),
    "a clip with no events": Case(
        dogs((10, 20)), [*dogs((10, 20, 0.6)), ("b", 1, 2, "dog", 0.9)], items=("a", "b")
    ),
    "under the floor": Case(dogs((10, 20)), dogs((10, 20, 0.05))),
    "over a lower floor": Case(dogs((10, 20)), dogs((10, 20, 0.05)), floor=0.02),
    "overlapping events": Case(
        dogs((10, 20), (10.125, 19), (12, 13), (20, 22), (40, 50)),
        dogs((10, 20, 0.9)),
        disjoint_known=dogs((10, 22), (40, 50)),
    ),
}
CROWDED = {f"crowded {seed}": crowded_case(seed) for seed in range(4)}
OTHERS = {
    "no events": Case([], dogs((10, 20, 0.9))),
    "events only outside the clip": Case(dogs((700, 710)), dogs((10, 20, 0.9))),
    "200 ms in decimal": Case(dogs((2.0, 2.5), (5.0, 5.5)), dogs((2.2, 2.7, 1), (5.201, 5.5, 1))),
    "cut to the clip": Case(dogs((590, 700)), dogs((590, 600, 0.9))),
    "two spellings": Case([*dogs((1, 2)), ("a", 1, 2, "Dog")], dogs((1, 2, 0.9))),
}


def commit_scores(stock, name, case, labels):
    """A detection's span is its core. Its segment is a little longer, to overlap a neighbour."""
    ids = {item: f"{name}/{item}" for item in case.items}
    whole = {"start_s": 0, "end_s": case.duration_s}
    stock.dataset(name, [replace(clip(each, split="test"), **whole) for each in ids.values()])
    rows = {
        "scan_shards": [DetectionShard("key", labels, case.floor, at(0))],
        "scans": [ScoredClip(each, each, **whole) for each in ids.values()],
        "detections": [
            Detection(ids[item], start, end + 1e-4, start, end, label, score, THRESHOLD, True)
            for item, start, end, label, score in case.detected
        ],
    }
    owner = {"run": "m", "run_version": 1, "dataset": name, "shard": "0"}
    stock.store.commit(f"detection/m@1/{name}#0", rows, owner)


def localisation(root, cases, labels=LABELS):
    workspace = WorkspaceDir(root)
    stock, items, events = Stock(workspace), [], []
    for name, case in cases.items():
        commit_scores(stock, name, case, labels)
        items += [f"{name}/{item}" for item in case.items]
        events += [ReferenceEvent(f"{name}/{item}", *event) for item, *event in case.known]
    events += [ReferenceEvent(item, None, None, None) for item in items]
    stock.store.commit("events/all", {"events": events})
    stock.fetch(items)
    stock.run("m", name)
    return {row["dataset"]: row for row in database.rows(workspace, sql.report("localisation"))}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return localisation(tmp_path_factory.mktemp("localisation"), CASES | CROWDED | OTHERS)


@pytest.fixture(scope="module", autouse=True)
def _import_references():
    """dcase_util imports pkg_resources, which setuptools no longer has and no metric uses."""
    sys.modules["pkg_resources"] = ModuleType("pkg_resources")
    try:
        import sed_scores_eval  # noqa: F401
    finally:
        del sys.modules["pkg_resources"]


def score_table(case, item, labels):
    """One clip's scores as sed_scores_eval reads them: a row for each span of constant scores."""
    detected = [each[1:] for each in case.detected if each[0] == item and each[3] in labels]
    times = np.unique([0, case.duration_s, *(time for each in detected for time in each[:2])])
    scores = np.zeros((len(times) - 1, len(labels)))
    for start_s, end_s, label, score in detected:
        scores[(times[:-1] >= start_s) & (times[:-1] < end_s), labels.index(label)] = score
    columns = dict(zip(labels, scores.T, strict=True))
    return pd.DataFrame({"onset": times[:-1], "offset": times[1:], **columns})


def sed_eval_metrics(case):
    from sed_eval.sound_event import EventBasedMetrics

    labels = sorted({event[3] for event in case.known})
    metrics = EventBasedMetrics(
        labels, t_collar=0.2, percentage_of_length=0.2, empty_system_output_handling="zero_score"
    )
    for item in case.items:
        table = score_table(case, item, labels)
        times = np.append(table["onset"], case.duration_s)
        found = []
        for label in labels:
            edges = np.flatnonzero(np.diff(table[label] >= THRESHOLD, prepend=False, append=False))
            found += [(*span, label) for span in times[edges].reshape(-1, 2)]
        known = [event[1:] for event in case.known if event[0] == item]
        metrics.evaluate(
            *(
                [{"onset": on, "offset": off, "event_label": label} for on, off, label in events]
                for events in (known, found)
            )
        )
    overall = metrics.results_overall_metrics()["f_measure"]
    return {
        "event_f1": overall["f_measure"],
        "event_precision": overall["precision"] if metrics.overall["Nsys"] else None,
        "event_recall": overall["recall"],
        "event_macro_f1": metrics.results_class_wise_average_metrics()["f_measure"]["f_measure"],
    }


def sed_scores_eval_psds(case, scenario):
    """It tries every threshold, so scores are first rounded down to those that the report tries."""
    from sed_scores_eval.intersection_based import psds

    known = case.disjoint_known or case.known
    labels = sorted({event[3] for event in known})
    levels = np.append(0, DCASE_THRESHOLDS[case.floor <= DCASE_THRESHOLDS])
    scores = {item: score_table(case, item, labels) for item in case.items}
    for table in scores.values():
        table[labels] = levels[np.searchsorted(levels, table[labels], side="right") - 1]
    truth = {item: [event[1:] for event in known if event[0] == item] for item in case.items}
    # Its lowest threshold marks each whole clip, which is no operating point of the report's.
    # A long tail of silence, not counted in the durations, keeps that from meeting the DTC.
    for table in scores.values():
        table.loc[len(table)] = [case.duration_s, 1e6, *[0] * len(labels)]
        # pandas gives a read-only array, which it cannot use unless it has to convert it.
        table[labels] = table[labels].astype(np.float32)
    parameters = SCENARIOS[scenario]
    if len(labels) == 1:  # No cross-trigger is possible, and it would average over no classes.
        parameters = parameters | {"cttc_threshold": None, "alpha_ct": 0}
    durations = dict.fromkeys(case.items, case.duration_s)
    return psds(scores, truth, durations, alpha_st=1, max_efpr=100, **parameters)[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES | CROWDED)
def test_event_based_f1_is_sed_evals(report, name):
    expected = sed_eval_metrics((CASES | CROWDED)[name])
    assert {column: report[name][column] for column in expected} == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("name", CASES)
def test_psds_is_sed_scores_evals(report, name, scenario):
    expected = sed_scores_eval_psds(CASES[name], scenario)
    assert report[name][scenario] == pytest.approx(expected, abs=1e-6)


def test_the_random_cases_are_neither_all_right_nor_all_wrong(report):
    for column in ("event_f1", "psds1", "psds2"):
        assert sum(0.05 < report[f"random {seed}"][column] < 0.95 for seed in range(6)) >= 4


@pytest.mark.parametrize(
    ("name", "event_f1", "psds1", "psds_min_threshold"),
    [
        ("no events", None, None, None),
        ("events only outside the clip", 0, None, None),
        ("200 ms in decimal", 0.5, 0, 0.11),
        ("cut to the clip", 1, 1, 0.11),
        ("two spellings", 1, 1, 0.11),
        ("under the floor", 0, 0, 0.11),
        ("over a lower floor", 0, 1, 0.03),
        ("scores of 0 and 1", 1, 1, 0.01),
    ],
)
def test_cases_that_the_references_leave_open(report, name, event_f1, psds1, psds_min_threshold):
    found = [report[name][column] for column in ("event_f1", "psds1", "psds_min_threshold")]
    assert found == pytest.approx([event_f1, psds1, psds_min_threshold])


def test_event_based_f1_on_tuts_street_scene_is_sed_evals(tmp_path, shared_data):
    def read(kind):
        with (shared_data / "tut-street" / f"street_fold1_{kind}.txt").open() as file:
            lines = list(csv.reader(file, delimiter="\t"))
        return [(line[0], float(line[-3]), float(line[-2]), line[-1]) for line in lines]

    known = read("reference")
    items, labels = (tuple({event[i] for event in known}) for i in (0, 3))
    case = Case(known, [(*event, 0.9) for event in read("detected")], items=items)
    row, expected = localisation(tmp_path, {"d": case}, labels)["d"], sed_eval_metrics(case)
    assert {column: row[column] for column in expected} == pytest.approx(expected)
