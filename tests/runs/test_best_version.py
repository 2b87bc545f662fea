"""`NAME@best`, and the test on answers, from stored results alone."""

import pytest
from stock import Stock, at, clip

from earmark.report import answer_test
from earmark.runs import best_version
from earmark.runs.saved_model import ModelConfig, Untaught
from earmark.workspace.schemas.runs import ComparisonInfo, ComparisonRow, EpochRow, RunInfo
from earmark.workspace.schemas.teaching import Answer, AnswerScore
from earmark.workspace.settings import TrainSettings
from earmark.workspace.versions import Version


@pytest.fixture
def add(workspace):
    """Adds a version of `tagger`. `detected` is, by earlier version, which answers it detects."""
    Stock(workspace).dataset("web", [clip("a", "dog")])

    def add_version(number, val_map=0.5, labels=("dog",), taught_from=None, detected=None):
        folder = workspace.runs / str(number)
        folder.mkdir(parents=True)
        untaught = taught_from and Untaught(
            key=f"{taught_from}", thresholds=[0.5], is_fine_tuned=True
        )
        config = ModelConfig(
            settings=TrainSettings(),
            labels=labels,
            thresholds=[0.5] * len(labels),
            untaught=untaught,
        )
        (folder / "run.json").write_text(config.model_dump_json())
        (folder / "weights.safetensors").touch()
        info = "walnet", 0, "{}", "web", 1, 1, 0, f"runs/{number}", None, False, None, None
        rows = {"runs": [RunInfo(*info, at(number))], "epochs": [EpochRow(1, 1, 1, val_map, 1)]}
        rows["answer_scores"] = [
            AnswerScore(version, index, "", int(is_detected), 0.5)
            for version, text in (detected or {}).items()
            for index, is_detected in enumerate(text)
        ]
        owner = {"run": "tagger", "run_version": number, "dataset": "web", "version": 1}
        workspace.store.commit(f"run/tagger@{number}", rows, owner, key=f"{number}")

    return add_version


def compare(workspace, **maps_by_truth):
    """A nightly comparison, in which every interval reaches 0.1 either way."""
    standings = [
        ComparisonRow("tagger", n, n, truth, 50, 50, value, value - 0.1, value + 0.1, *[None] * 10)
        for truth, maps in maps_by_truth.items()
        for n, value in enumerate(maps, start=1)
    ]
    info = ComparisonInfo(True, True, ("dog",), (), 0, 0, 0, at(0))
    owner = {"comparison": "trend", "dataset": "web", "version": 1}
    workspace.store.commit(
        "comparison/trend", {"comparisons": [info], "standings": standings}, owner
    )


def answer(workspace, correct):
    rows = [
        Answer(n, 1, "tagger", "", "", n, n + 1, "dog", each == "1", False, "", 0, 1, "", at(0))
        for n, each in enumerate(correct)
    ]
    workspace.store.append("answers", {"answers": rows})


def best(workspace):
    return best_version.resolve(workspace, "tagger@best").number


def test_a_bad_night_is_not_the_best_before_or_after_it_is_compared(workspace, add):
    add(1)
    add(2)
    compare(workspace, label=[0.7, 0.8])
    add(3, val_map=0.99)
    assert best(workspace) == 2
    compare(workspace, label=[0.7, 0.8, 0.3])
    assert best(workspace) == 2
    assert best_version.resolve(workspace, "tagger").number == 3
    (workspace.runs / "2/weights.safetensors").unlink()
    assert best(workspace) == 1


def test_annotators_outrank_the_labels_and_those_outrank_validation(workspace, add):
    for number, val_map in enumerate([0.9, 0.5, 0.4], start=1):
        add(number, val_map)
    assert best(workspace) == 1
    compare(workspace, label=[0.5, 0.6, 0.7])
    assert best(workspace) == 3
    compare(workspace, label=[0.5, 0.6, 0.7], human=[0.5, 0.9, 0.7])
    assert best_version.choose(workspace, "tagger").reason == "by mAP on web (annotators)"
    assert best(workspace) == 2


@pytest.mark.parametrize(("new_map", "expected"), [(0.75, 2), (0.5, 1)])
def test_a_version_with_a_new_label_wins_unless_it_is_clearly_worse(
    workspace, add, new_map, expected
):
    add(1)
    add(2, labels=("dog", "cat"))
    compare(workspace, label=[0.8, new_map])
    assert best(workspace) == expected


@pytest.mark.parametrize(
    ("correct", "by_first", "by_taught", "expected"),
    [
        ("1111100000", "1111111000", "1111110000", 3),  # Enough answers outrank any mAP.
        ("1111100000", "1111110000", "1110000000", 1),
        ("000", "110", "000", 1),  # A model that detects nothing gets every "no" right.
    ],
)
def test_answers_decide_when_there_are_enough_of_both_kinds(
    workspace, add, correct, by_first, by_taught, expected
):
    add(1)
    add(2)
    compare(workspace, label=[0.8, 0.3])
    answer(workspace, correct)
    add(3, taught_from=2, detected={1: by_first, None: by_taught})
    assert best(workspace) == expected


@pytest.mark.parametrize(
    ("after", "note"),
    [
        (
            "100100",
            '"dog" got worse: 2 answers that were right are now wrong, and 1 the other way.',
        ),
        ("110000", '"dog" got worse in one way: it misses 1 more event.'),
        ("111000", "Each answer is scored by a model that was not taught it."),
    ],
)
def test_the_test_names_a_label_that_got_worse(workspace, add, after, note):
    answer(workspace, "111000")
    add(1)
    add(2, taught_from=1, detected={1: "111110", None: after})
    test = answer_test.summarise(workspace, Version("run", "tagger", 2))
    assert test.notes[0].startswith(note)
    assert test.table["before (@1)"].to_pylist() == ["3 of 3 (44–100 %)", "2 of 3 (21–94 %)"]


def test_status_names_a_damaged_version_and_still_shows_the_rest(earmark, workspace, add):
    add(1, val_map=0.9)
    add(2)
    (workspace.runs / "1" / "run.json").write_text("{")
    shown = earmark("status", "--format", "csv", status=None).out
    assert "tagger@best is unknown" in shown
    assert "run.json is damaged" in shown
    assert "dataset,web,1" in shown
