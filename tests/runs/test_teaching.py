"""`earmark teach`, on a probe of two tones with a small untrained encoder."""

import csv
import io
import shutil

import numpy as np
import pytest
import soundfile
from tone_probe import DOORBELL, FRIDGE, HUM, WHISTLE, heard, make_home, trained, write_scene

from earmark import Workspace
from earmark.runs import answers, catalog, probe_training
from earmark.runs.answer_files import AnswerReader

pytestmark = pytest.mark.slow

HEADER = "file,start_s,end_s,label,correct"


@pytest.fixture(autouse=True)
def home(tmp_path_factory, workspace, tmp_path):
    return make_home(tmp_path_factory, workspace, tmp_path)


def write_answers(path, *rows, header=HEADER):
    path.write_text("\n".join([header, *rows]))
    return path


def fridge_answers(home):
    rows = [f'{number}.wav,13,15,"whistle, shrill",no' for number in (0, 1)]
    return write_answers(home / "no.csv", *rows)


def test_answers_in_the_csv_of_detect_remove_a_false_alarm_and_are_tested(earmark, rows, home):
    new = write_scene(home.parent / "new.wav", WHISTLE, FRIDGE, seed=108)
    assert heard(earmark, new) == [("whistle, shrill", 0), ("whistle, shrill", 1)]
    found = earmark("detect", "tagger", *sorted(home.iterdir()), "--format", "csv").out
    header, *events = csv.reader(io.StringIO(found))
    start = header.index("start_s")
    with (home / "answers.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")  # As a spreadsheet in Germany saves it.
        writer.writerow([*header, "Correct"])
        for event in events:
            event[start], is_right = event[start].replace(".", ","), float(event[start]) < 10
            writer.writerow([*event, "Yes" if is_right else "FALSE"])
        writer.writerow(["deleted.wav", *events[0][1:], ""])

    said = earmark("teach", home / "answers.csv")
    assert "Stored 3 yes and 3 no as batch 1" in said.err
    assert "tagger@2 on your 6 answers in 3 recordings" in said.out
    [alarms] = [line for line in said.out.splitlines() if "false alarms" in line]
    [(left,)] = rows(
        "SELECT count(*) FROM answer_scores WHERE scored_version = 2 AND detected AND NOT correct"
    )
    assert left < 3
    assert f"3 of 3 (44–100 %) {left} of 3" in " ".join(alarms.split())
    assert heard(earmark, new) == [("whistle, shrill", 0)]
    assert (
        f"tagger@best is tagger@2, with {6 - left} of 6" in earmark("status", "--format", "csv").out
    )
    assert "tagger@2 on" in earmark("evaluate", "tagger@best", "web").out
    assert "tagger@2" in earmark("compare", "tagger@1", "tagger@best", "--on", "web").out
    assert "stored already" in earmark("teach", home / "answers.csv").err
    assert rows("SELECT max(run_version) FROM runs") == [(2,)]


def test_answers_outlive_their_files_and_every_night_trains_on_them(
    earmark, workspace, rows, home, tmp_path, monkeypatch
):
    monkeypatch.setattr(probe_training, "_MAX_REMIXES", 32)
    earmark("teach", fridge_answers(home))
    new = shutil.move(home / "2.wav", tmp_path)
    shutil.rmtree(home)
    earmark("gc")
    earmark("pipeline")
    assert "tagger@2 on your own answers: false alarms" in workspace.report.read_text()
    assert rows("SELECT max(run_version) FROM runs") == [(2,)]  # It is what the night would make.

    said = earmark("train", "web", "--name", "tagger", "--seed", "1", "--replace").out
    assert "tagger@3 on your 2 answers" in said
    assert heard(earmark, new) == [("whistle, shrill", 0)]

    for form, name in (("run", "tagger"), ("audio", "web"), ("answers", "tagger")):
        earmark("export", name, tmp_path / form, "--as", form)
        copies = list((tmp_path / form).rglob("*-10-18.flac"))
        assert len(copies) == 2 * (form == "answers")
    assert not (tmp_path / "run/teaching.safetensors").exists()
    assert "0 yes and 2 no" in earmark("teach", tmp_path / "answers/answers.csv").err


