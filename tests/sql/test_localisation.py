"""The `localisation` report, on detections committed straight into a workspace."""

import csv
import math
import re
from dataclasses import replace

import pytest
from stock import Stock, at, clip

from earmark import sql
from earmark.report import page
from earmark.workspace import database
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.datasets import ReferenceEvent
from earmark.workspace.schemas.runs import Detection, DetectionShard, RunClip, ScoredClip


def measure(workspace, clips, known, detected, labels, source="youtube"):
    """Events are (item, start, end, label). Each detected one is stored as a lone segment."""
    stock = Stock(workspace, source)
    stock.dataset("d", clips)
    stock.fetch([each.item_id for each in clips])
    stock.run("m", "d")
    stock.store.commit("events/all", {"events": [ReferenceEvent(*event) for event in known]})
    scanned = {
        "scan_shards": [DetectionShard("key", tuple(labels), 0.1, at(0))],
        "scans": [ScoredClip(c.clip_id, c.item_id, c.start_s, c.end_s) for c in clips],
        "detections": [
            Detection(item, *(start_s, end_s) * 2, label, 0.9, 0.5, True)
            for item, start_s, end_s, label in detected
        ],
    }
    owner = {"run": "m", "run_version": 1, "dataset": "d", "shard": "0"}
    stock.store.commit("detection/m@1/d#0", scanned, owner)
    return database.rows(workspace, sql.report("localisation"))


def cut(item, start_s, end_s, *labels, split="test"):
    return replace(clip(item, *labels, split=split), start_s=start_s, end_s=end_s)


def active(events):
    return {
        (item, label, second)
        for item, start_s, end_s, label in events
        for second in range(math.floor(start_s), math.ceil(end_s))
    }


def test_f1_on_tuts_street_scene_is_that_of_a_plain_count(workspace, shared_data):
    def read(kind):
        with (shared_data / "tut-street" / f"street_fold1_{kind}.txt").open() as file:
            lines = list(csv.reader(file, delimiter="\t"))
        return [(line[0], float(line[-3]), float(line[-2]), line[-1]) for line in lines]

    known, detected = read("reference"), read("detected")
    labels = {event[3] for event in known}
    whole = {(item, 0, 600, label) for item, *_, label in known}
    items = {event[0] for event in known}
    clips = [cut(item, 0, 600, *(e[3] for e in whole if e[0] == item)) for item in items]

    [row] = measure(workspace, clips, known, detected, labels)

    truth, found, marked = map(active, (known, detected, whole))
    assert row["precision"] == pytest.approx(len(truth & found) / len(found))
    assert row["recall"] == pytest.approx(len(truth & found) / len(truth))
    assert row["f1"] == pytest.approx(2 * len(truth & found) / (len(truth) + len(found)))
    assert row["whole_clip_f1"] == pytest.approx(2 * len(truth) / (len(truth) + len(marked)))
    assert (row["clips"], row["simulated"]) == (len(items), False)


def test_the_grid_starts_with_the_clip_and_ends_with_it(workspace):
    known = [("a", 0, 5.1, "dog"), ("a", 12.5, 20, "dog"), ("a", 40, 50, "dog")]  # 0, 1 and 9.
    detected = [("a", 4.2, 6.0, "dog")]  # 1 and 2.
    [row] = measure(workspace, [cut("a", 3.1, 13.1, "dog")], known, detected, ["dog"], "sandbox")
    figures = [row[name] for name in ("precision", "recall", "f1", "whole_clip_f1")]
    assert figures == pytest.approx([1 / 2, 1 / 3, 2 / 5, 6 / 13])
    assert row["simulated"]


def test_only_items_and_labels_with_known_times_are_judged(workspace):
    clips = [cut(item, 0, 4, "dog") for item in ("timed", "silent", "untimed")]
    known = [("timed", 0, 2, "dog"), ("timed", 0, 4, "foreign"), ("silent", None, None, None)]
    detected = [(c.item_id, 0, 2, label) for c in clips for label in ("dog", "never timed")]
    [row] = measure(workspace, clips, known, detected, ["dog", "never timed"])
    assert (row["clips"], row["precision"], row["recall"]) == (2, 0.5, 1)


def test_a_run_that_hears_nothing_scores_zero_in_each_split(workspace):
    clips = [cut("a", 0, 4, "dog"), cut("b", 0, 4, "dog", split="val")]
    found = measure(workspace, clips, [(item, 0, 2, "dog") for item in "ab"], [], ["dog"])
    assert [(row["split"], row["f1"]) for row in found] == [("val", 0), ("test", 0)]


@pytest.mark.parametrize("used", [("train", "a", "a", "a"), ("val", "other", "a", "other")])
def test_a_test_clip_that_the_run_was_trained_or_validated_on_is_left_out(workspace, used):
    workspace.create()
    heard = {"run_clips": [RunClip("x", *used)]}
    workspace.store.commit("more", heard, {"run": "m", "run_version": 1})
    known = [(item, 0, 2, "dog") for item in "ab"]
    [row] = measure(workspace, [cut(i, 0, 4, "dog") for i in "ab"], known, known[:1], ["dog"])
    assert (row["clips"], row["f1"]) == (1, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("dog_bark", "Dog bark"),
        ("DogBark", "dog\N{NO-BREAK SPACE}bark"),
        ("Straßenlärm", "STRASSENLA\N{COMBINING DIAERESIS}RM"),
        ("dog-bark", "dog bark"),
    ],
)
def test_spellings_match_as_they_do_elsewhere(workspace, ours, theirs):
    events = [("a", 0, 2, theirs)], [("a", 0, 2, ours)]
    [row] = measure(workspace, [cut("a", 0, 4, ours)], *events, [ours])
    assert row["f1"] == (1 if label_key(ours) == label_key(theirs) else None)


def test_the_html_report_shows_event_based_f1_and_psds(workspace):
    known = [("a", 0, 2, "dog"), ("a", 5, 7, "dog"), ("a", 9, 11, "dog")]
    rows = measure(workspace, [cut("a", 0, 20, "dog")], known, known[:1], ["dog"])
    html = (
        page._templates().get_template("sections/detections.html").render(metrics=rows, examples=[])
    )
    cells = re.findall(r"<td[^>]*>([^<]*)", html.partition("Event-based F1 and PSDS")[2])
    expected = [1 / 2, 1, 1 / 3, 1 / 2, 1 / 3, 1 / 3, 0.11]
    assert [float(cell) for cell in cells[3:]] == pytest.approx(expected, abs=1e-3)
