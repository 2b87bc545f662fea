from earmark.review.active_learning import Candidate, LabelledSpan, most_informative, unanswered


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
