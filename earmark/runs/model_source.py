"""The source code of a user's own model: find it, hash it, store it, and import it if allowed.

A model's source is its module and the modules beside it that it imports. They are found by parsing,
so planning a run executes none of them. A run's key includes their hash and its folder keeps a
copy, which is what is imported later. So editing a model never changes what an older run computes.

Anyone can write a run's folder or a workspace, so nothing in either can grant permission to run
that copy. Permission is by hash, and comes from having trained the same code (which is recorded in
the user's home), from an environment variable, or from an argument in the Python API.
"""

import ast
import builtins
import hashlib
import importlib
import os
import re
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any

from earmark.errors import InputError, did_you_mean
from earmark.workspace import filesystem
from earmark.workspace.keys import key_of
from earmark.workspace.settings import TrainSettings

ALLOW_VARIABLE = "EARMARK_ALLOW_MODELS"

_PACKAGE_PREFIX = "_earmark_model_"
_allowed_in_this_process: set[str] = set()


@dataclass(frozen=True)
class ModelSource:
    model: str
    """As "package.module:Class"."""
    root: Path
    """The folder that holds its top-level package or module."""
    files: Mapping[str, bytes]
    """The contents, by path from `root`."""

    @cached_property
    def digest(self) -> str:
        hashes = {path: hashlib.sha256(code).hexdigest() for path, code in self.files.items()}
        return key_of(self.model, hashes)

    def save(self, folder: Path) -> None:
        for path, code in self.files.items():
            with filesystem.atomic_write(folder / path) as tmp:
                tmp.write_bytes(code)

    def import_class(self) -> Any:
        """Run the code. Call this only for a model that the user has named or allowed."""
        module_name, _, class_name = self.model.partition(":")
        importer = _Importer(self)
        if importer.package not in sys.modules:
            sys.meta_path.insert(0, importer)
        with self.explaining_errors("could not be imported"):
            module = importlib.import_module(f"{importer.package}.{module_name}")
        if not hasattr(module, class_name):
            raise _no_such_class(self.model, list(vars(module)))
        return getattr(module, class_name)

    @contextmanager
    def explaining_errors(self, what_happened: str) -> Iterator[None]:
        """Turn an exception from the model's code into a message with its file and line."""
        try:
            yield
        except (Exception, SystemExit) as error:
            own = {str(self.root / path) for path in self.files}
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in own]
            place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
            reason = re.sub(rf"{_PACKAGE_PREFIX}\w+\.", "", f"{type(error).__name__}: {error}")
            raise InputError(f"The model {self.model} {what_happened}{place}: {reason}") from error


def find(settings: TrainSettings, workspace_root: Path) -> ModelSource | None:
    """The source of the model that the settings name, or None for a built-in model."""
    if not settings.is_custom:
        return None
    module, _, class_name = settings.model.partition(":")
    folders = [workspace_root, Path.cwd()]
    if settings.model_path:
        folders.insert(0, (workspace_root / Path(settings.model_path).expanduser()).resolve())
    for root in (*folders, *_installed_roots(module)):
        if path := _module_file(root, module):
            break
    else:
        searched = " or ".join(map(str, dict.fromkeys(folders)))
        raise InputError(
            f'No module "{module}" for the model {settings.model}. It is not installed, and there '
            f"is no {module.replace('.', '/')}.py in {searched}. "
            f"Name its subfolder too, as in FOLDER.{settings.model}, or set train.model_path in "
            "the workspace's earmark.toml."
        )
    files = _read_with_imports(root, module)
    # A typo is caught now, before any features are computed. The import is the real check.
    if not re.search(rb"\b%s\b|import \*|__getattr__" % class_name.encode(), files[path]):
        nodes = ast.walk(ast.parse(files[path]))
        raise _no_such_class(settings.model, [n.name for n in nodes if isinstance(n, ast.ClassDef)])
    return ModelSource(settings.model, root, files)


def read_copy(model: str, folder: Path, digest: str | None) -> ModelSource:
    """What `ModelSource.save` wrote, checked against its hash. Nothing is imported."""
    paths = (path for path in folder.rglob("*.py") if path.is_file())
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    source = ModelSource(model, folder.absolute(), files)
    if source.digest != digest:
        raise InputError(
            f"The model's code in {folder} is missing, or is not what the run was trained with. "
            "Copy the run's folder again, or delete it and train again."
        )
    return source


def remember_as_allowed(source: ModelSource) -> None:
    """The user asked to train this code, so its runs may be opened from now on."""
    allow_in_this_process(source.digest)
    with suppress(OSError, RuntimeError):  # With no writable home, ALLOW_VARIABLE still works.
        if _trained_in(source.digest) != source.root:
            with filesystem.atomic_write(_allowed_folder() / source.digest) as tmp:
                tmp.write_bytes(os.fsencode(source.root))


