"""Short stable names for values. An output is keyed by everything that shapes it."""

import hashlib
import json
import re

from earmark.redaction import redacted


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)


def key_of(*values: object) -> str:
    """Lower-case hex, which is safe as a file name on a disk that ignores case."""
    return hashlib.sha256(canonical(values).encode(errors="backslashreplace")).hexdigest()[:20]


def file_name(text: str, *identity: object) -> str:
    """A name that a person can recognise and that no text can turn into a path or an option."""
    hint = re.sub(r"[^a-z0-9]+", "-", redacted(text).lower())[-40:].strip("-")
    return f"{hint}-{key_of(text, *identity)}".lstrip("-")
