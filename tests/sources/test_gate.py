import pytest

from earmark.errors import BlockedError
from earmark.sources.failures import Failure
from earmark.sources.gate import Gate

AFAR = "https://videos.invalid/a"
TIMEOUT = Failure("transient", "timed out")


@pytest.mark.parametrize(
    ("per_hour", "source", "url", "interval_s"),
    [
        (None, "youtube", AFAR, 15),
        (None, "soundcloud", AFAR, 6),
        (None, "videos.invalid", AFAR, 1),
        (60, "youtube", AFAR, 60),
        (60, "sandbox", "http://127.0.0.1:8765/a", 0),
        (60, "sandbox", "http://[::1]:8765/a", 0),
    ],
)
def test_each_source_has_its_pace(per_hour, source, url, interval_s):
    assert Gate(per_hour).interval_s(source, url) == interval_s


def test_workers_queue_for_a_source_and_idle_time_earns_no_burst():
    gate = Gate(None)
    assert [gate.book("youtube", AFAR, now_s) for now_s in (0, 0, 10)] == [0, 15, 20]
    assert gate.book("soundcloud", AFAR, 10) == 0
    assert [gate.book("youtube", AFAR, 3600) for _ in range(2)] == [0, 15]


def test_a_block_shuts_only_its_source():
    gate = Gate(None)
    gate.report("youtube", Failure("blocked", "HTTP Error 429"))
    gate.reopen()
    assert not gate.admit("youtube", AFAR, after_s=3600)
    assert gate.admit("soundcloud", AFAR)
    with pytest.raises(BlockedError, match="youtube is blocking us: HTTP Error 429"):
        gate.raise_if_shut()


def test_sixty_new_failures_in_a_row_shut_a_source():
    gate = Gate(None)
    for ending in [*[TIMEOUT] * 59, None, *[TIMEOUT] * 59]:
        gate.report("youtube", ending)
    for _ in range(100):
        gate.report("youtube", TIMEOUT, expected=True)
    assert gate.is_open("youtube")
    gate.report("youtube", TIMEOUT)
    assert not gate.is_open("youtube")
