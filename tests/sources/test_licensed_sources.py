"""Freesound and Wikimedia Commons, licence limits, and credits."""

import csv
from dataclasses import replace

import pyarrow.parquet as pq
import pytest
from kit import files_in, write_tone
from licensed_sites import CC, CONTACT, TOKEN, LicensedSites

from earmark.sources import licences
from earmark.sources.client import YtDlpClient
from earmark.sources.credentials import Credentials
from earmark.sources.failures import Failure
from earmark.sources.urls import SOURCES, item_at
from earmark.workspace.crawl_settings import FetchSettings

SECRETS = {"freesound_token": TOKEN, "contact": CONTACT}
BOTH = ("crawl", "siren", "--name", "web", "--source", "freesound", "--source", "commons")
COMMONS = "https://commons.wikimedia.org/w/index.php?curid="
DEEDS = "https://creativecommons.org"


@pytest.fixture
def sites(web, configure, monkeypatch, tmp_path):
    web.pages = LicensedSites(web.url, write_tone(tmp_path / "a.ogg", seconds=4).read_bytes())
    for name, path in {"freesound": "apiv2", "commons": "w"}.items():
        monkeypatch.setitem(SOURCES, name, replace(SOURCES[name], search=f"{web.url}/{path}/"))
    configure(per_hour=1e7, **SECRETS)
    web.pages.sounds = {
        1: ("Siren, 1.wav", "ann", f"{CC}/licenses/by/4.0/"),
        2: ("siren for hobbies", "bo", f"{CC}/licenses/by-nc/3.0/"),
        3: ("=siren", "cy", "Creative Commons 0"),
    }
    web.pages.files = {
        1: ("Sirene Köln.ogg", '<a href="/wiki/User:D">Dé &amp; Co</a>', "CC BY 3.0 de"),
        2: ("Siren alike.ogg", "Ed", "CC BY-SA 4.0"),
        3: ("Siren unknown.ogg", "Flo", None),
        4: ("En-us-siren.ogg", "Gil", "CC0"),
        5: ("Siren song.mid", "Hal", "CC0"),
        6: ("Siren 6.ogg", 'Ida<span style="display: none;">Ida</span>', "CC0"),
    }
    return web.pages


@pytest.fixture
def search(sites, tmp_path):
    client = YtDlpClient(FetchSettings(**SECRETS), Credentials(), tmp_path)
    yield lambda name, query="siren": list(client.search(SOURCES[name], query))
    client.close()


@pytest.mark.slow
def test_two_sources_limited_to_cc0_and_cc_by_export_with_credits(
    earmark, sites, web, workspace, rows, tmp_path
):
    said = earmark(*BOTH, "--licence", "cc0", "--licence", "CC-BY")
    expected = {
        f'"Siren, 1.wav" by ann, https://freesound.org/s/1/, CC BY 4.0 ({DEEDS}/licenses/by/4.0/)',
        f'"=siren" by cy, https://freesound.org/s/3/, CC0 1.0 ({DEEDS}/publicdomain/zero/1.0/)',
        f'"Sirene Köln.ogg" by Dé & Co, {COMMONS}1, CC BY 3.0 de ({DEEDS}/licenses/by/3.0/de/)',
        f'"Siren 6.ogg" by Ida, {COMMONS}6, CC0 1.0 ({DEEDS}/publicdomain/zero/1.0/)',
    }
    for form in ("audio", "ids"):
        earmark("export", "web", tmp_path / form, "--as", form)
        with (tmp_path / form / "clips.csv").open(encoding="utf-8") as file:
            assert {row["credit"] for row in csv.DictReader(file)} == expected
    tables = map(pq.read_table, (tmp_path / "audio").glob("*/metadata.parquet"))
    assert {credit for table in tables for credit in table["credit"].to_pylist()} == expected

    earmark("import", "csv", tmp_path / "ids/clips.csv", "--name", "again")
    assert rows("SELECT status, count(*) FROM clips WHERE dataset = 'again' GROUP BY 1") == [
        ("ready", 4)
    ]

    audio_requests = [headers for path, headers in web.asked if path.endswith(".ogg")]
    assert [headers["Authorization"] for headers in audio_requests] == [None] * 4
    tables = [pq.read_table(file).to_pylist() for file in workspace.root.rglob("*.parquet")]
    written = files_in(workspace.root) | files_in(tmp_path / "audio")
    del written[workspace.settings_file]
    for secret in SECRETS.values():
        assert secret not in f"{said.out} {said.err} {tables} {written} {[p for p, _ in web.asked]}"


