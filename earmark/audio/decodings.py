"""What decoding a file found, as rows, and the id under which its samples are cached.

That id is the file's SHA-256. Format 1 misread some files, and what it made of them is stored
under that hash. So those files get another id, and all the others keep their features and runs.
"""

from earmark import sql
from earmark.audio.verify import Verified
from earmark.workspace import Workspace, database
from earmark.workspace.rows.datasets import Decoding


class Decodings:
    def __init__(self, workspace: Workspace) -> None:
        found = database.rows(workspace, sql.lookup("format_1_recordings"))
        self._format_1 = {row["sha256"]: row["durations_s"] for row in found}

    def row(self, path: str, sound: Verified | None) -> Decoding:
        if sound is None:
            return Decoding(path)
        found = sound.duration_s, sound.channel, sound.channels, sound.damage
        return Decoding(path, sound.sha256, self._was_misread(sound), *found)

    def is_from_format_1(self, sound: Verified) -> bool:
        return sound.sha256 in self._format_1

    def _was_misread(self, sound: Verified) -> bool:
        """Format 1 lost audio, took the first track and clipped at full scale."""
        durations_s = self._format_1.get(sound.sha256)
        return durations_s is not None and (
            durations_s != [sound.duration_s] or sound.track > 0 or sound.peak > 1
        )