def test_a_later_answer_replaces_an_earlier_one_until_it_is_taken_back(
    earmark, workspace, rows, home
):
    earmark("teach", fridge_answers(home))
    earmark("teach", write_answers(home / "yes.csv", '0.wav,13.5,15.2,"Whistle, Shrill",yes'))
    current = "SELECT batch, correct, label FROM answers ORDER BY answer_id"
    assert rows(current) == [(1, False, "whistle, shrill"), (2, True, "whistle, shrill")]
    earmark("teach", "--undo", "2")
    assert catalog.find(workspace, "tagger@best").version.number != 3
    assert rows(current) == [(1, False, "whistle, shrill")] * 2
    assert "no answers" in earmark("teach", "--undo", "1").out
    first, last = (catalog.find(workspace, f"tagger@{number}") for number in (1, 5))
    assert last.config == first.config
    assert heard(earmark, home / "2.wav") == [("whistle, shrill", 0), ("whistle, shrill", 1)]
    assert "1,tagger" in earmark("sql", "answer_batches", "--format", "csv").out
    earmark("gc")
    assert not list(workspace.answers.iterdir())
    assert "No batch 7" in earmark("teach", "--undo", "7", status=2).err


def test_a_folder_of_examples_adds_a_label(earmark, workspace, tmp_path):
    for number in range(3):
        write_scene(tmp_path / f"mine/=door bell/{number}.wav", DOORBELL, seed=200 + number)
    write_scene(tmp_path / "mine/Background/fridge.wav", FRIDGE, seed=204)
    said = earmark("teach", tmp_path / "mine").err
    assert "Stored 3 yes and 3 no" in said
    assert '"=door bell" is a new label' in said
    new = write_scene(tmp_path / "new.wav", HUM, DOORBELL, (), WHISTLE, seed=205)
    events = Workspace(workspace.root).run("tagger@best").tag(new)
    assert [(event.label, event.start_s // 10) for event in events] == [
        ("low hum", 0),
        ("=door bell", 1),
        ("whistle, shrill", 3),
    ]
    earmark("export", "tagger", tmp_path / "out", "--as", "answers")
    untaught = AnswerReader(workspace, catalog.find(workspace, "tagger@1"), None)
    assert len(untaught.read([tmp_path / "out/answers.csv"])) == 6
    assert "no positive test clip: =door bell" in earmark("evaluate", "tagger", "web").out
    earmark("detect", "tagger", new, "--false-alarms-per-hour", "5")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("0.wav.labels.txt", "3.0\t5.0\tkettle\n"),
        (
            "0.Table.1.selections.txt",
            "Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"
            "1\tWaveform 1\t3\t5\tkettle\n1\tSpectrogram 1\t3\t5\tkettle\n",
        ),
    ],
)
def test_audacity_and_raven_labels_are_answers_of_yes(earmark, rows, home, name, text):
    (home / name).write_text(text)
    assert "all in one recording" in earmark("teach", home).out
    assert rows("SELECT start_s, end_s, label, correct FROM answers") == [(3, 5, "kettle", True)]


