import hashlib
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from earmark.audio.decode import SAMPLE_RATE, load
from earmark.errors import InputError
from earmark.sandbox.media import encode, mix
from earmark.sandbox.video import DEAD, Codec, Kind, State
from earmark.sandbox.world import Design, World
from earmark.workspace.background_searches import SEARCHES

TINY = Design(labels=2, videos_per_label=4, video_s=(4, 6), listed_per_label=1, clean_per_label=1)


@pytest.fixture(scope="module")
def world():
    return World(Design(videos_per_label=100))


@pytest.fixture
def sounds(tmp_path):
    """Five recordings of each label: two half-second tones, far apart in digital silence."""
    for label, base_hz in [("001 - Dog", 300), ("dog_bark", 900)]:
        (tmp_path / "sounds" / label).mkdir(parents=True)
        for n in range(5):
            tone = 0.3 * np.sin(2 * np.pi * (base_hz + 20 * n) * np.arange(4000) / 8000)
            padded = np.concatenate([np.zeros(8000), tone, np.zeros(24000), tone, np.zeros(8000)])
            soundfile.write(tmp_path / "sounds" / label / f"{n}.wav", padded, 8000)
    return tmp_path / "sounds"


def searched(world):
    return [video for label in world.labels for video in world.results(label)]


def seconds_of(video, label, start_s=0, end_s=np.inf):
    spans = [(e.start_s, e.end_s) for e in video.events if e.label == label]
    return sum(max(0, min(end, end_s) - max(start, start_s)) for start, end in spans)


def level_db(samples, start_s, end_s):
    span = samples[round(start_s * SAMPLE_RATE) : round(end_s * SAMPLE_RATE)]
    return 10 * np.log10(np.mean(span**2))


def test_dead_videos_and_wrong_hits_have_their_shares():
    videos = searched(World(Design(videos_per_label=50, dead=0.2, wrong_hits=0.4, oddities=0)))
    live = Counter(video.kind for video in videos if video.state not in DEAD)
    assert live.total() / len(videos) == pytest.approx(0.8, abs=0.02)
    assert live[Kind.RIGHT] / live.total() == pytest.approx(0.6, abs=0.04)
    assert live[Kind.OFF_TOPIC] > 2 * live[Kind.OTHER_LABEL] > 0


def test_a_world_without_noise_has_only_right_hits():
    world = World(replace(TINY, dead=0, wrong_hits=0, oddities=0))
    assert world.fetchable == set(world.videos)
    assert [video.kind for video in searched(world)] == [Kind.RIGHT] * 8


def test_a_large_world_has_every_kind_and_state(world):
    assert {video.kind for video in world.videos.values()} == set(Kind)
    assert {video.state for video in world.videos.values()} == set(State)


def test_right_hits_have_the_density_and_wrong_hits_lack_the_label(world):
    for video in world.results("siren"):
        if video.kind in (Kind.RIGHT, Kind.TWO_QUERIES):
            assert seconds_of(video, "siren") == pytest.approx(0.4 * video.duration_s, abs=0.51)
        elif video.kind in (Kind.OFF_TOPIC, Kind.OTHER_LABEL, Kind.MUTED):
            assert seconds_of(video, "siren") == 0


def test_a_video_that_answers_two_queries_holds_both_sounds(world):
    video = next(video for video in searched(world) if video.kind is Kind.TWO_QUERIES)
    found_by = {label for label in world.labels if video in world.results(label)}
    assert len(found_by) == 2
    assert {event.label for event in video.events} == found_by


def test_a_reupload_is_its_original_trimmed_and_in_another_codec(world):
    copy = next(video for video in searched(world) if video.kind is Kind.REUPLOAD)
    original = world.videos[copy.copy_of]
    trimmed, whole = np.concatenate([*mix(copy)]), np.concatenate([*mix(original)])
    assert copy.codec != original.codec
    assert len(trimmed) < len(whole)
    assert np.corrcoef(trimmed, whole[-len(trimmed) :])[0, 1] > 0.99
    assert copy.events[-1].end_s == pytest.approx(original.events[-1].end_s - copy.trim_s, abs=0.01)


def test_ids_are_as_awkward_as_youtubes():
    ids = [video.id for video in searched(World(replace(TINY, oddities=0)))]
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{11}", id) for id in ids)
    assert any(id.startswith("-") for id in ids)
    assert any("_" in id for id in ids)
    assert len({id.lower() for id in ids}) < len(set(ids)) == 8


def test_more_videos_per_label_keeps_the_earlier_ones(world):
    smaller = World(Design(videos_per_label=30))
    assert all(smaller.results(label) == world.results(label)[:30] for label in world.labels)


@pytest.mark.parametrize("change", [{"seed": 1}, {"density": 0.2}, {"labels": 3}])
def test_worlds_that_sound_different_share_no_ids(change):
    assert World(TINY).videos.keys().isdisjoint(World(replace(TINY, **change)).videos)


