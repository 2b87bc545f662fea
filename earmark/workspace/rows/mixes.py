"""What `mix` was given besides its parent."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class MixedIn:
    background: str
    background_version: int
