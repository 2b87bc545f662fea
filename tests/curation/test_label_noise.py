"""Label-noise detection and cleaning decisions, on synthetic embeddings."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.nn import functional as F

from earmark.curation.audit import batches, frame_spans, judge, pool_if_short
from earmark.curation.decisions import (
    Consensus,
    LabelDecision,
    apply_votes,
    cuts_from_background,
    remainder,
)
from earmark.nn.label_noise import estimate_noise
from earmark.nn.segment_labels import (
    COMPONENTS,
    NEGATIVE,
    POSITIVE,
    UNKNOWN,
    assign_folds,
    fit_projection,
    label_segments,
)
from earmark.workspace.schemas.datasets import ResolvedClip

SOUNDS = np.random.default_rng(0).normal(size=(40, 32))
NAMES = "c", "i", "local", None, None, "train", "g", ("dog",), "ready", None
CLIP = ResolvedClip(*NAMES, 0, 30, "sha", "path", 60, 0, None)


def segments_of(sounds, noise=0.5):
    added = np.random.default_rng(1).normal(0, noise, (*np.shape(sounds), 32))
    return list(F.normalize(torch.tensor(SOUNDS[sounds] + added).float(), dim=-1))


def given_of(labels):
    """−1 is background."""
    return labels[:, None] == np.arange(max(labels) + 1)


def audited(sounds, labels, groups=None, noise=0.5):
    """The noise rate, and for each label the probability that it is wrong and the suggestion."""
    groups, given = np.arange(len(labels)) if groups is None else groups, given_of(labels)
    found = judge(segments_of(sounds[:, None], noise), given, groups, np.zeros(len(labels), bool))
    return found.noise.noise_rate, found.noise.suspicion[given], found.better_labels[given]


def crawl(n_background=0):
    """48 clips with their label's sound in segments 20 to 23, and a distractor in all."""
    labels, rng = (
        np.r_[np.arange(48) % 4, [-1] * n_background].astype(int),
        np.random.default_rng(2),
    )
    sounds = np.repeat(rng.integers(4, 7, (len(labels), 1)), 40, axis=1)
    sounds[:, 5:9], sounds[:48, 20:24] = rng.integers(10, 30, (len(labels), 1)), labels[:48, None]
    return sounds, given_of(labels)


def test_swapped_labels_and_outside_sounds_are_both_suspected():
    labels = np.arange(120) % 4
    sounds = labels.copy()
    sounds[:16] = (labels[:16] + 1) % 4
    sounds[16:32] = np.arange(10, 26)
    _, p_wrong, suggested = audited(sounds, labels)
    assert roc_auc_score(sounds != labels, p_wrong) == 1
    assert suggested[:16].tolist() == sounds[:16].tolist()
    assert set(suggested[32:]) == {-1}


@pytest.mark.parametrize(
    "others", [np.arange(60) % 30 + 10, (np.arange(60) + 1 + np.arange(60) % 5) % 6]
)
def test_the_noise_rate_is_found_whether_sounds_are_from_outside_or_swapped(others):
    labels = np.arange(240) % 6
    sounds = np.r_[others, labels[60:]]
    noise_rate, p_wrong, _ = audited(sounds, labels, noise=1.2)
    assert noise_rate == pytest.approx(0.25, abs=0.07)
    assert ((p_wrong > 0.5) == (sounds != labels)).mean() > 0.92


def test_one_swap_among_four_labels_is_found_though_it_scores_a_little_higher_than_usual():
    peaks = np.array([[0.6, 0.15, 0.14], [0.19, 0.04, 0.7], [0.15, 0.7, 0.07], [0.18, 0.04, 0.6]])
    curated = np.eye(3, dtype=bool)[np.arange(15) % 3]
    peaks = np.r_[peaks, 0.55 * curated + np.random.default_rng(0).uniform(0.04, 0.16, (15, 3))]
    given = np.r_[np.eye(3, dtype=bool)[[0, 0, 1, 2]], curated]
    trusted = given & (np.arange(19) >= 4)[:, None]
    estimate = estimate_noise(peaks.astype("f"), given, np.arange(19), trusted)
    assert (estimate.suspicion[given][:4] > 0.5).tolist() == [False, True, False, False]
    assert estimate.odds[1].argmax() == 2


def test_a_clean_dataset_has_a_noise_rate_near_zero():
    labels = np.arange(60) % 3
    noise_rate, p_wrong, _ = audited(labels, labels)
    assert noise_rate < 0.01
    assert p_wrong.max() < 0.01


def test_one_odd_recording_in_many_clips_does_not_make_a_dataset_look_wrong():
    labels, sounds = np.r_[np.arange(90) % 3, [0] * 30], np.r_[np.arange(90) % 3, [1] * 30]
    assert audited(sounds, labels, np.minimum(np.arange(120), 90))[0] < 0.03


def test_clips_of_one_group_do_not_raise_each_others_scores():
    labels = np.r_[np.arange(60) % 3, [0] * 30]
    segments = segments_of(np.r_[labels[:60], [9] * 30][:, None])
    apart, together = (
        np.stack(label_segments(segments, given_of(labels), groups).scores)[60:, 0, 0]
        for groups in (np.arange(90), np.minimum(np.arange(90), 60))
    )
    assert together.max() < apart.min()
    assert together.mean() < apart.mean() / 2


def test_a_sound_is_found_among_backgrounds_and_distractors_that_every_label_has():
    sounds, given = crawl()
    found = label_segments(segments_of(sounds), given, np.arange(48))
    for targets, own in zip(found.targets, given, strict=True):
        assert {21, 22} <= set(np.flatnonzero(targets[:, own] == POSITIVE)) <= set(range(20, 24))


