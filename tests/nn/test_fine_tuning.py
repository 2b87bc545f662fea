"""Segment labels from answers, and the examples that are kept for replay."""

import numpy as np
import torch

from earmark.nn import teaching
from earmark.nn.segment_labels import NEGATIVE, POSITIVE, UNKNOWN
from earmark.nn.teaching import AnsweredSpan, LabelledExcerpt, Replay

SYMBOLS = {POSITIVE: "+", NEGATIVE: "-", UNKNOWN: "?"}


def targets_for(span, level_db=None, detected=()):
    """Twenty segments of two labels, as a line of symbols for each label."""
    mask = np.zeros((20, 2), bool)
    for cell in detected:
        mask[cell] = True
    levels = np.zeros(20) if level_db is None else level_db
    excerpt = LabelledExcerpt.from_answers(torch.zeros(20, 4), [span], levels, mask)
    return ["".join(map(SYMBOLS.get, column)) for column in excerpt.targets.T.tolist()]


def test_a_no_says_nothing_of_other_labels():
    assert targets_for(AnsweredSpan(slice(8, 11), 0, False)) == [
        "------??---??-------",
        "------???????-------",
    ]


def test_only_the_loud_part_of_a_yes_is_positive_and_an_unanswered_detection_is_unknown():
    level_db = np.array([-40.0] * 8 + [0, -3, -10] + [-40] * 9)
    assert targets_for(AnsweredSpan(slice(2, 16), 0, True), level_db, detected=[(18, 1)]) == [
        "??----??++??----??--",
        "----------------????",
    ]


def test_the_replay_keeps_a_rare_label_and_the_hardest_negatives(monkeypatch):
    monkeypatch.setattr(teaching, "_REPLAY_SIZE", 50)
    segments = torch.stack([torch.linspace(0, 1, 1000), torch.ones(1000)], dim=1)
    targets = torch.full((1000, 2), NEGATIVE, dtype=torch.int8)
    targets[:400, 0], targets[400:402, 1] = POSITIVE, POSITIVE
    probe = {"hidden.weight": torch.tensor([[1.0, 0]]), "hidden.bias": torch.zeros(1)}
    probe |= {"output.weight": torch.ones(2, 1), "output.bias": torch.zeros(2)}
    replay = Replay.sample(segments, targets, probe, seed=0)
    assert (replay.targets == POSITIVE).sum(0).tolist() == [18, 2]
    assert (replay.segments[:, 0] >= 125).sum() >= 15
    assert replay.segments.shape == (50, 2)
