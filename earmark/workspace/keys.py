"""Stable hashes of values. An output's cache key is the hash of every input that affects it."""

import hashlib
import json
import re

from earmark.redaction import redact


def canonical_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)


def key_of(*values: object) -> str:
    """20 digits of SHA-256 in lower-case hex, which is safe on a case-insensitive file system."""
    encoded = canonical_json(values).encode(errors="backslashreplace")
    return hashlib.sha256(encoded).hexdigest()[:20]


def safe_file_name(text: str, *identity: object) -> str:
    """A readable slug of `text` followed by a hash. It can never be a path or a command option."""
    slug = re.sub(r"[^a-z0-9]+", "-", redact(text).lower())[-40:].strip("-")
    return f"{slug}-{key_of(text, *identity)}".lstrip("-")
