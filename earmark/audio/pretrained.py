"""A pretrained encoder's files: find, download, hash, and copy them into a run's folder.

None of this imports transformers.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from earmark.errors import EarmarkError, InputError
from earmark.workspace import filesystem
from earmark.workspace.keys import key_of

_FILES = _CONFIG, _PREPROCESSOR, _WEIGHTS = (
    "config.json",
    "preprocessor_config.json",
    "model.safetensors",
)
_DIGESTS = "digests.txt"  # Two hashes: of the original encoder, and of the trimmed copy.
COPY_FILES = (*_FILES, _DIGESTS)
_UNUSED_WEIGHTS = re.compile(r"(model\.)?(decoder|proj_out|classifier)\.")
_HUB_TIMEOUT_S = 15
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")

Kind = Literal["whisper", "audio-spectrogram-transformer"]
# What each kind's config.json calls its number of layers, and their size.
_SHAPES: dict[Kind, tuple[str, str]] = {
    "whisper": ("encoder_layers", "d_model"),
    "audio-spectrogram-transformer": ("num_hidden_layers", "hidden_size"),
}


class NotDownloadedError(InputError):
    """A name on the hub whose files are not on this machine."""


@dataclass(frozen=True)
class Pretrained:
    """An encoder. Its `digest` identifies it, so moving it does not invalidate its embeddings."""

    source: str = field(repr=False)  # A name on the hub, or a folder's absolute path.
    revision: str | None = field(repr=False)  # The hub's commit.
    kind: Kind
    width: int
    digest: str
    kept_in: Path | None = field(default=None, repr=False)  # A run's own copy of it.


def find(source: str, base: Path) -> Pretrained:
    """A folder, relative to `base`, or else a name in the hub's cache. The hub is not asked."""
    folder, revision = base / Path(source).expanduser(), None
    if os.path.isdir(folder):  # noqa: PTH112 (Path's raises for a name that is too long.)
        source = str(folder.resolve())
    elif _HUB_NAME.fullmatch(source):
        if not (cached := _cached(source, None)):
            raise NotDownloadedError(f"The encoder {source} has not been downloaded.")
        folder, revision = cached, cached.name
    else:
        raise InputError(
            f'The encoder "{source}" is neither a folder nor a Hugging Face name such as '
            "openai/whisper-tiny."
        )
    if missing := [name for name in _FILES if not (folder / name).is_file()]:
        raise InputError(f"The encoder {source} has no {missing[0]}. It needs {', '.join(_FILES)}.")
    return Pretrained(source, revision, *_shape(source, folder / _CONFIG), _digest(folder))


def folder_of(encoder: Pretrained) -> Path:
    """The folder with the encoder's files, checked against its digest."""
    if kept := encoder.kept_in:
        if not _is_copy_of(kept, encoder):
            raise InputError(
                f"The encoder in {kept} is damaged. Copy the run's folder again, or delete "
                f"{kept.name}/ to use {encoder.source}."
            )
        return kept
    source, revision = encoder.source, encoder.revision
    folder = download(source, revision) if revision else Path(source)
    if not all((folder / name).is_file() for name in _FILES) or _digest(folder) != encoder.digest:
        raise InputError(f"The encoder {source} has changed or gone. Put it back, or train again.")
    return folder


def save_copy(encoder: Pretrained, folder: Path, share_with: Iterable[Path] = ()) -> None:
    """Copy the encoder without its unused layers, or hard-link to a copy in `share_with`."""
    if existing := next((other for other in share_with if _is_copy_of(other, encoder)), None):
        with suppress(OSError):  # Not every disk has hard links.
            for name in COPY_FILES:
                with filesystem.atomic_write(folder / name) as tmp:
                    tmp.hardlink_to(existing / name)
            return
    source = folder_of(encoder)
    with filesystem.atomic_write(folder / _PREPROCESSOR) as tmp:
        shutil.copyfile(source / _PREPROCESSOR, tmp)
    config = json.loads((source / _CONFIG).read_bytes())
    if "decoder_layers" in config:
        config["decoder_layers"] = 0  # Or each load would fill them with random numbers.
    with filesystem.atomic_write(folder / _CONFIG) as tmp:
        tmp.write_text(json.dumps(config, indent=2), encoding="utf-8")
    with filesystem.atomic_write(folder / _WEIGHTS) as tmp:
        tmp.write_bytes(_used_weights(source / _WEIGHTS))
    with filesystem.atomic_write(folder / _DIGESTS) as tmp:
        tmp.write_text(f"{encoder.digest}\n{_digest(folder)}\n", encoding="utf-8")


def has_copy(folder: Path) -> bool:
    """Whether `save_copy` finished in this folder."""
    return (folder / _DIGESTS).exists()


def _is_copy_of(folder: Path, encoder: Pretrained) -> bool:
    try:
        original, trimmed = (folder / _DIGESTS).read_text(encoding="utf-8").split()
        return original == encoder.digest and trimmed == _digest(folder)
    except (OSError, ValueError):
        return False


def _used_weights(path: Path) -> bytes:
    import safetensors.torch

    weights = safetensors.torch.load_file(path)
    used = {name: tensor for name, tensor in weights.items() if not _UNUSED_WEIGHTS.match(name)}
    return safetensors.torch.save(used, {"format": "pt"})


def download(name: str, revision: str | None) -> Path:
    """Its folder in the hub's cache. The hub is asked only if a file is missing there."""
    if cached := _cached(name, revision):
        return cached
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    file = _CONFIG
    try:
        # One short try first: a download waits for minutes on a hub that does not answer.
        get_hf_file_metadata(hf_hub_url(name, file, revision=revision), timeout=_HUB_TIMEOUT_S)
        for file in _FILES:
            path = Path(str(hf_hub_download(name, file, revision=revision)))
            if file == _CONFIG:
                _shape(name, path)  # Refuse an unsupported kind before fetching its weights.
    except errors.RepositoryNotFoundError:
        raise _no_such_model(name) from None
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"The encoder {name} has no {file} on Hugging Face.") from None
    except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled, httpx.HTTPError):
        raise EarmarkError(
            f"The encoder {name} could not be downloaded from Hugging Face. Check the name and "
            "the connection, or give a folder that holds it with --encoder."
        ) from None
    return path.parent


def _cached(name: str, revision: str | None) -> Path | None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        paths = [try_to_load_from_cache(name, file, revision=revision) for file in _FILES]
    except errors.HFValidationError:
        raise _no_such_model(name) from None
    return Path(str(paths[0])).parent if all(isinstance(path, str) for path in paths) else None


def _no_such_model(name: str) -> InputError:
    return InputError(
        f'The encoder "{name}" is neither a folder nor an open model on Hugging Face.'
    )


def _shape(source: str, path: Path) -> tuple[Kind, int]:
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
