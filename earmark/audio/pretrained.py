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
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from earmark.audio import encoder_config
from earmark.audio.encoder_config import Kind
from earmark.errors import EarmarkError, InputError
from earmark.nn.embedding_method import EmbeddingMethod
from earmark.workspace import filesystem
from earmark.workspace.keys import key_of

_FILES = _CONFIG, _PREPROCESSOR, _WEIGHTS = (
    "config.json",
    "preprocessor_config.json",
    "model.safetensors",
)
_TORCH_WEIGHTS = "pytorch_model.bin"  # Used only where there are no safetensors.
_DIGESTS = "digests.txt"  # What the copy was made from, and the hash of the copy itself.
COPY_FILES = (*_FILES, _DIGESTS)
_UNUSED_WEIGHTS = re.compile(
    r"(model\.)?(decoder|proj_out|classifier|text_model|(text|audio)_projection)\.|logit_scale"
)
_WHISPER_LAYER = re.compile(r"(?:model\.)?encoder\.layers\.(\d+)\.")
_HUB_TIMEOUT_S = 15
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class HubUnreachableError(EarmarkError):
    """The hub gave no answer, so it would give none for another encoder."""


class NotDownloadedError(InputError):
    """A name on the hub whose files are not on this machine."""


@dataclass(frozen=True)
class Pretrained:
    """An encoder. Its `digest` identifies it, so moving it does not invalidate its embeddings."""

    source: str = field(repr=False)  # A name on the hub, or a folder's absolute path.
    revision: str | None = field(repr=False)  # The hub's commit.
    kind: Kind
    method: EmbeddingMethod
    width: int  # Of one embedding, by that method.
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
    if missing := [file.name for file in _files(folder) if not file.is_file()]:
        raise InputError(f"The encoder {source} has no {missing[0]}. It needs {', '.join(_FILES)}.")
    kind, method, width = encoder_config.read(source, folder / _CONFIG)
    return Pretrained(source, revision, kind, method, width, _digest(folder))


def is_downloaded(name: str) -> bool:
    return _cached(name, None) is not None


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
    if not all(file.is_file() for file in _files(folder)) or _digest(folder) != encoder.digest:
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
    if layers := encoder.method.layers:  # Only a Whisper is cut short.
        config["encoder_layers"] = min(layers, config["encoder_layers"])
        config.pop("num_hidden_layers", None)  # Its other name, which would override it.
    with filesystem.atomic_write(folder / _CONFIG) as tmp:
        tmp.write_text(json.dumps(config, indent=2), encoding="utf-8")
    with filesystem.atomic_write(folder / _WEIGHTS) as tmp:
        tmp.write_bytes(_used_weights(_files(source)[-1], layers))
    with filesystem.atomic_write(folder / _DIGESTS) as tmp:
        tmp.write_text(f"{_origin(encoder)}\n{_digest(folder)}\n", encoding="utf-8")


def has_copy(folder: Path) -> bool:
    """Whether `save_copy` finished in this folder."""
    return (folder / _DIGESTS).exists()


def _is_copy_of(folder: Path, encoder: Pretrained) -> bool:
    try:
        original, trimmed = (folder / _DIGESTS).read_text(encoding="utf-8").split()
        return original == _origin(encoder) and trimmed == _digest(folder)
    except (OSError, ValueError):
        return False


def _origin(encoder: Pretrained) -> str:
    """Copies of one encoder differ by how many of its layers they hold."""
    layers = encoder.method.layers
    return f"{encoder.digest}:{layers}" if layers else encoder.digest


def read_whisper(
    folder: Path, layers: int | None
) -> tuple[dict[str, Any], dict[str, NDArray[np.float32]]]:
    """Its configuration, and its encoder's weights by their names within it. It needs no torch."""
    import ml_dtypes  # noqa: F401 (It gives numpy bfloat16.)

    with safetensors.safe_open(folder / _WEIGHTS, "numpy") as file:
        names = [name for name in file.keys() if _is_used(name, layers)]  # noqa: SIM118
        weights = {
            name.removeprefix("model.").removeprefix("encoder."): file.get_tensor(name)
            for name in names
        }
    return json.loads((folder / _CONFIG).read_bytes()), weights


def has_safetensors(folder: Path) -> bool:
    return (folder / _WEIGHTS).is_file()


def _is_used(name: str, layers: int | None) -> bool:
    layer = _WHISPER_LAYER.match(name)
    return not (_UNUSED_WEIGHTS.match(name) or (layers and layer and int(layer[1]) >= layers))


def _used_weights(path: Path, layers: int | None) -> bytes:
    import safetensors.torch
    import torch

    if path.name == _WEIGHTS:
        weights = safetensors.torch.load_file(path)
    else:
        weights = torch.load(path, "cpu", weights_only=True)
    # safetensors takes neither views nor tensors that share memory.
    used = {name: weights[name].contiguous().clone() for name in weights if _is_used(name, layers)}
    return safetensors.torch.save(used, {"format": "pt"})


def download(name: str, revision: str | None, timeout_s: float | None = None) -> Path:
    """Its folder in the hub's cache. The hub is asked only if a file is missing there."""
    if cached := _cached(name, revision):
        return cached
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    def fetch(*alternatives: str) -> Path:
        for file in alternatives:
            with suppress(errors.RemoteEntryNotFoundError):
                return Path(str(hf_hub_download(name, file, revision=revision)))
        raise InputError(f"The encoder {name} has no {alternatives[0]} on Hugging Face.")

    failed = (
        f"The encoder {name} could not be downloaded from Hugging Face. Check the name and "
        "the connection, or give a folder that holds it with --encoder."
    )
    try:
        # One short try first: a download waits for minutes on a hub that does not answer.
        with suppress(errors.RemoteEntryNotFoundError):
            url = hf_hub_url(name, _CONFIG, revision=revision)
            get_hf_file_metadata(url, timeout=timeout_s or _HUB_TIMEOUT_S)
        encoder_config.read(name, fetch(_CONFIG))  # Refuse an unsupported kind before its weights.
        fetch(_PREPROCESSOR)
        return fetch(_WEIGHTS, _TORCH_WEIGHTS).parent
    except errors.RepositoryNotFoundError:
        raise _no_such_model(name) from None
    except (errors.OfflineModeIsEnabled, httpx.TransportError):
        raise HubUnreachableError(failed) from None
    except (errors.LocalEntryNotFoundError, errors.HfHubHTTPError, httpx.HTTPError):
        raise EarmarkError(failed) from None


def _cached(name: str, revision: str | None) -> Path | None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # It is read on import.
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, _CONFIG, revision=revision)
    except errors.HFValidationError:
        raise _no_such_model(name) from None
    if isinstance(config, str) and all(file.is_file() for file in _files(Path(config).parent)):
        return Path(config).parent
    return None


def _files(folder: Path) -> list[Path]:
    """The files that the encoder needs, with its weights last."""
    only_torch = (folder / _TORCH_WEIGHTS).is_file() and not (folder / _WEIGHTS).is_file()
    names = _CONFIG, _PREPROCESSOR, _TORCH_WEIGHTS if only_torch else _WEIGHTS
    return [folder / name for name in names]


def _no_such_model(name: str) -> InputError:
    return InputError(
        f'The encoder "{name}" is neither a folder nor an open model on Hugging Face.'
    )


def _digest(folder: Path) -> str:
    files = {file: file.stat() for file in _files(folder)}
    return key_of([_sha256(path, stat.st_size, stat.st_mtime_ns) for path, stat in files.items()])


@cache
def _sha256(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
