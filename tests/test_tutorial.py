"""The tutorial, command by command, against a sandbox."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import soundfile
from encoders import write_whisper
from kit import tiny_design, write_tone

from earmark.sandbox.media import mix
from earmark.sandbox.server import serve
from earmark.sandbox.world import World
from earmark.workspace.settings_file import read_settings

pytestmark = pytest.mark.slow

TUTORIAL = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()
PITCHES = {"glass breaking": 7000, "smoke alarm": 2000, "dog bark": 220}
SERVERS = {"schedule", "review"}  # They never end, and have tests of their own.


def set_in(workspace, name, value):
    text = workspace.settings_file.read_text()
    workspace.settings_file.write_text(re.sub(rf"(?m)^(# )?{name} = .*", f"{name} = {value}", text))


def keep_four_searches(workspace):
    """Each takes a while, and which of them get a small quota depends on the date."""
    text = workspace.settings_file.read_text()
    four = re.sub(r'(?m)^(background_searches = \[(".*?", ){4}).*', r"\1]", text)
    workspace.settings_file.write_text(four)


def test_the_tutorial_leads_from_names_to_timed_events(
    earmark, workspace, rows, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for label, hz in PITCHES.items():
        for take in range(5):
            write_tone(
                Path("sounds", label, f"{take}.wav"), hz * (1 + take / 50), 2, seed=hz + take
            )
    for take in range(5):
        write_tone(Path("quiet", "kitchen", f"{take}.wav"), 60, 2, seed=take)

    design = tiny_design(sounds=Path("sounds"), labels=3, videos_per_background=1, density=0.9)
    world, printed = World(design), {}
    # The encoder is untrained, so it is played a kind of recording that it knows.
    soundfile.write("kitchen.wav", np.concatenate([*mix(world.results("smoke alarm")[-1])]), 44_100)
    with serve(world) as site:
        for language, block in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL, re.S):
            if language == "python":
                exec(block)
                printed["python"] = capsys.readouterr().out
            if language == "csv":
                Path("answers.csv").write_text(block)
            if language == "toml":
                set_in(workspace, *block.split("\n")[1].split(" = "))
                earmark("pipeline")
            for line in block.splitlines() if language == "sh" else ():
                _, command, *rest = shlex.split(line, comments=True)
                if command == "init":
                    earmark(command, *rest, "--source", site.url, "--nightly", 15)
                    set_in(workspace, "encoder", f'"{write_whisper(tmp_path / "encoder")}"')
                    keep_four_searches(workspace)
                    # Under a minute of audio can vouch for no low rate.
                    set_in(workspace, "false_alarms_per_hour", 300)
                elif command not in SERVERS:
                    status = None if command == "doctor" else 0  # It judges this machine.
                    printed[command] = earmark(command, *rest, status=status).out

    assert read_settings(workspace).pipeline.background == ("quiet",)
    unlabelled = "SELECT count(*) FROM clip_versions WHERE dataset = 'web-mixed' AND labels = []"
    assert rows(f"{unlabelled} GROUP BY version ORDER BY version") == [(4,), (9,)]
    assert rows("SELECT DISTINCT run_version FROM comparisons ORDER BY 1") == [(1,), (2,), (3,)]
    assert rows("SELECT DISTINCT run_version FROM answer_scores ORDER BY 1") == [(2,), (3,)]
    assert rows("SELECT 1 FROM metrics WHERE metric = 'false_alarms_per_hour'")
    assert "Is it getting better?" in workspace.report.read_text()
    assert "smoke alarm" in printed["detect"]
    events = [line.split(" ", 2) for line in printed["python"].splitlines()]
    assert any(
        float(start) < 2 < float(end) and label == "smoke alarm" for start, end, label in events
    )
    assert list(Path("my-clips/train").glob("*.flac"))
