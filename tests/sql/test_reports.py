from dataclasses import replace

import pytest
from stock import NIGHT, Stock, clip

from earmark import sql
from earmark.sources import ledger
from earmark.workspace import database

BUSY = "HTTP Error 503: Service Unavailable"


@pytest.fixture
def stock(workspace):
    return Stock(workspace)


@pytest.fixture
def report(workspace):
    """Some columns of a named report, in the report's own order."""

    def run(name, columns):
        found = database.rows(workspace, sql.report(name))
        return [tuple(row[column] for column in columns.split()) for row in found]

    return run


@pytest.fixture
def two_nights(stock):
    """`both` answers two queries, `late` arrives on its second night, `stuck` never does."""
    stock.search("web", "dog", ["d1", "both", "late", "dead"])
    stock.search("web", "rain", ["both", "adult"])
    stock.fetch(["d1", "both"])
    stock.fetch(["late"], "transient", BUSY)
    stock.fetch(["dead"], "gone", "Private video")
    stock.fetch(["adult"], "restricted", "Sign in to confirm your age")

    stock.search("web", "dog", ["d2", "stuck", "dead too"], night=1)
    stock.search("web", "dog", ["live"], night=1, skipped="a live stream")
    stock.search("web", "rain", [], night=1)
    stock.search("web", "yeti", [], night=1)
    stock.fetch(["late", "d2"], night=1)
    stock.fetch(["stuck"], "transient", BUSY, night=1)
    stock.fetch(["stuck"], "transient", BUSY, night=1)
    stock.fetch(["dead too"], "gone", "Private video", night=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", sql.folder("reports"))
def test_a_report_runs_on_an_empty_workspace_and_hides_no_view(name, workspace):
    assert len(database.query(workspace, sql.report(name))) == (name == "overview")
    assert name not in sql.folder("views")


@pytest.mark.usefixtures("two_nights")
class TestTwoNights:
    def test_last_night_counts_only_that_night_and_keeps_labels_that_got_nothing(self, report):
        columns = "night label found fetched skipped lost pending hours fetched_in_all"
        assert report("last_night", columns) == [
            (NIGHT[1], "rain", 0, 0, 0, 0, 0, 0, 1),
            (NIGHT[1], "yeti", 0, 0, 0, 0, 0, 0, 0),
            (NIGHT[1], "dog", 4, 2, 1, 1, 1, 1.0, 4),
        ]

    def test_every_hit_has_one_fate(self, report):
        assert report("label_yield", "label found fetched skipped lost pending yield hours") == [
            ("dog", 8, 4, 1, 2, 1, 0.5, 2.0),
            ("rain", 2, 1, 0, 1, 0, 0.5, 0.5),
        ]

    def test_losses_leave_out_what_arrived_in_the_end(self, report):
        assert report("losses", "cause fate items hardest_hit") == [
            ("Private video", "lost", 2, ["dog (2)"]),
            ("Sign in to confirm your age", "lost", 1, ["rain (1)"]),
            (BUSY, "pending", 1, ["dog (1)"]),
            ("a live stream", "skipped", 1, ["dog (1)"]),
        ]

    def test_failures_count_attempts_and_follow_their_items(self, report):
        assert report("failures", "cause attempts last_night recovered pending lost") == [
            (BUSY, 3, 2, 1, 1, 0),
            ("Private video", 2, 1, 0, 0, 2),
            ("Sign in to confirm your age", 1, 0, 0, 0, 1),
        ]

    def test_growth_counts_an_item_once_however_often_it_is_found_or_fetched(self, stock, report):
        stock.fetch(["d1"], night=2)
        assert report("growth", "night new_items items hours") == [
            (NIGHT[0], 2, 2, 1.0),
            (NIGHT[1], 2, 4, 2.0),
        ]

    def test_an_item_fetched_earlier_joins_a_second_crawl_when_that_finds_it(self, stock, report):
        stock.search("again", "dog", ["d1"], night=5)
        assert report("growth", "dataset night items")[0] == ("again", NIGHT[5], 1)
        assert report("last_night", "dataset fetched") == [("again", 1)]

    def test_link_rot_is_the_share_of_tried_items_that_are_gone(self, report):
        assert report("link_rot", "label tried gone restricted share_gone") == [
            (None, 8, 2, 1, 2 / 8),
            ("dog", 7, 2, 0, 2 / 7),
            ("rain", 2, 0, 1, 0),
        ]


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ("{n}123 bytes read, 9{n} more expected", "… bytes read, … more expected"),
        ("HTTP Error 403: Forbidden. {n} retries", "HTTP Error 403: Forbidden. … retries"),
        ("Unsupported URL: https://example.org/{id}?a=b", "Unsupported URL: …"),
        ("Incomplete data for {id}", "Incomplete data for …"),
        ("host='rr{n}---sn.example.org' timed out", "host='…' timed out"),
        ("Read timed out (gave up after {n} days)", "Read timed out"),
        ("Removed due to a copyright claim by {id} Ltd", "Removed due to a copyright claim by …"),
    ],
)
def test_ids_and_numbers_do_not_split_a_cause(reason, cause, stock, report):
    for n, video in enumerate(["abcdefghijk", "LMNOP-QRS_T"]):
        stock.fetch([video], "transient", reason.format(n=n, id=video))
    assert report("failures", "cause attempts") == [(cause, 2)]