def allow_in_this_process(digest: str) -> None:
    _allowed_in_this_process.add(digest)


def require_allowed(source: ModelSource) -> ModelSource:
    """A run's copy of its source, ready to import. Raises `InputError` unless it is allowed."""
    if root := _trained_in(source.digest):
        # The code is still the copy's, but its `__file__` leads to the data files it had then.
        return ModelSource(source.model, root, source.files) if root.is_dir() else source
    listed = os.environ.get(ALLOW_VARIABLE, "").replace(",", " ").split()
    if source.digest not in {*listed, *_allowed_in_this_process}:
        raise InputError(
            f"This run needs to execute the code of the model {source.model}, which you have not "
            f"trained on this machine. Read it in {source.root}. If you trust it, set "
            f"{ALLOW_VARIABLE}={source.digest}, or in Python open the run with "
            f'allow_model="{source.digest}".'
        )
    return source


def _allowed_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (state if state.is_absolute() else Path.home() / ".local/state") / "earmark/models"


def _trained_in(digest: str) -> Path | None:
    """The folder in which this user last trained this code, if they ever did."""
    try:
        return Path(os.fsdecode((_allowed_folder() / digest).read_bytes()))
    except (OSError, RuntimeError):
        return None


def _no_such_class(model: str, names: Sequence[str]) -> InputError:
    module, _, class_name = model.partition(":")
    hint = did_you_mean(class_name, names)
    return InputError(f'The module "{module}" has no class "{class_name}".{hint}')


def _installed_roots(module: str) -> list[Path]:
    """Where Python finds the module's top-level package. Looking that up imports nothing."""
    try:
        spec = find_spec(module.partition(".")[0])
    except ValueError:  # Such as __main__.
        return []
    if not spec:
        return []
    file = [spec.origin] if spec.origin and spec.has_location else []
    return [Path(place).absolute().parent for place in spec.submodule_search_locations or file]


def _module_file(root: Path, module: str) -> str | None:
    stem = module.replace(".", "/")
    paths = (f"{stem}/__init__.py", f"{stem}.py")
    return next((path for path in paths if os.path.isfile(root / path)), None)  # noqa: PTH113


def _read_with_imports(root: Path, module: str) -> dict[str, bytes]:
    """The module, its parent packages, and whatever they import from `root`, transitively."""
    # Beside an installed package are torch and the other libraries, which are not the model's.
    is_installed = root.name in ("site-packages", "dist-packages")
    own_package = module.partition(".")[0]
    files: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        package, parent = name.partition(".")[0], name.rpartition(".")[0]
        if package != own_package and (is_installed or package == "earmark"):
            continue
        pending += [parent] if parent else []
        if (path := _module_file(root, name)) and path not in files:
            files[path] = (root / path).read_bytes()
            within = name if path.endswith("/__init__.py") else parent
            pending += _imported_names(files[path], root / path, within)
    return files


def _imported_names(code: bytes, file: Path, package: str) -> Iterator[str]:
    """Every absolute name that the code's import statements could load as a module."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError) as error:
        line = f", line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
        raise InputError(f"{file}{line}: {error.args[0]}.") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # It reaches above the top-level package.
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)


class _Importer(MetaPathFinder, Loader):
    """Imports a source's files from memory, inside a private package that is named by its hash.

    So exactly the hashed bytes run, several versions of a model can be loaded at once, and a
    module called `model` or `utils` cannot collide with another of that name.
    """

    def __init__(self, source: ModelSource) -> None:
        self._source = source
        self.package = f"{_PACKAGE_PREFIX}{source.digest}"
        self._top_level = {path.partition("/")[0].removesuffix(".py") for path in source.files}

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        package, _dot, name = fullname.partition(".")
        if package != self.package:
            return None
        stem, files = name.replace(".", "/"), self._source.files
        is_package = not name or any(path.startswith(f"{stem}/") for path in files)
        path = f"{stem}/__init__.py" if is_package else f"{stem}.py"
        if path in files:
            return ModuleSpec(fullname, self, origin=path, is_package=is_package)
        return ModuleSpec(fullname, self, is_package=True) if is_package else None

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ and (path := module.__spec__.origin):
            module.__file__ = str(self._source.root / path)
            namespace = vars(module)
            namespace["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(self._source.files[path], module.__file__, "exec"), namespace)

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """`__import__`, with absolute imports of the model's own modules sent to the copies."""
        top_level = name.partition(".")[0]
        if level or top_level not in self._top_level:
            return builtins.__import__(name, globals, locals, fromlist or (), level)
        module = builtins.__import__(f"{self.package}.{name}", fromlist=fromlist or ())
        return module if fromlist else sys.modules[f"{self.package}.{top_level}"]
