import pytest

from earmark.errors import BlockedError
from earmark.sources.failures import Failure
from earmark.sources.rate_limiter import RateLimiter

REMOTE = "https://videos.invalid/a"
TIMEOUT = Failure("transient", "timed out")


@pytest.mark.parametrize(
    ("per_hour", "source", "url", "interval_s"),
    [
        (None, "youtube", REMOTE, 15),
        (None, "soundcloud", REMOTE, 6),
        (None, "videos.invalid", REMOTE, 1),
        (60, "youtube", REMOTE, 60),
        (60, "sandbox", "http://127.0.0.1:8765/a", 0),
        (60, "sandbox", "http://[::1]:8765/a", 0),
    ],
)
def test_each_source_has_its_own_rate(per_hour, source, url, interval_s):
    assert RateLimiter(per_hour).interval_s(source, url) == interval_s


def test_workers_queue_for_a_source_and_idle_time_earns_no_burst():
    limiter = RateLimiter(None)
    assert [limiter.reserve("youtube", REMOTE, now_s) for now_s in (0, 0, 10)] == [0, 15, 20]
    assert limiter.reserve("soundcloud", REMOTE, 10) == 0
    assert [limiter.reserve("youtube", REMOTE, 3600) for _ in range(2)] == [0, 15]


def test_a_block_trips_the_breaker_of_only_its_source():
    limiter = RateLimiter(None)
    limiter.report("youtube", Failure("blocked", "HTTP Error 429"))
    limiter.resume()
    assert not limiter.acquire("youtube", REMOTE, after_s=3600)
    assert limiter.acquire("soundcloud", REMOTE)
    with pytest.raises(BlockedError, match="youtube is blocking us: HTTP Error 429"):
        limiter.raise_if_tripped()


def test_sixty_new_failures_in_a_row_trip_the_breaker():
    limiter = RateLimiter(None)
    for outcome in [*[TIMEOUT] * 59, None, *[TIMEOUT] * 59]:
        limiter.report("youtube", outcome)
    for _ in range(100):
        limiter.report("youtube", TIMEOUT, expected=True)
    assert limiter.allows("youtube")
    limiter.report("youtube", TIMEOUT)
    assert not limiter.allows("youtube")
