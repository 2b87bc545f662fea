import pytest
from kit import files_in
from stock import Stock, clip

from earmark import sql
from earmark.orchestration.jobs import Job
from earmark.workspace import database
from earmark.workspace.keys import key_of, safe_file_name

pytestmark = pytest.mark.slow


def write_files(workspace, *paths):
    files = [workspace.root / path for path in paths]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("x")
    return files


@pytest.fixture
def garbage(trained, workspace):
    return write_files(
        workspace,
        f"tables/clips/{'a' * 32}.parquet",
        f"tables/clips/{'b' * 32}.unfinished",
        f"runs/{safe_file_name('lost')}/weights.safetensors",
        f"recordings/ab/{safe_file_name('video')}.webm.part",
        f"cache/checkpoints/{safe_file_name('abandoned')}",
        "locks/attempts/0123456789ab",
    )


def test_gc_frees_garbage_and_the_cache_and_changes_no_view(earmark, workspace, garbage, rows):
    before = {view: sorted(map(str, rows(f"FROM {view}"))) for view in sql.views()}
    runs = files_in(workspace.runs)
    earmark("gc")
    assert [file for file in garbage if file.exists()] == []
    assert files_in(workspace.cache) == {}
    assert set(runs) - set(files_in(workspace.runs)) == {garbage[2]}
    assert {view: sorted(map(str, rows(f"FROM {view}"))) for view in sql.views()} == before


def test_a_dry_run_deletes_nothing_and_predicts_the_real_one(earmark, workspace, garbage):
    before = files_in(workspace.root)
    predicted = earmark("gc", "--dry-run", "--downloads").out
    assert files_in(workspace.root) == before
    assert earmark("gc", "--downloads").out == predicted.replace("Would free", "Freed")


def test_a_users_files_stay(earmark, trained, workspace):
    mine = ["tables/clips/mine.parquet", "runs/notes/run.json", "recordings/ab/mine.wav.part"]
    files = write_files(
        workspace, *mine, f"runs/{safe_file_name('lost')}/notes.txt", "draft.unfinished"
    )
    earmark("gc", "--downloads")
    assert all(file.exists() for file in files)


def test_gc_takes_nothing_from_a_running_job_or_a_reader(earmark, workspace, garbage):
    job = Job.new(workspace, "features", dataset="tones")
    with job.running(), database.connect(workspace):
        assert "A job is running" in earmark("gc").err
    assert all(file.exists() for file in garbage)


def test_gc_keeps_only_the_checkpoint_that_retry_would_resume(earmark, trained, workspace, stopped):
    stopped("train", "train", dataset="tones@1", val="tones@1", run="next")
    names = (f"cache/checkpoints/{safe_file_name(run, 'key')}" for run in ("next", "other"))
    resumable, abandoned = write_files(workspace, *names)
    earmark("gc")
    assert (resumable.exists(), abandoned.exists()) == (True, False)


def test_weights_stay_while_their_table_is_missing(earmark, trained, workspace):
    next(workspace.root.glob("tables/epochs/*")).unlink()
    earmark("gc")
    assert len(files_in(workspace.runs)) == 2


def test_gc_works_with_broken_settings_and_says_so(earmark, trained, workspace):
    workspace.settings_file.write_text("nonsense")
    assert "earmark.toml is broken" in earmark("gc").err
    assert files_in(workspace.cache) == {}


def test_downloads_go_only_when_asked_and_unused(earmark, workspace, crawl, rows, site):
    crawl("big")
    crawl("small", "--limit", 1)
    earmark("remove", "big", "--yes")
    earmark("gc")
    assert len(files_in(workspace.recordings)) == 4

    earmark("gc", "--downloads")
    ready = {workspace.root / p for (p,) in rows("SELECT path FROM downloads WHERE outcome = 'ok'")}
    assert len(ready) == 2
    assert set(files_in(workspace.recordings)) == ready
    crawl("big")
    assert sorted(site.downloads.values()) == [1, 1, 2, 2]


def test_a_used_download_is_kept_under_the_name_that_an_earlier_release_gave_it(earmark, workspace):
    link = "https://files.example/a.wav?jwt=abc"
    Stock(workspace).dataset("d", [clip(link, "dog")])
    old = workspace.recordings / key_of(link)[-2:] / f"a-wav-jwt-abc-{key_of(link)}.wav"
    old.parent.mkdir(parents=True)
    old.touch()
    earmark("gc", "--downloads")
    assert old.exists()


def test_a_download_that_a_kill_left_unrecorded_is_kept_and_adopted(
    earmark, workspace, crawl, site
):
    crawl()
    workspace.store.drop([p for p in workspace.store.manifest_parts() if p.startswith("fetches#")])
    earmark("gc", "--downloads")
    earmark("fetch", "web")
    assert list(site.downloads.values()) == [1, 1, 1, 1]
