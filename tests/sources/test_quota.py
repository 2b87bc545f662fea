from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.sources.quota import crawl_settings_with, nightly_shares, remaining_quota
from earmark.workspace.crawl_settings import CrawlSettings


@pytest.mark.parametrize(
    ("saved", "typed", "quota", "lengths_s"),
    [
        ({}, {"preset": "weak-labels"}, (50, None, None), (0, 240)),
        ({"limit": 5, "max_s": 9}, {"preset": "web-videos"}, (None, 3.3, None), (3, 600)),
        ({}, {"preset": "web-videos", "limit": 9, "min_s": 0}, (9, None, None), (0, 600)),
        ({}, {"preset": "web-videos", "nightly": 9}, (None, 3.3, 9), (3, 600)),
        ({"preset": "weak-labels", "hours": 2}, {}, (None, 2, None), (0, 240)),
        ({"preset": "weak-labels"}, {"nightly": 9}, (None, None, 9), (0, 240)),
        ({"nightly": 9, "hours": 1}, {"limit": 2}, (2, None, None), (3, 600)),
        ({"nightly": 9, "hours": 1}, {"limit": None, "max_s": 9}, (None, 1, 9), (3, 9)),
    ],
)
def test_options_override_presets_which_override_settings(saved, typed, quota, lengths_s):
    settings = crawl_settings_with(CrawlSettings(**saved), **typed)
    assert (settings.limit, settings.hours, settings.nightly) == quota
    assert (settings.min_s, settings.max_s) == lengths_s
    assert (
        CrawlSettings.model_validate_json(settings.model_dump_json()) == settings
    )  # As `retry` reads them.


@pytest.mark.parametrize(
    ("saved", "typed", "count"),
    [
        ({}, {"preset": "web-videos"}, 76),
        ({"preset": "web-videos"}, {}, 76),
        ({"preset": "web-videos", "labels": []}, {"limit": 2}, 76),
        ({"preset": "web-videos"}, {"labels": ["hum"]}, 1),
        ({"preset": "web-videos", "labels": ["hum"]}, {}, 1),
        ({"labels": ["hum"]}, {"preset": "web-videos"}, 1),
        ({}, {"preset": "weak-labels"}, 0),
    ],
)
def test_the_web_video_labels_give_way_to_the_users(saved, typed, count):
    assert len(crawl_settings_with(CrawlSettings(**saved), **typed).labels) == count


def test_the_tightest_quota_decides():
    assert remaining_quota(CrawlSettings(), [10] * 8).videos == 42
    assert remaining_quota(CrawlSettings(limit=9, nightly=5), [10] * 8, left_tonight=5).videos == 1
    assert not remaining_quota(CrawlSettings(limit=9, hours=1), [1800, 1800])
    assert remaining_quota(CrawlSettings(nightly=5), [10] * 80, left_tonight=5).videos == 5


@given(st.integers(1, 500), st.integers(1, 40), st.dates(max_value=date(3000, 1, 1)))
def test_nightly_shares_never_drift_more_than_one_apart(videos, label_count, first):
    labels, totals = [f"label {n}" for n in range(label_count)], Counter()
    for night in range(10):
        shares = nightly_shares(videos, labels, first + timedelta(night))
        totals.update(shares)
        assert sum(shares.values()) == videos
        assert max(totals.values()) - min(totals.values()) <= 1