def test_a_link_that_is_its_own_id_does_not_split_a_cause(stock, report):
    for link in ("https://example.org/rain", "http://example.org/wind"):
        stock.fetch([link], "rejected", f"Unsupported URL: {link}")
    assert report("failures", "cause attempts") == [("Unsupported URL: …", 2)]


@pytest.mark.parametrize(
    ("outcome", "night", "status", "fate"),
    [("ok", 0, "ready", "fetched"), ("gone", 2, "unusable", "lost")],
)
def test_a_loss_that_is_noted_during_a_fetch_does_not_double_the_item(
    stock, rows, workspace, outcome, night, status, fate
):
    stock.dataset("d", [clip("a", "dog")])
    stock.fetch(["a"], "transient", "the downloaded file is missing", night=1)
    stock.attempts.clear()  # The fetcher read the ledger before that, so it counts alike.
    stock.fetch(["a"], outcome, night=night)
    assert rows("SELECT status FROM clips") == [(status,)]
    assert rows("SELECT fate, cause FROM arrivals") == [(fate, None)]
    assert ledger.histories(workspace)["a"].outcome == outcome


def test_the_overview_counts_a_label_once_however_it_is_spelled(stock, report):
    stock.dataset("one", [clip("a", "dog_bark")])
    stock.dataset("two", [clip("b", "Dog bark", "rain")])
    assert report("overview", "labels") == [(2,)]


def test_http_statuses_are_different_causes(stock, report):
    stock.fetch(["a"], "transient", "HTTP Error 502")
    stock.fetch(["b"], "transient", "HTTP Error 504")
    assert report("failures", "cause") == [("HTTP Error 502",), ("HTTP Error 504",)]


def test_an_imported_list_rots_too_but_audio_on_disk_is_not_waited_for(stock, report):
    adopted = replace(clip("mine", "dog"), path="mine.wav")
    stock.dataset("list", [clip("a", "dog"), clip("b", "dog"), clip("quiet"), adopted])
    stock.fetch(["a", "quiet"], "gone", "Private video")
    assert report("link_rot", "label tried gone") == [(None, 2, 2), ("dog", 1, 1)]
    assert report("label_yield", "label found pending") == [("dog", 2, 1), (None, 1, 0)]


