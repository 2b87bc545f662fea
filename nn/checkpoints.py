"""The file from which an interrupted training goes on."""

import io
import os
import zipfile
from pathlib import Path
from typing import Any

import torch


def write(path: Path, key: str, state: dict[str, Any]) -> None:
    """Replace the checkpoint in one step, so that a crash leaves the old one or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    # Through memory, because torch's own writer turns a full disk into an obscure RuntimeError.
    content = io.BytesIO()
    torch.save({"key": key, "state": state}, content)
    try:
        with partial.open("wb") as file:
            file.write(content.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path, key: str) -> dict[str, Any] | None:
    """The state that was written under `key`. Another's, or one cut short, counts as none."""
    if not zipfile.is_zipfile(path):
        return None
    saved = torch.load(path, map_location="cpu", weights_only=True)
    return saved["state"] if saved["key"] == key else None
