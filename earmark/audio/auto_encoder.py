"""`encoder = "auto"`: the best pretrained encoder that is downloaded, or can be."""

import json
import logging
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from earmark.audio import pretrained
from earmark.errors import EarmarkError
from earmark.progress import print_err
from earmark.workspace import clock, filesystem

log = logging.getLogger(__name__)

BEST_FIRST = (
    "laion/clap-htsat-unfused",
    "MIT/ast-finetuned-audioset-10-10-0.4593",
    "openai/whisper-tiny",
)
_UNAVAILABLE = "unavailable-encoders.json"  # In the cache: when each download last failed.
_ASK_AGAIN_AFTER = timedelta(days=1)
_SHORT_TIMEOUT_S = 5  # For the hub's first answer, when a lesser encoder is already here.


def best_downloaded() -> str:
    """Raises `NotDownloadedError` if there is none. The hub is not asked."""
    if name := next(filter(pretrained.is_downloaded, BEST_FIRST), None):
        return name
    raise pretrained.NotDownloadedError("No encoder has been downloaded.")


def to_try(cache: Path) -> list[str]:
    """The encoders to ask the hub for: those better than any that is downloaded, best first.

    One that failed lately is left out, unless there is none to fall back on.
    """
    try:
        better = BEST_FIRST[: BEST_FIRST.index(best_downloaded())]
    except pretrained.NotDownloadedError:
        return list(BEST_FIRST)
    failed = _recent_failures(cache)
    return [name for name in better if name not in failed]


def download_best(cache: Path) -> None:
    """Download the first of `to_try` that the hub gives. Raises if that leaves no encoder."""
    names, has_fallback = to_try(cache), any(map(pretrained.is_downloaded, BEST_FIRST))
    for name in names:
        print_err(f"Downloading the encoder {name}")
        try:
            pretrained.download(name, None, _SHORT_TIMEOUT_S if has_fallback else None)
            break
        except EarmarkError as error:
            is_last = isinstance(error, pretrained.HubUnreachableError) or name == names[-1]
            if is_last and not has_fallback:
                raise
            log.info("%s is not available.", name)
            if is_last:
                break
    failed = [name for name in to_try(cache) if name in names]
    times = _recent_failures(cache) | dict.fromkeys(failed, clock.now().isoformat())
    with filesystem.atomic_write(cache / _UNAVAILABLE) as tmp:
        tmp.write_text(json.dumps(times), encoding="utf-8")


def _recent_failures(cache: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError, AttributeError):  # Deleted or damaged.
        times = json.loads((cache / _UNAVAILABLE).read_bytes())
        since = clock.now() - _ASK_AGAIN_AFTER
        return {name: at for name, at in times.items() if datetime.fromisoformat(at) > since}
    return {}
