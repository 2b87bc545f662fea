import numpy as np
import pytest
import torch

from earmark.nn.inference import clip_logits, score_segments


def score(model, clips):
    return clip_logits(model, clips, "cpu").sigmoid().numpy()


@pytest.mark.parametrize("lengths", [(5, 431, 128, 170, 300), (200, 224, 193)])
def test_a_score_does_not_depend_on_the_batch(model, noise, in_memory, lengths):
    logmels = [noise(frames) for frames in lengths]
    together = score(model, in_memory(logmels))
    alone = np.concatenate([score(model, in_memory([logmel])) for logmel in logmels])
    assert np.ptp(together, axis=0).min() > 1e-3
    np.testing.assert_allclose(together, alone, atol=1e-6)


def test_a_50_ms_clip_is_scored_as_if_silence_followed(model, noise, in_memory):
    click = noise(5)
    silence = np.full((128, 128), -100, np.float16)
    short, padded, silent = score(
        model, in_memory([click, np.concatenate([click, silence[5:]]), silence])
    )
    np.testing.assert_allclose(short, padded, atol=1e-6)
    assert np.abs(short - silent).max() > 1e-4


@pytest.mark.parametrize("frames", [200, 224, 230])
def test_the_last_frames_affect_the_score(model, noise, in_memory, frames):
    quiet = noise(frames)
    bang = quiet.copy()
    bang[-4:] = 20
    without, with_bang = score(model, in_memory([quiet, bang]))
    assert np.abs(without - with_bang).max() > 1e-4


@pytest.mark.parametrize("frames", [833, 864, 865, 896])
def test_chunks_give_the_scores_of_the_whole_clip(model, noise, in_memory, monkeypatch, frames):
    with torch.no_grad():
        whole = model([torch.tensor(noise(frames))])[0].sigmoid()
    monkeypatch.setattr(type(model), "eval_chunk_segments", 3)
    monkeypatch.setattr(type(model), "eval_batch_frames", 1000)
    (chunked,) = score_segments(model, in_memory([noise(frames)]), "cpu")
    np.testing.assert_allclose(chunked, whole, atol=1e-6)


def test_a_long_clip_never_goes_through_at_once(model, noise, in_memory):
    sizes = []
    model.register_forward_pre_hook(lambda _, args: sizes.append(sum(map(len, args[0]))))
    (segments,) = score_segments(model, in_memory([noise(64 * 61)]), "cpu")
    assert segments.shape == (60, 3)
    assert max(sizes) <= model.eval_batch_frames < 64 * 61


def test_a_clips_score_is_the_mean_of_its_segments(model, noise, in_memory):
    clips = in_memory([noise(300), noise(5), noise(200)])
    pooled = clip_logits(model, clips, "cpu").sigmoid().numpy()
    segments = list(score_segments(model, clips, "cpu"))
    assert [len(each) for each in segments] == [4, 1, 2]
    np.testing.assert_allclose(pooled, [each.mean(0) for each in segments], atol=1e-6)


def test_only_segments_of_digital_silence_score_zero(model, noise, in_memory):
    muted = np.full((64 * 7, 128), -100, np.float16)
    muted[:64] = noise(64)
    muted[64 * 5, 90] = -99  # One band of one frame, in segments 4 and 5.
    clips = in_memory([noise(200), muted, muted[64:70]])
    audible = [scores.any(axis=1).tolist() for scores in score_segments(model, clips, "cpu")]
    assert audible == [[True, True], [True, False, False, False, True, True], [False]]


def test_no_clips_give_no_scores(model, in_memory):
    assert list(score_segments(model, in_memory([]), "cpu")) == []
