"""Reading and writing `earmark.toml`, and laying a command's options over it."""

import json
import tomllib
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from earmark.errors import InputError, did_you_mean
from earmark.workspace import durable
from earmark.workspace.folder import Workspace
from earmark.workspace.settings import Section, Settings

AnySection = TypeVar("AnySection", bound=Section)
SECTIONS: dict[str, type[Section]] = {name: type(section) for name, section in Settings()}


def read_settings(workspace: Workspace) -> Settings:
    path = workspace.settings_file
    if not path.exists():
        return Settings()
    try:
        return Settings.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}.") from None
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {fault}" for fault in _faults(error))) from None


def with_options(section: AnySection, **options: object) -> AnySection:
    """The section, overridden by those of a command's options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    chosen = {name: getattr(section, name) for name in section.model_fields_set}
    try:
        return section.model_validate(chosen | given)
    except ValidationError as error:
        raise InputError("\n".join(_faults(error))) from None


def write_settings(workspace: Workspace, chosen: Mapping[str, Mapping[str, Any]]) -> None:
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
    with durable.replacing(workspace.settings_file) as draft:
        draft.write_text("\n".join(lines), encoding="utf-8")


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _faults(error: ValidationError) -> list[str]:
    """Without those of defaults that could not be worked out because of another fault."""
    return [_fault(each) for each in error.errors() if each["type"] != "default_factory_not_called"]


def _fault(error: ErrorDetails) -> str:
    """Name the key but never its value, which may be a password."""
    path = [part for part in error["loc"] if isinstance(part, str)]
    key = ".".join(path)
    if error["type"] == "extra_forbidden":
        known = [f"{title}.{name}" for title, s in SECTIONS.items() for name in s.model_fields]
        misplaced = [each for each in known if each.endswith(f".{path[-1]}")]
        hint = did_you_mean(misplaced[0] if misplaced else key, [*known, *SECTIONS])
        return f'there is no setting "{key}".{hint}'
    if error["type"] == "tuple_type":
        return f'{key} should be a list, such as ["dog bark", "siren"].'
    complaint = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{key or 'The options'} {complaint}."
