"""A workspace is a folder. This is where everything in it lives."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import InputError
from earmark.workspace import locks
from earmark.workspace.keys import file_name
from earmark.workspace.store import Store


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, folder: Path | str) -> "Workspace":
        """Name a workspace without touching it. One in a newer format is refused."""
        workspace = cls(Path(folder).expanduser().resolve())
        if workspace.root.is_file():
            raise InputError(f"The workspace {folder} is a file. It should be a folder.")
        if file := next(filter(Path.is_file, workspace.root.parents), None):
            raise InputError(f"The workspace {folder} cannot be inside {file}, which is a file.")
        workspace.store.listed()
        return workspace

    def create(self) -> None:
        """Make the workspace, unless it is there. Every writer calls this first."""
        if self.exists:
            return
        # `gc` empties these folders, so they must never be someone else's.
        for folder in (self.cache, self.recordings, self.runs, self.root / "tables"):
            if folder.exists() and any(folder.iterdir()) and not self.exists:
                raise InputError(
                    f"{self.root} is no workspace, and already has a folder {folder.name}/. "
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
    def cache(self) -> Path:
        """Whatever can be made again. The user may delete it at any time."""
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
        """Relative inside the workspace, so that it can move. `root / stored` undoes this."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def lock(self, name: str, *, if_busy: str | None = None) -> AbstractContextManager[None]:
        return locks.exclusive(self.locks / file_name(name), if_busy=if_busy)

    def live_attempts(self) -> set[str]:
        """The attempts at jobs whose processes are alive."""
        return {path.name for path in self.locks.glob("attempts/*") if locks.is_held(path)}
