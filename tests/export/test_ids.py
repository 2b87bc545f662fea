"""`export --as ids`, and the card."""

import csv
import re
from dataclasses import replace

import pytest
from kit import write_tone
from markdown_it import MarkdownIt
from stock import Stock, at, clip

from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.curation import Vote
from earmark.workspace.schemas.datasets import Clip

SAME = (
    "SELECT clip_id, item_id, source, url, start_s, end_s, labels, split, group_id "
    "FROM clips WHERE dataset = '{}' ORDER BY ALL"
)
LINK = "https://example.org/a.mp3?x=1,2"
TRACKS = "https://soundcloud.com/someone"
ODD = [
    *("=SUM(A1)", "+1", "-hum", "-2+3", "@home", "'=quoted", "#N/A", 'say "hi", twice; now'),
    *("<script>alert(1)</script>", "![x](y.png)", "**bold** `code`", "../../up", "犬 🐕"),
    *("cat,dog", "['cat', 'dog']", "[cat, dog]", "hen", "hen, small", "Boat, Water vehicle"),
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def video(video_id, *labels, **changes):
    url = f"https://www.youtube.com/watch?v={video_id}"
    return replace(clip(video_id, *labels), url=url, **changes)


@pytest.fixture
def round_trip(earmark):
    def run(name, *options):
        ran = earmark("export", name, "out", "--as", "ids", *options)
        earmark("import", "csv", "out/clips.csv", "--name", "back")
        return ran

    return run


@pytest.fixture
def card(earmark, tmp_path):
    def run(name):
        earmark("export", name, f"card of {name}", "--as", "ids")
        return (tmp_path / f"card of {name}/README.md").read_text()

    return run


@pytest.mark.slow
@pytest.mark.parametrize(("pad_s", "is_fetched"), [(0, False), (0.1, False), (10, True)])
def test_the_list_imports_as_the_same_dataset(
    earmark, workspace, round_trip, rows, pad_s, is_fetched
):
    clips = [
        video("-starts_odd", "cat", "dog", start_s=0.1 + 0.2, end_s=10.0),
        video("--aaaaaaaaa", start_s=1795.0, end_s=1800.0, duration_s=1800.0),
        video("12345678901", "dog", split="val", group_id="=shared"),
        video("whole_video", "dog"),
        video("cut_in_twos", "dog", clip_id="cut@1-2.5", start_s=1.0, end_s=2.5),
        video(
            "cut_in_twos", "cat", clip_id="cut@7-9", start_s=7.0, end_s=9.0, parent_clip_id="cut"
        ),
        Clip("a", LINK, "example.org", ("dog",), "g", "test", url=LINK),
        Clip("77", "77", "soundcloud", ("dog",), "77", "test", url=f"{TRACKS}/crawled"),
        Clip("b", f"{TRACKS}/listed", "soundcloud", ("dog",), "b", "test", url=f"{TRACKS}/listed"),
    ]
    stock = Stock(workspace)
    stock.dataset("web", clips)
    if is_fetched:
        stock.fetch(sorted({each.item_id for each in clips}))
    earmark("expand", "web", "--pad", pad_s, "--name", "wide")
    assert "9 of 9 clips" in round_trip("wide", "--public-host", "Example.org").out
    assert rows(SAME.format("back")) == rows(SAME.format("wide"))


def test_odd_labels_come_back_and_no_spreadsheet_runs_them(workspace, round_trip, rows, tmp_path):
    clips = [video(f"video{n:06}", label, clip_id=f"={n}") for n, label in enumerate(ODD)]
    Stock(workspace).dataset("web", clips)
    round_trip("web")
    assert rows(SAME.format("back")) == rows(SAME.format("web"))
    with (tmp_path / "out/clips.csv").open() as file:
        assert [c for row in csv.reader(file) for c in row if c.startswith(tuple("=+-@"))] == []


def test_a_label_with_a_bar_stays_one_label(workspace, round_trip, rows):
    Stock(workspace).dataset("web", [video("video000001", "cat|dog", "hen")])
    round_trip("web")
    [(labels,)] = rows("SELECT labels FROM clips WHERE dataset = 'back'")
    assert list(map(label_key, labels)) == ["cat|dog", "hen"]


def test_nothing_private_is_listed_and_what_is_left_out_is_counted(earmark, tmp_path):
    write_tone(tmp_path / "diary.wav")
    lines = [
        "source,labels,group,id",
        "diary.wav,dog,",
        "https://me:hunter2@example.org/a.mp3,dog,",
        "https://example.org/b.mp3?X-Amz-Signature=hunter2,dog,",
        "https://soundcloud.com/me/song/s-hunter2,dog,",
        f"--PJHxphWEs,dog,{tmp_path / 'diary.wav'}",
        "http://nas.local/c.mp3,dog,",
        "--ZhevVpy1s,dog,https://me:hunter2@example.org/album,https://example.org/d?key=hunter2",
    ]
    (tmp_path / "diary.csv").write_text("\n".join(lines))
    earmark("import", "csv", "diary.csv", "--name", "d")
    told = earmark("export", "d", "out", "--as", "ids").err
    assert "1 left out: only a local file" in told
    assert "3 left out: the address may hold a secret" in told
    assert "1 clip: on a private network" in told
    written = "".join(file.read_text() for file in (tmp_path / "out").iterdir())
    assert not re.search(f"hunter2|diary|{tmp_path.name}", written)


def test_a_dataset_of_local_files_has_no_list_to_share(earmark, tmp_path):
    write_tone(tmp_path / "sounds/dog/1.wav")
    earmark("import", "folder", "sounds", "--name", "d")
    assert "--as audio" in earmark("export", "d", "out", "--as", "ids", status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["sounds", "workspace"]


def test_the_card_shows_users_words_as_text(workspace, earmark, tmp_path):
    labels, name = [*ODD, "a|b"], "<img src=x> *web*"
    clips = [video(f"video{n:06}", label) for n, label in enumerate(labels)]
    stock = Stock(workspace)
    stock.dataset(name, clips, made_by="crawl")
    for each in clips:
        stock.search(name, each.labels[0], [each.item_id])
    earmark("export", name, "out", "--as", "ids")
    blocks = MarkdownIt().enable("table").parse((tmp_path / "out/README.md").read_text())
    inline = [token for block in blocks for token in block.children or ()]
    texts = {token.content for token in inline if token.type == "text"}
    assert {*labels, *(f"{label} sound" for label in labels), f"{name}@1"} <= texts
    assert not {t.type for t in [*blocks, *inline]} & {"html_block", "html_inline", "image"}


@pytest.fixture
def crawled(workspace):
    """The crawl `web`: four dogs, a cat in the test split, and one clip of background."""

    def run(source="youtube"):
        stock, dogs = Stock(workspace, source), [f"dog{n:08}" for n in range(4)]
        others = [video("cat00000000", "cat", split="test"), video("background0")]
        stock.dataset("web", [*(video(dog, "dog") for dog in dogs), *others], made_by="crawl")
        stock.search("web", "dog", dogs)
        stock.search("web", "dog", ["found_later"], night=5)
        stock.fetch([*dogs, "cat00000000"], night=2)
        return dogs

    return run


def vote(workspace, items, right, simulated=False):
    votes = [
        Vote(item, 0.0, 1800.0, "dog", rater, n < right, simulated, 1, at(3))
        for n, item in enumerate(items)
        for rater in "abc"
    ]
    workspace.store.append("votes", {"votes": votes})


def test_the_card_gives_counts_queries_dates_and_licences(crawled, card):
    crawled()
    text = card("web")
    assert "| cat | 0 | 0 | 1 |\n| dog | 4 | 0 | 0 |\n| (background) | 1 | 0 | 0 |" in text
    assert "| dog | dog sound | youtube | 4 | 2026-03-01 | 2026-03-01 |" in text
    assert "fetched on 2026-03-03" in text
    assert "| not stated | 6 |" in text
    assert "Not measured" in text
    assert "imulated" not in text


def test_precision_is_peoples_and_a_derived_dataset_cites_its_parents(
    earmark, workspace, crawled, card
):
    vote(workspace, crawled(), right=3)
    earmark("expand", "web", "--pad", 5, "--name", "wide")
    own, derived = card("web"), card("wide")
    for text in (own, derived):
        assert "| dog | 0.75 | 0.30 to 0.95 | 3 | 4 |" in text  # Wilson's interval for 3 of 4.
        assert "| cat | not measured |" in text
        assert "| dog | dog sound |" in text
    assert "These metrics are for" not in own
    assert "These metrics are for web@1" in derived


def test_simulated_clips_and_votes_are_marked_and_measure_nothing(workspace, crawled, card):
    vote(workspace, crawled("sandbox"), right=3, simulated=True)
    by_people, by_simulation = card("web").split("### By simulated annotators")
    assert "**Simulated.**" in by_people
    assert "Not measured" in by_people
    assert "| dog | 0.75 |" in by_simulation


def test_the_queries_of_mixed_in_background_are_listed_as_background(workspace, card):
    stock = Stock(workspace)
    stock.dataset("web", [video("dog00000000", "dog")], made_by="crawl")
    stock.search("rooms", "office", ["office00000"])
    both = [video("dog00000000", "dog"), video("office00000")]
    stock.dataset("mixed", both, made_by="mix", parent="web")
    assert "| (background) | office sound |" in card("mixed")
