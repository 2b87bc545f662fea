import pytest

from earmark.review.active_learning import Candidate, LabelledSpan, most_informative, unanswered
from earmark.runs import answers
from earmark.workspace import clock
from earmark.workspace.schemas.teaching import Answer


def candidate(score, at_s, label="dog", recording="a"):
    """The threshold is 0.5."""
    return Candidate(LabelledSpan(recording, at_s, at_s + 1, label), score, score >= 0.5)


def in_order(candidates):
    asked = []
    while following := most_informative(unanswered(candidates, asked), asked):
        asked.append(following.span)
        yield following


def test_it_asks_in_turn_about_the_surest_the_least_sure_and_the_nearest_miss():
    scores = [0.2, 0.3, 0.45, 0.51, 0.6, 0.7, 0.9, 0.99]
    asked = in_order([candidate(score, 100 * score + 1000 * n) for n, score in enumerate(scores)])
    assert [each.score for each in asked] == [0.99, 0.51, 0.45, 0.9, 0.6, 0.3, 0.7, 0.2]


def test_one_label_or_recording_with_many_detections_does_not_take_every_question():
    fridge = [candidate(0.99 - n / 1000, 100 * n) for n in range(50)]
    others = [candidate(0.6, 0, "rain"), candidate(0.97, 0, recording="b")]
    assert set(others) < set(list(in_order(fridge + others))[:3])


def test_a_candidate_beside_an_answer_waits_and_one_under_it_is_not_asked():
    beside, far, under = candidate(0.51, 3), candidate(0.6, 60), candidate(0.52, 0.4)
    surest, other_label = candidate(0.9, 0), candidate(0.8, 0, "rain")
    asked = list(in_order([surest, beside, far, under, other_label]))
    assert asked == [surest, other_label, far, beside]


@pytest.mark.parametrize(
    ("later", "is_same"),
    [
        (LabelledSpan("a", 3, 9, "Dog"), True),
        (LabelledSpan("a", 3.1, 9, "dog"), False),
        (LabelledSpan("a", 2, 2.1, "dog"), True),
        (LabelledSpan("a", 2, 4, "cat"), False),
        (LabelledSpan("b", 2, 4, "dog"), False),
    ],
)
def test_spans_match_just_when_one_answer_would_replace_the_other(workspace, later, is_same):
    earlier = LabelledSpan("a", 2, 4, "dog")
    rest = True, False, "copy.flac", 0, 12, "review", clock.now()
    stored = [
        Answer(n, n, "tagger", span.recording, "a.wav", span.start_s, span.end_s, span.label, *rest)
        for n, span in enumerate([earlier, later], start=1)
    ]
    workspace.create()
    workspace.store.append("answers", {"answers": stored})
    assert earlier.matches(later) == is_same
    assert len(answers.current(workspace, "tagger")) == (1 if is_same else 2)