@pytest.mark.slow
def test_sources_share_a_quota_and_a_licence_that_changed_counts(earmark, sites, rows):
    earmark(*BOTH, "--licence", "cc0", "--licence", "CC-BY", "--limit", 2)
    ready = "SELECT item_id FROM clips WHERE status = 'ready' ORDER BY ALL"
    assert rows(ready) == [("commons-1",), ("freesound-1",)]
    sites.sounds[3] = ("=siren", "cy", "Attribution NonCommercial")
    earmark(*BOTH, "--licence", "cc0", "--licence", "CC-BY", "--limit", 4)
    assert rows(ready) == [("commons-1",), ("commons-6",), ("freesound-1",)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("token", "requests", "told"),
    [(TOKEN, 1, "Error 429"), ("wr0ng", 9, "Check fetch.freesound_t")],
)
def test_one_source_that_blocks_leaves_the_other_working(
    earmark, sites, configure, rows, token, requests, told
):
    configure(per_hour=1e7, **SECRETS | {"freesound_token": token})
    sites.freesound_requests_left = requests
    said = earmark(*BOTH, "--limit", 4, status=75).err
    assert told in " ".join(said.split())
    assert token not in said
    assert rows("SELECT DISTINCT source FROM clips WHERE status = 'ready'") == [("commons",)]
    assert rows("FROM downloads WHERE final") == []


@pytest.mark.slow
def test_one_source_whose_every_search_fails_is_an_error_once_the_rest_is_saved(
    earmark, sites, rows
):
    sites.commons_error = "internal_api_error"
    assert "on commons failed" in " ".join(earmark(*BOTH, "--limit", 1, status=1).err.split())
    assert rows("SELECT source, status FROM clips") == [("freesound", "ready")]


def test_a_missing_secret_is_named_before_any_request(earmark, sites, web, configure):
    configure(contact=CONTACT)
    assert "fetch.freesound_token is not set" in earmark(*BOTH, status=2).err
    assert web.asked == []


@pytest.mark.parametrize(("name", "pages"), [("freesound", 2), ("commons", 6)])
def test_a_search_goes_through_its_pages_in_order_and_a_label_is_only_words(
    sites, search, web, name, pages
):
    sites.sounds = sites.files = dict.fromkeys(range(300), ("siren", "ann", "CC0"))
    assert [hit.item.id for hit in search(name, "-Siren")] == [f"{name}-{n}" for n in range(300)]
    assert len(web.asked) == pages
    assert search(name, "owl") == search(name, "*") == []


@pytest.mark.parametrize(
    ("query", "sound", "spoken"),
    [
        ("Hi-hat", "Hi-hat open.ogg", "En-us-hi-hat.ogg"),
        ("go kart", "Go-karts.ogg", "Fr-go-kart.ogg"),
    ],
)
def test_a_hyphenated_label_is_not_taken_for_a_pronunciation(sites, search, query, sound, spoken):
    sites.files = {1: (sound, "Ann", "CC0"), 2: (spoken, "Bo", "CC0")}
    assert [hit.title for hit in search("commons", query) if not hit.reject_reason] == [sound]


def test_the_attribution_template_of_commons_is_not_cc_by(sites, search):
    sites.files = {1: ("Siren.ogg", "Ann", "Attribution")}
    [hit] = search("commons")
    assert not licences.is_among(hit.licence, ("CC BY",))
    assert licences.credit(None, "Ann", None, hit.licence).endswith("Ann, Attribution (Commons)")


@pytest.mark.parametrize(("code", "outcome"), [("ratelimited", "blocked"), ("maxlag", "transient")])
def test_an_error_of_commons_is_not_the_end_of_a_search(sites, search, code, outcome):
    sites.commons_error = code
    with pytest.raises(Failure) as raised:
        search("commons")
    assert raised.value.outcome == outcome


@pytest.mark.slow
def test_commons_gets_three_requests_at_once_and_deleted_items_are_gone(sites, fetch, configure):
    configure(per_hour=1e7, workers=6, **SECRETS)
    sites.latency_s = 0.1
    assert fetch(*(f"{COMMONS}{number}" for number in sites.files)) == ["ok"] * 6
    assert sites.most_at_once <= 3
    assert fetch(f"{COMMONS}99", "https://freesound.org/s/99/") == ["gone"] * 2


@pytest.mark.parametrize(
    "link", ["https://cdn.freesound.org/a.mp3", "https://commons.wikimedia.org/wiki/File:A.ogg"]
)
def test_other_links_to_these_sites_need_no_api(link):
    assert item_at(link).source not in SOURCES


@pytest.mark.parametrize(
    ("stated", "name"),
    [
        ("Attribution", "CC BY"),
        ("Attribution Noncommercial", "CC BY-NC"),
        (f"{CC}/publicdomain/zero/1.0/deed.en", "CC0 1.0"),
        (f"{CC}/licenses/by-nc-nd/2.5/legalcode", "CC BY-NC-ND 2.5"),
        (f"{CC}/licenses/sampling+/1.0/", None),
        ("Creative Commons Attribution-Share Alike 4.0", "CC BY-SA 4.0"),
        ("Creative Commons Attribution license (reuse allowed)", "CC BY"),
        ("cc-by-nc-sa", "CC BY-NC-SA"),
        ("no-rights-reserved", "CC0 1.0"),
        ("Public domain", "public domain"),
        ("all-rights-reserved", None),
        ("not CC BY", None),
        (None, None),
    ],
)
def test_a_licence_has_one_name_and_a_stricter_one_is_not_cc_by(stated, name):
    assert licences.standard_name(stated) == name
    assert licences.is_among(stated, ("CC BY",)) == (name == "CC BY")
