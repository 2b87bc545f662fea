import capped
import pytest
from kit import files_in, write_tone

FETCH = """
import sys
from earmark.sources.urls import item_at
from earmark.sources.fetcher import Fetcher
from earmark.workspace import WorkspaceDir
from earmark.orchestration.jobs import Job
fetcher = Fetcher(Job.new(WorkspaceDir.at(sys.argv[1]), "fetch"))
fetcher.fetch(fetcher.pending([(item_at(url), None) for url in sys.argv[2:]]), lambda _: None)
"""


def without_end(length=None):
    def answer(request):
        request.send_response(200)
        request.send_header("Content-Type", "audio/wav")
        if length:
            request.send_header("Content-Length", length)
        request.end_headers()
        while True:
            request.wfile.write(b"\1" * 65_536)

    return answer


@pytest.mark.slow
def test_downloads_past_a_limit_are_refused_whether_or_not_they_state_it(
    web, configure, workspace, rows, tmp_path
):
    configure(max_mb=2, max_s=2)
    web.pages["/huge.wav"] = without_end(10**12)
    web.pages["/endless.wav"] = without_end()
    web.pages["/long.wav"] = write_tone(tmp_path / "a.wav", seconds=3).read_bytes()
    capped.run(FETCH, workspace.root, *(web.url + page for page in web.pages))
    assert rows("SELECT outcome, reason, final FROM fetches ORDER BY item_id") == [
        ("rejected", "larger than fetch.max_mb", True),
        ("rejected", "larger than fetch.max_mb", True),
        ("rejected", "longer than fetch.max_s", True),
    ]
    assert files_in(workspace.recordings) == {}
