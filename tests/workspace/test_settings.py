import re

import pytest

from earmark.errors import InputError
from earmark.workspace.keys import key_of
from earmark.workspace.settings import JobConfig, Settings
from earmark.workspace.settings_file import read_settings, with_options, write_settings


def settings_from(workspace, text):
    workspace.create()
    workspace.settings_file.write_bytes(text.encode())
    return read_settings(workspace)


def test_a_new_file_changes_nothing_and_each_commented_default_is_the_default(workspace):
    write_settings(workspace, {})
    assert read_settings(workspace) == Settings()
    text = re.sub(r"(?m)^# (\w+ = (?!.*an example).*)", r"\1", workspace.settings_file.read_text())
    assert "\npooling = " in text
    assert settings_from(workspace, text) == Settings()


def test_settings_make_the_same_keys_after_a_jobs_record():
    recorded = JobConfig.model_validate_json(JobConfig().model_dump_json())
    assert key_of(recorded.model_dump()) == key_of(JobConfig().model_dump())


def test_defaults_follow_the_model_and_yield_to_what_is_set(workspace):
    train = settings_from(workspace, "[train]\nepochs = 3").train
    published = with_options(train, model="piczak", recipe="paper")
    assert (train.batch_size, published.batch_size, published.epochs) == (8, 1000, 3)


def test_init_never_overwrites_settings(earmark, workspace):
    settings_from(workspace, "# mine")
    earmark("init", status=2)
    assert workspace.settings_file.read_text() == "# mine"


def test_any_label_survives_being_written(workspace):
    labels = ('say "hi"', "back\\slash", "犬 🐕", "[x] = 1")
    write_settings(workspace, {"crawl": {"labels": labels}})
    assert read_settings(workspace).crawl.labels == labels


def test_a_file_from_notepad_reads_the_same(workspace):
    assert settings_from(workspace, "\ufeff[train]\r\nepochs = 3\r\n").train.epochs == 3


def test_a_preset_yields_to_what_is_set_beside_it(workspace):
    crawl = settings_from(workspace, '[crawl]\npreset = "weak-labels"\nlimit = 7').crawl
    assert (crawl.max_s, crawl.limit) == (240, 7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[train]\nepoch = 3", 'no setting "train.epoch". Did you mean "train.epochs"?'),
        ("epochs = 3", 'Did you mean "train.epochs"?'),
        ("[crwal]\nlimit = 3", 'Did you mean "crawl"?'),
        ('[train]\nmodel = "vgg"', "train.model should be 'piczak', 'probe', 'walnet' or your"),
        ('[train]\nmodel = "nets/cnn.py:Cnn"', "Cnn in nets/cnn.py is nets.cnn:Cnn."),
        ('[train]\nmodel = "cnn:Cnn"\nrecipe = "paper"', "no recipe for cnn:Cnn, which has none"),
        ('[train]\nrecipe = "paper"', "no recipe for walnet"),
        ("[train]\nepochs = 0", "train.epochs should be greater than 0."),
        ("[pipeline]\ncorruption_rate = 101", "pipeline.corruption_rate should be less than"),
        ('[crawl]\nlabels = "dog"', "crawl.labels should be a list"),
        ('[crawl]\naliases = ["woof"]', 'such as { "dog bark" = ["dog barking", "woof"] }.'),
        ("[crawl]\naliases = { dog = 1 }", 'dog should be a list, such as ["dog barking", "woof"]'),
        ('[pipeline]\nbackground = "hall"', 'should be a list, such as ["office"].'),
        ("[detect]\nthresholds = 0.5", 'should be a table, such as { "dog bark" = 0.7 }.'),
        ('[crawl]\nquery = "dog sound"', "crawl.query should contain {label}."),
        ('[schedule]\ntimezone = "Paris"', "such as Europe/Paris"),
        ("[train]\nepochs = ", "epochs: Invalid value"),
        ("[train]\nBatch-Size = 4", 'Did you mean "train.batch_size"?'),
        ("[fetch]\nseed = 4", 'Did you mean "crawl.seed" or "train.seed"'),
        ("[fetch]\nlimits = 4", 'Did you mean "crawl.limit"'),
        ("[TRAIN]\nepochs = 3", 'Did you mean "train"?'),
        ("[train]\nlr = 0.1", "[train] has: model, model_path, encoder"),
        ("[sounds]", "The sections are: crawl, train"),
        ('train = "probe"', "train should be a section"),
        ("[crawl]\nsource = youtube\n", "source: Invalid value (at line 2"),
        ("[crawl]\nlimit: 3\n", "Write = in place of the colon"),
        ("[crawl]\nlimit = 3\nlimit = 4\n", "It is set twice"),
        ('[fetch]\ncookies = "C:\\Users\\me.txt"\n', "single quotes"),
    ],
)
def test_a_mistake_is_named_by_its_key(workspace, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        settings_from(workspace, text)


@pytest.mark.parametrize(
    "line", ['prxy = "http://me:hunter2@host"', "proxy = me:hunter2@host", "hunter2:x@host"]
)
def test_a_miswritten_proxy_is_not_quoted(workspace, line):
    with pytest.raises(InputError) as refusal:
        settings_from(workspace, f"[fetch]\n{line}")
    assert "hunter2" not in str(refusal.value)