def test_sizes_and_histogram_describe_the_latest_version(stock, report):
    stock.dataset("d", [clip("old", "owl")])
    clips = [clip("a", "dog", "rain"), clip("b", "rain", split="test"), clip("c", split="val")]
    stock.dataset("d", clips, version=2)
    stock.fetch(["a"])
    stock.fetch(["b"], "gone", "Private video")
    columns = "version labels train val test ready pending unusable ready_hours"
    assert report("dataset_sizes", columns) == [(2, 2, 1, 1, 1, 1, 1, 1, 0.5)]
    assert report("label_histogram", "rank label clips train test ready") == [
        (1, "rain", 2, 1, 1, 1),
        (2, "dog", 1, 1, 0, 1),
    ]
    assert report("overview", "datasets labels recordings hours runs") == [(1, 2, 1, 0.5, 0)]


@pytest.mark.parametrize(
    ("n_labels", "best", "worst"),
    [(25, range(24, 14, -1), range(9, -1, -1)), (5, [4, 3, 2], [1, 0])],
)
def test_best_and_worst_are_ten_each_and_never_overlap(n_labels, best, worst, stock, report):
    stock.dataset("d", [])
    stock.run("r", "d")
    stock.evaluation("r", "d", {str(n): n / 100 for n in range(n_labels)})
    expected = [("best", str(n)) for n in best] + [("worst", str(n)) for n in worst]
    assert report("best_and_worst", "among label") == expected


def test_results_are_of_the_latest_versions_and_history_keeps_the_rest(stock, report):
    stock.dataset("d", [])
    stock.dataset("d", [], version=2)
    stock.run("r", "d")
    stock.evaluation("r", "d", {"dog": 0.1})
    stock.run("r", "d", version=2, val_maps=(0.9, 0.8))
    stock.evaluation("r", "d", {"dog": 0.2}, run_version=2)
    stock.evaluation("r", "d", {"dog": 0.3}, run_version=2, version=2)
    stock.run("s", "d")
    stock.evaluation("s", "d", {"dog": 0.7})

    assert report("leaderboard", "run map") == [("s", 0.7), ("r", 0.3)]
    assert report("label_ap", "run ap") == [("r", 0.3), ("s", 0.7)]
    assert report("run_history", "run run_version train_clips map")[:2] == [
        ("r", 1, 10, 0.1),
        ("r", 2, 20, 0.3),
    ]
    assert report("training_curves", "run epoch kept")[:3] == [
        ("r", 1, True),
        ("r", 2, False),
        ("s", 1, False),
    ]
    hit_miss_hit_miss = [(1, 1), (2, 1 / 2), (3, 2 / 3), (4, 2 / 4)]
    assert report("precision_curves", "k precision") == 2 * hit_miss_hit_miss


def test_figures_on_a_crawl_or_its_descendants_are_agreement_with_the_query(stock, report):
    stock.dataset("web", [], "crawl")
    stock.dataset("wide", [], "expand", parent="web")
    stock.run("r", "wide")
    stock.evaluation("r", "wide", {"dog": 0.5})
    for name in ("leaderboard", "label_ap", "best_and_worst", "training_curves", "run_history"):
        assert set(report(name, "measures")) == {("agreement with the query",)}, name


@pytest.mark.slow
@pytest.mark.parametrize("source", ["sandbox", "youtube"])
def test_only_the_sandbox_is_simulated(source, workspace, report):
    stock = Stock(workspace, source)
    stock.search("web", "dog", ["a", "b"])
    stock.fetch(["a"])
    stock.fetch(["b"], "gone", "Private video")
    stock.dataset("web", [clip("a", "dog")], "crawl")
    stock.run("r", "web")
    stock.evaluation("r", "web", {"dog": 0.5})
    for name in (
        *("overview", "dataset_sizes", "label_histogram", "label_yield", "losses", "link_rot"),
        *("last_night", "failures", "growth", "leaderboard", "label_ap", "best_and_worst"),
        *("training_curves", "precision_curves", "run_history"),
    ):
        assert set(report(name, "simulated")) == {(source == "sandbox",)}, name
