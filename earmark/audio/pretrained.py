"""Finding a pretrained encoder's files, and knowing them again. None of it needs transformers."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from earmark.errors import EarmarkError, InputError
from earmark.workspace.keys import key_of

_CONFIG = "config.json"
_FILES = (_CONFIG, "preprocessor_config.json", "model.safetensors")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# What each kind's config.json calls its number of layers, and their size.
_SHAPES = {
    "whisper": ("encoder_layers", "d_model"),
    "audio-spectrogram-transformer": ("num_hidden_layers", "hidden_size"),
}


@dataclass(frozen=True)
class Pretrained:
    """Where it was found is left out of its repr, and so out of the key of its embeddings."""

    source: str = field(repr=False)  # A name on the hub, or a folder's absolute path.
    revision: str | None = field(repr=False)  # The hub's commit.
    kind: str
    width: int
    digest: str


def find(source: str, base: Path) -> Pretrained:
    """A folder, relative to `base`, or else a name on the hub, which is asked only once."""
    folder, revision = base / Path(source).expanduser(), None
    if os.path.isdir(folder):  # noqa: PTH112 (Path's raises for a name that is too long.)
        source = str(folder.resolve())
    elif _HUB_NAME.fullmatch(source):
        folder = _downloaded(source, None)
        revision = folder.name
    else:
        raise InputError(
            f'The encoder "{source}" is neither a folder nor a Hugging Face name such as '
            "openai/whisper-tiny."
        )
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise InputError(f"The encoder {source} has no {missing[0]}. It needs {', '.join(_FILES)}.")
    return Pretrained(source, revision, *_shape(source, folder / _CONFIG), _digest(folder))


def folder_of(encoder: Pretrained) -> Path:
    """Its files, exactly as they were when it was found."""
    source, revision = encoder.source, encoder.revision
    folder = _downloaded(source, revision) if revision else Path(source)
    if not all((folder / name).is_file() for name in _FILES) or _digest(folder) != encoder.digest:
        raise InputError(f"The encoder {source} has changed or gone. Put it back, or train again.")
    return folder


def _downloaded(name: str, revision: str | None) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    for file in _FILES:
        try:
            cached = try_to_load_from_cache(name, file, revision=revision)
            is_cached = isinstance(cached, str)
            path = Path(
                str(cached if is_cached else hf_hub_download(name, file, revision=revision))
            )
        except (errors.RepositoryNotFoundError, errors.HFValidationError):
            raise InputError(
                f'The encoder "{name}" is neither a folder nor an open model on Hugging Face.'
            ) from None
        except errors.RemoteEntryNotFoundError:
            raise InputError(f"The encoder {name} has no {file} on Hugging Face.") from None
        except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError):
            raise EarmarkError(
                f"The encoder {name} could not be downloaded from Hugging Face. Check the name and "
                "the connection, or give a folder that holds it with --encoder."
            ) from None
        if file == _CONFIG:
            _shape(name, path)  # Before gigabytes are fetched in vain.
    return path.parent


def _shape(source: str, path: Path) -> tuple[str, int]:
    """Its kind, and the width of its embeddings."""
    try:
        config = json.loads(path.read_bytes())
        if (kind := config["model_type"]) not in _SHAPES:
            raise InputError(
                f'The encoder {source} is a "{kind}" model. Use a Whisper or an Audio Spectrogram '
                "Transformer."
            )
        layers, size = (int(config[name]) for name in _SHAPES[kind])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged, or is not a transformers configuration.") from None
    return kind, 2 * (layers + 1) * size


def _digest(folder: Path) -> str:
    files = {folder / name: (folder / name).stat() for name in _FILES}
    return key_of([_sha256(path, stat.st_size, stat.st_mtime_ns) for path, stat in files.items()])


@cache
def _sha256(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
