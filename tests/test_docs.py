"""The reference pages, held to the program."""

import json
import re
from pathlib import Path

import pytest
import typer

from earmark import sql
from earmark.cli import app
from earmark.workspace.settings import Settings
from earmark.workspace.settings_file import SECTIONS, read_settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = typer.main.get_command(app).commands


def page(name):
    return PAGES[ROOT / "docs" / f"{name}.md"]


def options_of(command):
    return {name for each in COMMANDS[command].params for name in each.opts if name[0] == "-"}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_listed_with_its_options(command):
    [row] = re.findall(rf"(?m)^\| `{command}[ `].*", page("commands"))
    shared = {"-w", "--workspace", "--replace", "-y"}
    assert set(re.findall(r"--[a-z-]+", row)) - shared == options_of(command) - shared


def test_each_command_that_is_shown_exists_and_takes_those_options():
    shown = re.findall(r"(?m)^(?:\$ )?earmark ([a-z]+)([^#\n]*)", "\n".join(_blocks("sh|console")))
    assert len(shown) > 20
    for command, rest in shown:
        assert set(re.findall(r" (--[a-z-]+)", rest)) <= options_of(command), (command, rest)


@pytest.mark.parametrize("title", SECTIONS)
def test_each_setting_is_listed_with_its_default(title):
    section = page("settings").split(f"\n## {title}\n")[1].split("\n## ")[0]
    rows = re.findall(r"(?m)^\| `(\w+)` \| (?:`(.*?)` )?\|", section)
    defaults = {name: list(v) if isinstance(v, tuple) else v for name, v in SECTIONS[title]()}
    assert {name: json.loads(shown or "null") for name, shown in rows} == {
        name: None if default in ([], {}) else default for name, default in defaults.items()
    }


def test_each_view_is_listed_once():
    table = "".join(re.findall(r"(?m)^\|.*", page("views")))
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(sql.folder("views"))


def test_each_named_report_is_described_somewhere():
    text = "".join(PAGES.values())
    assert [name for name in sql.folder("reports") if f"`{name}`" not in text] == []


def test_each_block_of_settings_is_valid(workspace):
    workspace.create()
    assert len(_blocks("toml")) > 3
    for block in _blocks("toml"):
        workspace.settings_file.write_text(block)
        assert read_settings(workspace) != Settings(), block


def test_the_readme_lists_every_page():
    table = PAGES[ROOT / "README.md"].split("\n## Manual\n")[1]
    assert {ROOT / "README.md", *map(ROOT.joinpath, re.findall(r"\((docs/.*?)\)", table))} == {
        *PAGES
    }


def test_each_link_leads_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), (path, file)
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
            assert anchor in {"", *(_anchor(h) for h in headings)}, (path, anchor)


def _anchor(heading):
    return re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))


def _blocks(languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", "".join(PAGES.values()), re.S)
