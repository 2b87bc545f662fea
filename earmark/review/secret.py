"""The workspace's secret. Ids and tokens follow from it, so they outlast a restart."""

import hmac
import secrets
from dataclasses import dataclass, field

from earmark.errors import InputError
from earmark.workspace import Workspace, durable
from earmark.workspace.keys import canonical

_BYTES = 32


@dataclass(frozen=True)
class Secret:
    key: bytes = field(repr=False)

    @classmethod
    def of(cls, workspace: Workspace) -> "Secret":
        path = workspace.root / "review.key"
        if not path.exists():
            with durable.replacing(path) as draft:
                draft.touch(mode=0o600)
                draft.write_bytes(secrets.token_bytes(_BYTES))
        if len(key := path.read_bytes()) != _BYTES:
            raise InputError(f"{path} is damaged. Delete it, and `review` will make new links.")
        return cls(key)

    def sign(self, *values: object) -> str:
        """A name for the values that tells nothing about them, and that nobody can guess."""
        return hmac.digest(self.key, canonical(values).encode(), "sha256")[:16].hex()
