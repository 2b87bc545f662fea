import io
import subprocess

import numpy as np
import pytest
import soundfile
from kit import write_tone

from earmark.audio.decode import load
from earmark.audio.resample import Recording
from earmark.review.excerpts import ExcerptCache
from earmark.review.questions import Question


def question(path, start_s, end_s, offset_s=0.0, channel=None):
    return Question(
        "id", "item", start_s, end_s, "dog", Recording("sha", path, 9, channel), offset_s
    )


def test_an_excerpt_is_the_exact_samples_of_the_chosen_channel(tmp_path):
    stereo = np.random.default_rng(0).integers(-9000, 9000, (8 * 44_100, 2), np.int16)
    soundfile.write(tmp_path / "cut.wav", stereo, 44_100)
    excerpt = ExcerptCache(tmp_path / "excerpts").get(
        question(tmp_path / "cut.wav", 35.5, 37, 30, channel=1)
    )
    samples, rate = soundfile.read(excerpt, dtype="int16")
    assert rate == 44_100
    assert np.array_equal(samples, stereo[242_550:308_700, 1])


def test_a_tagged_download_becomes_bare_samples(tmp_path):
    tone, tagged = write_tone(tmp_path / "tone.wav", seconds=2), tmp_path / "video.m4a"
    subprocess.run(["ffmpeg", "-v", "error", "-i", tone, "-metadata", "title=secret", tagged])
    excerpt = ExcerptCache(tmp_path / "excerpts").get(question(tagged, 0.5, 1.5))
    assert excerpt.stat().st_size == 44 + 2 * 44_100
    assert soundfile.read(excerpt)[0] == pytest.approx(load(tagged)[22_050:66_150], abs=1e-4)


def test_the_cache_keeps_to_its_size(tmp_path):
    tone, excerpts = (
        write_tone(tmp_path / "tone.wav", seconds=6),
        ExcerptCache(tmp_path / "excerpts", 200_000),
    )
    made = [excerpts.get(question(tone, second, second + 1)) for second in range(6)]
    assert made[-1].exists()
    assert sum(path.exists() for path in made) == 3  # Two of 88 kB fit, beside the newest.


def test_a_clip_supports_range_requests(crawl, site):
    crawl()
    review = site()
    address = f"/audio/{review.assign('a', 'sample')['questions'][0]['id']}"
    whole = review.client.get(address).content
    part = review.client.get(address, headers={"Range": "bytes=1000-1999"})
    assert soundfile.info(io.BytesIO(whole)).duration == 3
    assert (part.status_code, part.content) == (206, whole[1000:2000])
    assert part.headers["Content-Range"] == f"bytes 1000-1999/{len(whole)}"


def test_recordings_that_are_missing_or_broken_are_skipped(crawl, site, workspace):
    crawl()
    review = site()
    (workspace.recordings / "secret-item-0-0.wav").unlink()
    (workspace.recordings / "secret-item-0-1.wav").write_bytes(b"not audio")
    [broken, _] = (row for row in review.state.rows["top"] if row["item_id"].endswith("0-1"))
    refused = review.client.get(f"/audio/{broken['question']}")
    assert (refused.status_code, "secret" in refused.text) == (410, False)
    assert len(review.answer_all("a")) == 4
    assert review.assign("a")["left"] == 0


def test_a_queue_counts_its_missing_audio_and_goes_on_when_it_is_back(crawl, site, workspace):
    crawl()
    review, away = site(), workspace.root / "elsewhere"
    workspace.recordings.rename(away)
    assignment = review.assign("a")
    assert (assignment["questions"], assignment["left"], assignment["unplayable"]) == ([], 0, 8)
    assert "the audio is missing" in review.client.get("/browse").text

    away.rename(workspace.recordings)
    half_copied = workspace.recordings / "secret-item-0-0.wav"
    whole = half_copied.read_bytes()
    half_copied.write_bytes(whole[:20])
    address = f"/audio/{review.state.rows['top'][0]['question']}"
    assert review.client.get(address).status_code == 410
    assert review.assign("a")["unplayable"] == 2
    half_copied.write_bytes(whole)
    assert len(review.answer_all("a")) == 8
    assert review.client.get(address).status_code == 200