def test_bad_rows_are_named_by_line_and_nothing_is_stored(earmark, workspace, home):
    (home / "broken.wav").write_text("not audio")
    causes = {
        "0.wav,19,25,low hum,yes": "19 to 25 s is outside 0.wav, which lasts 20.0 s",
        "gone.wav,1,2,low hum,yes": f"no file {home / 'gone.wav'}",
        "0.wav,1,2,low humm,yes": 'tagger has no label "low humm". Did you mean "low hum"?',
        "0.wav,1,2,low hum,maybe": "correct (maybe) should be yes, no, or blank",
        "0.wav,3,5.1,low hum,no": '"low hum" from 3 to 5.1 s of 0.wav is answered both yes and no',
        "0.wav,3,,low hum,no": "needs both a start and an end",
        "0.wav,,4,low hum,no": "needs both a start and an end",
        "0.wav,3,4,,no": "has no label",
        "broken.wav,1,2,low hum,no": f"{home / 'broken.wav'} ",
    }
    file = write_answers(home / "bad.csv", "0.wav,3,5,low hum,yes", *causes)
    said = earmark("teach", file, status=2).err
    for line, cause in enumerate(causes.values(), start=3):
        assert f"line {line}: {cause}" in said
    plain = write_answers(home / "plain.csv", "0.wav,3,5,low hum", header=HEADER[:-8])
    assert "no column titled correct" in earmark("teach", plain, status=2).err
    blank = write_answers(home / "blank.csv", "0.wav,3,5,low hum,")
    assert "holds no answer" in earmark("teach", blank, status=2).err
    assert "is a recording" in earmark("teach", home / "0.wav", status=2).err
    assert not answers.current(workspace, "tagger")
    assert not workspace.answers.exists()


def test_a_test_clip_that_was_answered_about_is_left_out_of_evaluation(
    earmark, tmp_path_factory, home
):
    test_clip = trained(tmp_path_factory.getbasetemp()).root.parent / "7.wav"
    earmark("teach", write_answers(home / "leak.csv", f"{test_clip},3,5,low hum,yes"))
    assert "1 test clip shares a recording" in earmark("evaluate", "tagger", "web").out


def test_without_a_replay_only_the_thresholds_follow(earmark, workspace, home):
    before = catalog.find(workspace, "tagger")
    (before.folder / "teaching.safetensors").unlink()  # As in a run of an earlier release.
    missed = write_answers(
        home / "missed.csv", '0.wav,7,8,"whistle, shrill",no', "0.wav,3,5,low hum,no"
    )
    assert "Only the thresholds" in earmark("teach", missed).err
    after = catalog.find(workspace, "tagger")
    weights = [(run.folder / "weights.safetensors").read_bytes() for run in (before, after)]
    assert weights[0] == weights[1]
    (home / "0.wav.labels.txt").write_text("3\t5\tkettle\n")
    assert "can learn a new one" in earmark("teach", home, status=2).err


def test_lost_audio_of_answers_is_reported_and_best_stays_taught(earmark, workspace, home):
    earmark("teach", fridge_answers(home))
    best = catalog.find(workspace, "tagger@best").version
    shutil.rmtree(workspace.answers)
    assert "2 answers have lost their audio" in earmark("teach").err
    assert "audio of answers" in earmark("status").out
    assert catalog.find(workspace, "tagger@best").version == best


def test_what_nobody_has_checked_is_not_taken_for_answers(earmark, workspace, home, tmp_path):
    def read(path):
        found = AnswerReader(workspace, catalog.find(workspace, "tagger"), None).read([path])
        return [(each.label, each.correct, each.recording.channel) for each in found]

    earmark("detect", "tagger", home / "0.wav", "--format", "raven", "--out", tmp_path / "raven")
    assert "as `detect` wrote it" in earmark("teach", tmp_path / "raven", status=2).err

    soundfile.write(home / "two.wav", np.tile(soundfile.read(home / "0.wav")[0], (2, 1)).T, 16_000)
    table = home / "two.Table.1.selections.txt"
    text = "Selection\tChannel\tBegin Time (s)\tEnd Time (s)\tAnnotation\tValid\n"
    text += "1\t2\t3\t5\tlow hum\tno\n"
    table.write_text(text)
    assert '"Valid" seems to hold answers' in earmark("teach", table, status=2).err
    table.write_text(text.replace("Valid", "Correct"))
    assert read(table) == [("low hum", False, 1)]

    (home / "typed.csv").write_text("0.wav\t3\t5\tlow humm\n")
    assert "has no label" in earmark("teach", home / "typed.csv", status=2).err
    write_scene(tmp_path / "saved/2027-01-04/event.wav", HUM)  # As `listen --save` lays it out.
    write_answers(tmp_path / "saved/events.csv", "2027-01-04/event.wav,3,5,low hum,no")
    assert read(tmp_path / "saved") == [("low hum", False, None)]