def test_more_silence_after_a_short_clip_does_not_move_it():
    sound, silence = torch.eye(3)[:2], torch.eye(3)[2:]
    for length in (1, 8):
        pooled = pool_if_short(torch.cat([sound, *[silence] * length]))
        assert pooled.tolist() == [pytest.approx([3**-0.5] * 3)]


def test_a_labels_sound_in_background_is_not_a_negative():
    sounds, given = crawl(n_background=20)
    sounds[48, 30:33] = 2
    background = np.stack(label_segments(segments_of(sounds), given, np.arange(68)).targets[48:])
    assert np.argwhere(background != NEGATIVE).tolist() == [[0, 30, 2], [0, 31, 2], [0, 32, 2]]
    assert background[0, 30, 2] == UNKNOWN


def test_a_trusted_label_is_kept_and_a_rejected_one_gives_no_positive():
    sounds, given = crawl()
    sounds[:8, 20:24] = (np.arange(8)[:, None] + 1) % 4
    trusted, rejected = (given & (np.arange(48) == row)[:, None] for row in (0, 47))
    found = label_segments(segments_of(sounds), given, np.arange(48), trusted, rejected)
    unaided = label_segments(segments_of(sounds), given, np.arange(48))
    assert unaided.kept[given][[0, 47]].tolist() == [False, True]
    assert found.kept[given][[0, 47]].tolist() == [True, False]
    assert POSITIVE in found.targets[0]
    assert POSITIVE not in found.targets[47]


@pytest.mark.parametrize("labels", [[0], [0, 0], [0, 1], [0, -1], [0, 0, 0, 0, 0, 1]])
def test_labels_that_cannot_be_judged_are_kept_even_if_their_clips_are_identical(labels):
    frames, given = np.ones((3, 8), np.float16), given_of(np.array(labels))
    clips = SimpleNamespace(lengths=[3] * len(labels), read=lambda index: frames)
    segments = fit_projection(clips, torch.Generator()).segments(torch.tensor(frames))
    assert segments.shape == (2, COMPONENTS)
    found = label_segments([segments] * len(labels), given, np.arange(len(labels)))
    assert (found.kept == given).all()
    assert np.isfinite(found.scores).all()
    assert (np.any(np.stack(found.targets) == POSITIVE, axis=1) == given).all()


def test_folds_keep_groups_whole_and_spread_each_label():
    labels, groups = np.arange(40) // 20, np.arange(40) // 2 * 7
    folds = assign_folds(given_of(labels), groups, 5)
    assert (folds[::2] == folds[1::2]).all()
    assert np.bincount(folds[:20]).tolist() == np.bincount(folds[20:]).tolist() == [4] * 5


def test_a_large_dataset_is_audited_in_batches_that_each_have_every_label():
    labels = np.r_[np.arange(294) % 3, [3] * 6, [0] * 5]
    given, rows = given_of(labels), np.arange(305)
    found = list(batches(given, rows, rows >= 300, np.full(305, 10), limit=1000))
    assert sorted(np.concatenate([batch.audited for batch in found])) == list(range(300))
    for batch in found:
        assert len(batch.audited) == 100
        assert {*batch.audited, *batch.support} == {*batch.audited, *range(294, 305)}


@pytest.mark.parametrize(
    ("active", "tight", "generous"),
    [
        ("..###...", [(3, 5)], [(1, 7)]),
        ("...#....", [(3.5, 4.5)], [(2, 6)]),
        ("##....##", [(0, 2), (7, 9)], [(0, 4), (5, 9)]),
    ],
)
def test_an_event_leaves_out_its_outer_frames_and_a_cut_has_them(active, tight, generous):
    flags = np.array(list(active)) == "#"
    assert [*frame_spans(flags, generous=False)] == tight
    assert [*frame_spans(flags, generous=True)] == generous


@pytest.mark.parametrize(
    ("found", "votes", "left"),
    [
        ([(10, 12)], [], [(0, 10), (12, 30)]),
        ([(1, 12)], [], [(12, 30)]),
        ([(0, 30)], [], []),
        ([(10, 12)], [(10.5, 11.5, False)], [(0, 30)]),
        ([], [(25, 35, True), (40, 50, True)], [(0, 25)]),
    ],
)
def test_background_loses_what_the_audit_found_unless_listeners_differ(found, votes, left):
    consensus = [Consensus("i", "dog", *vote) for vote in votes]
    assert remainder(CLIP, cuts_from_background(CLIP, found, consensus)) == left


@pytest.mark.parametrize(
    ("model", "votes", "kept"),
    [
        ([], [(0, 30, True)], [(0, 30)]),
        ([], [(4, 6, True)], [(4, 6)]),
        ([(10, 12)], [(0, 30, True)], [(10, 12)]),
        ([(10, 12)], [(4, 6, True)], [(4, 6), (10, 12)]),
        ([(10, 12)], [(0, 30, False)], []),
        ([(10, 12)], [(0, 30, False), (10, 12, True)], [(10, 12)]),
        ([(10, 12), (20, 23)], [(10, 11.5, False)], [(20, 23)]),
        ([(10, 12)], [(10, 12, False), (0, 30, True)], [(0, 10), (12, 30)]),
        ([(10, 12)], [(40, 50, False)], [(10, 12)]),
        ([], [(25, 35, True)], []),
    ],
)
def test_votes_override_the_model_within_the_interval_voted_on(model, votes, kept):
    consensus = [Consensus("i", "dog", *vote) for vote in votes]
    assert apply_votes(LabelDecision("", "model", model), CLIP, consensus).kept == kept
