from stock import at

from earmark.workspace.schemas.jobs import StageEvent


def test_a_crawls_download_time_counts_once(workspace, rows):
    stages = [
        ("first", "crawl", "web", 100),
        ("first", "fetch", "web", 60),
        ("first", "fetch", "web", 30),
        ("first", "fetch", "curated", 5),
        ("killed", "crawl", "web", None),
        ("killed", "fetch", "web", 7),
        ("last", "crawl", "web", 2),
    ]
    events = [
        StageEvent("job", attempt, stage, dataset, at(n), "done" if s else "running", s, None)
        for n, (attempt, stage, dataset, s) in enumerate(stages)
    ]
    workspace.create()
    workspace.store.append("stages", {"stages": events})
    seconds = [each for (each,) in rows("SELECT seconds FROM stages ORDER BY started_at")]
    assert seconds == [10, 60, 30, 5, None, 7, 2]
