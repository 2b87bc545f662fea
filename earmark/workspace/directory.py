"""The directory of a workspace, and the paths of everything in it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import InputError
from earmark.workspace import locks
from earmark.workspace.keys import safe_file_name
from earmark.workspace.store import Store


@dataclass(frozen=True)
class WorkspaceDir:
    root: Path

    @classmethod
    def at(cls, folder: Path | str) -> "WorkspaceDir":
        """The workspace at a path, which need not exist. Writes nothing. Refuses a newer format."""
        workspace = cls(Path(folder).expanduser().resolve())
        if workspace.root.is_file():
            raise InputError(f"The workspace {folder} is a file. It should be a folder.")
        if file := next(filter(Path.is_file, workspace.root.parents), None):
            raise InputError(f"The workspace {folder} cannot be inside {file}, which is a file.")
        workspace.store.manifest_parts()  # Raises if the manifest cannot be read.
        return workspace

    def create(self) -> None:
        """Create the workspace if it does not exist. Every writer calls this first."""
        if self.exists:
            return
        # `gc` empties these folders, so they must never be someone else's.
        for folder in (self.cache, self.recordings, self.runs, self.root / "tables"):
            if folder.exists() and any(folder.iterdir()) and not self.exists:
                raise InputError(
                    f"{self.root} is not a workspace, and already has a folder {folder.name}/. "
                    "Choose another with -w."
                )
        self.store.create()

    @property
    def exists(self) -> bool:
        return self.store.manifest.exists()

    @property
    def store(self) -> Store:
        return Store(self.root)

    @property
    def settings_file(self) -> Path:
        return self.root / "earmark.toml"

    @property
    def recordings(self) -> Path:
        return self.root / "recordings"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def answers(self) -> Path:
        """Copies of the seconds that the user's answers are about."""
        return self.root / "answers"

    @property
    def cache(self) -> Path:
        """Files that can be recomputed. The user may delete them at any time."""
        return self.root / "cache"

    @property
    def locks(self) -> Path:
        return self.root / "locks"

    @property
    def prefect_home(self) -> Path:
        return self.root / "prefect"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    def stored_path(self, path: Path) -> str:
        """A path to store: relative if inside the workspace, so that the workspace can move."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def lock(self, name: str, *, if_busy: str | None = None) -> AbstractContextManager[None]:
        return locks.exclusive(self.locks / safe_file_name(name), if_busy=if_busy)

    def live_attempts(self) -> set[str]:
        """The ids of the job attempts whose processes are still running."""
        return {path.name for path in self.locks.glob("attempts/*") if locks.is_held(path)}
