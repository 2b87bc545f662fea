import pytest

from earmark.workspace.background_searches import SEARCHES, searches_without
from earmark.workspace.settings_file import read_settings


def test_names_give_a_pipeline_that_cleans_and_grows(earmark, workspace):
    names = ['say "hi"', "Smoke_Alarm", "smoke alarm", "犬 🐕", "back\\slash"]
    earmark("init", *names)
    settings = read_settings(workspace)
    assert settings.crawl.labels == ('say "hi"', "Smoke_Alarm", "犬 🐕", "back\\slash")
    assert (settings.crawl.nightly, settings.train.model) == (80, "probe")
    assert settings.pipeline.clean
    assert len(settings.pipeline.background_searches) >= 20
    assert settings.pipeline.background_nightly == 80


@pytest.mark.parametrize(
    ("label", "left_out"),
    [("Speech", ["people talking"]), ("race_car", ["street ambience"]), ("car alarm", [])],
)
def test_background_is_not_searched_for_where_the_sound_would_be(
    earmark, workspace, label, left_out
):
    earmark("init", label)
    every = {"people talking", "background music", "room tone", "street ambience"}
    assert [*every.difference(read_settings(workspace).pipeline.background_searches)] == left_out


@pytest.mark.parametrize(
    ("label", "left_out"),
    [
        ("dog bark", {"dogs barking", "farm animals"}),
        ("Cats", {"cats meowing"}),
        ("rain", {"rain and thunder", "shower running"}),
        ("VacuumCleaner", {"vacuum cleaner running"}),
        ("door_wood_knock", {"doors opening and closing", "hammering and sawing wood"}),
        ("toilet flush", {"shower running"}),
        ("sneezing", {"coughing and sneezing"}),
        ("clapping", {"audience applause"}),
        ("caterpillar", set()),
    ],
)
def test_any_word_of_a_label_rules_out_a_search_in_any_inflection(label, left_out):
    assert SEARCHES.keys() - searches_without([label]) == left_out


def test_twenty_searches_remain_beside_ten_common_sounds():
    labels = "dog,cat,rain,vacuum,door knock,toilet flush,coughing,siren,baby cry,speech"
    assert len(searches_without(labels.split(","))) >= 20


@pytest.mark.parametrize(
    "arguments",
    [[" "], ["siren", "--nightly", 0], ["siren", "--source", "vimeo"], ["--nightly", 5]],
)
def test_a_mistake_writes_nothing(earmark, workspace, arguments):
    earmark("init", *arguments, status=2)
    assert not workspace.root.exists()


@pytest.mark.slow
def test_the_papers_preset_says_when_it_takes_the_settings_labels(earmark, monkeypatch):
    asked, crawl = [], ("crawl", "--preset", "web-videos", "--name", "web")
    monkeypatch.setattr("earmark.orchestration.launch.launch_and_summarise", asked.append)
    assert earmark(*crawl).err == ""
    earmark("init", "siren")
    assert "the 1 label in crawl.labels" in earmark(*crawl).err
    assert earmark(*crawl, "hum").err == ""
    assert [len(job.config.crawl.labels) for job in asked] == [76, 1, 1]


@pytest.mark.parametrize("labels", [(), ("siren",)])
@pytest.mark.parametrize(
    ("machine", "written"), [("America/Los_Angeles", "America/Los_Angeles"), (None, "UTC")]
)
def test_the_schedule_takes_the_machines_time_zone(
    earmark, workspace, monkeypatch, labels, machine, written
):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: machine)
    earmark("init", *labels)
    assert read_settings(workspace).schedule.timezone == written