def test_a_listed_label_occurs_only_in_its_clip(world):
    for clip in world.listed:
        inside = seconds_of(clip.video, clip.label, clip.start_s, clip.end_s)
        assert 0 <= clip.start_s == clip.end_s - 10 <= clip.video.duration_s - 10
        assert 4.5 <= inside == pytest.approx(seconds_of(clip.video, clip.label))
    assert any(clip.start_s == 0 for clip in world.listed)
    assert any(clip.end_s == clip.video.duration_s for clip in world.listed)


@pytest.mark.parametrize("codec", Codec)
def test_events_are_audible_at_their_ground_truth_times(world, codec, tmp_path):
    video = replace(next(v for v in world.results("siren") if v.kind is Kind.RIGHT), codec=codec)
    (tmp_path / "video").write_bytes(encode(video))
    samples = load(tmp_path / "video")
    assert len(samples) / SAMPLE_RATE == pytest.approx(video.duration_s, abs=0.05)
    for event in video.events:
        assert level_db(samples, event.start_s, event.start_s + 0.1) > -32
        assert level_db(samples, event.end_s - 0.1, event.end_s) > -32
    assert level_db(samples, 0, video.scene.sounds[0].start_s) < -35


@pytest.mark.slow
def test_another_process_makes_the_same_bytes():
    script = f"""
import dataclasses, hashlib
from earmark.sandbox.media import Codec, encode
from earmark.workspace.background_searches import SEARCHES
from earmark.sandbox.world import Design, World
video = World({TINY!r}).results("beep")[0]
for codec in Codec:
    print(hashlib.sha256(encode(dataclasses.replace(video, codec=codec))).hexdigest())
"""
    video = World(TINY).results("beep")[0]
    expected = [hashlib.sha256(encode(replace(video, codec=c))).hexdigest() for c in Codec]
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == expected


def test_a_query_finds_the_longest_label_in_it(sounds):
    world = World(replace(TINY, sounds=sounds))
    assert world.labels == ["Dog", "dog_bark"]
    assert world.results("DOG BARK sound") == world.results("dog_bark") != world.results("dog")
    assert world.results("cat sound") == []


def test_real_sounds_lose_their_silence(sounds):
    for clip in World(replace(TINY, sounds=sounds)).clean:
        (event,) = clip.video.events
        assert 1 <= event.end_s - event.start_s < 1.4


def test_ids_follow_the_sounds_and_not_their_folder(sounds, tmp_path):
    ids = World(replace(TINY, sounds=sounds)).videos.keys()
    moved = shutil.copytree(sounds, tmp_path / "moved")
    assert World(replace(TINY, sounds=moved)).videos.keys() == ids
    soundfile.write(moved / "dog_bark/0.wav", np.sin(np.arange(8000)), 8000)
    assert World(replace(TINY, sounds=moved)).videos.keys().isdisjoint(ids)


def test_bad_files_among_good_ones_are_skipped_with_a_warning(sounds, caplog):
    (sounds / "dog_bark/broken.wav").write_text("not audio")
    soundfile.write(sounds / "dog_bark/silent.wav", np.zeros(8000), 8000)
    World(replace(TINY, sounds=sounds, videos_per_label=20))
    assert caplog.text.count("broken.wav") == caplog.text.count("silent.wav") == 1


def test_copies_of_a_file_are_too_few_recordings(sounds):
    for n in (2, 3, 4):
        shutil.copy(sounds / "dog_bark/0.wav", sounds / f"dog_bark/{n}.wav")
    with pytest.raises(InputError, match='"dog_bark" has too few'):
        World(replace(TINY, sounds=sounds))


@pytest.mark.parametrize("role", ["sounds", "backgrounds", "distractors"])
def test_a_missing_or_empty_folder_is_refused(role, tmp_path):
    with pytest.raises(InputError, match="No folder"):
        World(Design(**{role: tmp_path / "missing"}))
    with pytest.raises(InputError, match="No audio files"):
        World(Design(**{role: tmp_path}))


@pytest.mark.parametrize(
    "mistake",
    [{"density": 0}, {"dead": 1.5}, {"video_s": (9, 3)}, {"listed_video_s": (5, 9)}, {"labels": 7}],
)
def test_an_impossible_design_is_refused_by_name(mistake):
    with pytest.raises(InputError, match=next(iter(mistake))):
        World(Design(**mistake))


@pytest.mark.slow
def test_videos_validation_and_test_share_no_esc10_recording(shared_data):
    world = World(Design(sounds=shared_data / "esc10", labels=2))
    val, test = ({c.group for c in world.clean if c.split == split} for split in ("val", "test"))
    videos = [video for video in world.videos.values() if video.kind is not Kind.CLEAN]
    used = {placed.sound.recording for video in videos for placed in video.scene.sounds}
    assert world.labels == ["Dog bark", "Rain"]
    assert min(len(val), len(test)) >= 10
    assert len(val | test | used) == len(val) + len(test) + len(used)


def test_each_background_search_of_init_has_videos_of_its_own():
    world = World(replace(TINY, videos_per_background=1))
    assert len({video.id for search in SEARCHES for video in world.results(search)}) == len(
        SEARCHES
    )
