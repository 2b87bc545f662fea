"""A link's secret reaches no export, file name or stored error."""

import csv
import re

import pyarrow.parquet as pq
import pytest
from kit import files_in, write_tone
from stock import Stock

from earmark.report.page import write_report
from earmark.workspace.keys import key_of


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def listed(earmark, tmp_path):
    def run(*links):
        (tmp_path / "links.csv").write_text("source,labels\n" + ",x\n".join([*links, ""]))
        earmark("import", "csv", "links.csv", "--name", "d")

    return run


def all_of(folder):
    return str(
        [
            (path.name, pq.read_table(path).to_pylist() if path.suffix == ".parquet" else content)
            for path, content in files_in(folder).items()
        ]
    )


def column(folder, name):
    with (folder / "clips.csv").open() as file:
        return [row[name] for row in csv.DictReader(file)]


@pytest.mark.slow
def test_links_that_differ_only_in_a_secret_stay_apart_and_show_none(
    earmark, web, fetch, listed, workspace, rows, tmp_path
):
    paths = ["/a.wav?jwt=hunter2", "/a.wav?code=hunter2", "/a.wav?user=me&pass=hunter2", "/a.wav"]
    web.pages = dict.fromkeys(paths, write_tone(tmp_path / "a.wav").read_bytes())
    web.pages["/page?ticket=hunter2"] = b"<html></html>"
    listed(*(web.url + path for path in web.pages))
    assert fetch(*(web.url + path for path in web.pages)).count("ok") == 4
    assert "Unsupported URL" in str(rows("SELECT reason FROM fetches"))
    assert "hunter2" not in str(rows("SELECT reason, path FROM downloads"))
    assert "hunter2" not in write_report(workspace).read_text()
    for form, clips in {"audio": 4, "paths": 4, "ids": 1}.items():
        earmark("export", "d", form, "--as", form)
        assert "hunter2" not in all_of(tmp_path / form)
        for name in ("source", "id", "group"):
            assert len(set(column(tmp_path / form, name))) == clips


def test_a_download_that_was_named_after_its_secret_is_exported_under_another_name(
    earmark, workspace, listed, tmp_path, rows
):
    link = "https://files.example/a.wav?jwt=hunter2"
    name = f"recordings/https-files-example-a-wav-jwt-hunter2-{key_of(link)}.wav"
    listed(link)
    tone = write_tone(workspace.root / name)
    Stock(workspace).fetch([link], path=name)
    earmark("export", "d", "out", "--as", "paths")
    assert "hunter2" not in all_of(tmp_path / "out")
    [copy] = column(tmp_path / "out", "source")
    assert (tmp_path / "out" / copy).read_bytes() == tone.read_bytes()


def test_a_shared_link_is_listed_without_what_tracks_its_sender(earmark, listed, tmp_path):
    track = "https://soundcloud.com/me/song"
    listed(f"{track}?si=hunter2&utm_source=clipboard", "https://me:hunter2@files.example/a.wav")
    earmark("export", "d", "out", "--as", "ids", "--public-host", "files.example")
    assert column(tmp_path / "out", "source") == [track]
    assert not re.search("hunter2|utm_", all_of(tmp_path / "out"))
