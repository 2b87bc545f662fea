"""Read and write `earmark.toml`, override it with a command's options, and explain mistakes."""

import json
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from earmark.errors import InputError
from earmark.workspace import filesystem
from earmark.workspace.background_searches import searches_without
from earmark.workspace.directory import WorkspaceDir
from earmark.workspace.settings import Settings, TrainSettings
from earmark.workspace.settings_section import SettingsSection

AnySection = TypeVar("AnySection", bound=SettingsSection)
SECTIONS: dict[str, type[SettingsSection]] = {name: type(section) for name, section in Settings()}

_NIGHTLY_PER_LABEL = 20
_BACKGROUND_QUOTAS = 4  # The background searches share as many videos as this many labels get.


def read_settings(workspace: WorkspaceDir) -> Settings:
    path = workspace.settings_file
    if not path.exists():
        return Settings()
    try:
        text = path.read_text(encoding="utf-8-sig")
        return Settings.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {_syntax_error_message(error, text)}") from None
    except ValidationError as error:
        raise InputError(
            "\n".join(f"{path}: {message}" for message in _error_messages(error))
        ) from None


def salvage_section(workspace: WorkspaceDir, kind: type[AnySection]) -> AnySection:
    """One section's valid settings, even from a file that has mistakes. The rest are defaults.

    A night that a typo stops still has to know its date, and whom to tell.
    """
    title = next(title for title, section in SECTIONS.items() if section is kind)
    try:
        text = workspace.settings_file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return kind()
    alone = re.search(rf"(?ms)^[ \t]*\[ *{title} *].*?(?=^[ \t]*\[|\Z)", text)
    given: Any = {}
    for toml in (alone[0] if alone else "", text):
        with suppress(tomllib.TOMLDecodeError):
            given = tomllib.loads(toml).get(title, {})
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        wrong = {each["loc"][0] for each in error.errors() if each["loc"]}
        return kind.model_validate(
            {key: given[key] for key in given.keys() - wrong} if wrong else {}
        )


def with_options(section: AnySection, **options: object) -> AnySection:
    """The section, overridden by those of a command's options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    chosen = {name: getattr(section, name) for name in section.model_fields_set}
    try:
        return section.model_validate(chosen | given)
    except ValidationError as error:
        raise InputError("\n".join(_error_messages(error))) from None


def write_settings(workspace: WorkspaceDir, chosen: Mapping[str, Mapping[str, Any]]) -> None:
    """Write every setting with its meaning. Those not chosen are commented out."""
    lines = ["# earmark's settings. A commented line shows the default, or an example.", ""]
    for title, section in SECTIONS.items():
        lines += [f"[{title}]", f"# {section.__doc__}", ""]
        for name, field in section.model_fields.items():
            if name in chosen.get(title, {}):
                line = f"{name} = {_toml(chosen[title][name])}"
            elif field.examples:
                line = f"# {name} = {_toml(field.examples[0])}  # an example"
            else:
                line = f"# {name} = {_toml(field.default)}"
            lines += [f"# {field.description}", line, ""]
    workspace.create()
    with filesystem.atomic_write(workspace.settings_file) as tmp:
        tmp.write_text("\n".join(lines), encoding="utf-8")


def starter_settings(
    labels: Sequence[str], source: str | None, nightly: int | None
) -> dict[str, dict[str, Any]]:
    """The settings that `earmark init` chooses for someone who has only a list of labels."""
    nightly = _NIGHTLY_PER_LABEL * len(labels) if nightly is None else nightly
    background_nightly = _BACKGROUND_QUOTAS * math.ceil(nightly / len(labels))
    return {
        "crawl": {"labels": list(labels), "nightly": nightly}
        | ({"source": source} if source else {}),
        "train": {"model": "probe", "false_alarms_per_hour": TrainSettings().false_alarms_per_hour},
        "pipeline": {
            "clean": True,
            "background_searches": searches_without(labels),
            "background_nightly": background_nightly,
        },
    }


def _toml(value: object) -> str:
    """JSON is TOML here, but for tables and the one control character that it leaves bare."""
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml(key)} = {_toml(its)}' for key, its in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _error_messages(error: ValidationError) -> list[str]:
    """One message per error, except for defaults that failed only because of another error."""
    return [
        _error_message(each)
        for each in error.errors()
        if each["type"] != "default_factory_not_called"
    ]


def _error_message(error: ErrorDetails) -> str:
    """Name the key but never its value, which may be a password."""
    path = [part for part in error["loc"] if isinstance(part, str)]
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        return f'there is no setting "{key}". {_suggestion(path)}'
    if error["type"] == "model_type":
        return f"{key} should be a section, under the line [{key}]."
    if error["type"] == "tuple_type":
        return f"{key} should be a list{_such_as(path, list)}."
    if error["type"] == "dict_type":
        return f"{key} should be a table{_such_as(path, dict)}."
    complaint = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{key or 'The options'} {complaint}."


def _such_as(path: list[str], kind: type) -> str:
    """The setting's own example, or for one entry of a table, an entry of the example."""
    name = path[1] if path[0] in SECTIONS else path[0]
    for section in SECTIONS.values():
        if (field := section.model_fields.get(name)) and field.examples:
            example = field.examples[0]
            entry = example if isinstance(example, kind) else next(iter(example.values()))
            return f", such as {_toml(entry)}"
    return ""


def _suggestion(path: list[str]) -> str:
    """The same name in any section, else a close one in this section, else in any."""
    typed, here = re.sub(r"[\s-]", "_", path[-1].lower()), path[0] if len(path) > 1 else None
    beside = list(SECTIONS[here].model_fields if here else SECTIONS)
    keys = defaultdict(list)
    for title, section in SECTIONS.items():
        for name in section.model_fields:
            keys[name].append(f"{title}.{name}")
    close = get_close_matches(typed, beside, n=1)
    if close and (typed in beside or typed not in keys):
        meant = [f"{here}.{close[0]}" if here else close[0]]
    elif elsewhere := get_close_matches(typed, keys, n=1, cutoff=0.8):
        meant = keys[elsewhere[0]]
    else:
        return f"{f'[{here}] has' if here else 'The sections are'}: {', '.join(beside)}."
    return f"Did you mean {' or '.join(map(_toml, meant))}?"


def _syntax_error_message(error: tomllib.TOMLDecodeError, text: str) -> str:
    """tomllib's complaint, with the key of its line and the usual cause."""
    at = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(at[1]) - 1] if at else text.rstrip().rpartition("\n")[2]
    if not (setting := re.match(r"\s*([\w.-]+)\s*(=|:(?= ))", line)):
        return f"{error}."
    if setting[2] == ":":
        advice = "Write = in place of the colon."
    elif "overwrite" in str(error):
        advice = "It is set twice in this section."
    elif "\\" in line:
        advice = "Text with a backslash goes in 'single quotes'."
    else:
        advice = 'Values look like "text", 1.5, true or ["a", "b"].'
    return f"{setting[1]}: {error}. {advice}"
