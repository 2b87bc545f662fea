import re

import typer

from earmark.cli import app


def test_no_help_names_a_python_type_or_doubles_its_dots(capsys):
    group = typer.main.get_command(app)
    for command in ([], *([name] for name in group.commands)):
        group.main([*command, "--help"], "earmark", standalone_mode=False)
    shown = capsys.readouterr().out
    assert shown.count("Usage:") == 1 + len(group.commands)
    assert (
        re.findall(r"<(?:bool|str|int|float|path|file|list).*?>|(?:…|\.\.\.).\.\.\.", shown) == []
    )
