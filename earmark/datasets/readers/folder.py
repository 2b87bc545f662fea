"""A folder per label. Folders for the splits may stand above those, or inside them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from earmark.datasets.files import (
    AUDIO_SUFFIXES,
    folder_label,
    group_from_name,
    require_folder,
    walk,
)
from earmark.datasets.manifest import SPLIT_NAMES, ClipManifest, ImportOptions, local_clip
from earmark.errors import InputError
from earmark.progress import pluralise
from earmark.workspace.schemas.datasets import Split

_WRAPPERS = {"audio", "audios", "wav", "wavs", "data", "dataset"}
"""Folder names that are never a label. The generic ones below are, if they hold files directly."""
_GENERIC_NAMES = _WRAPPERS | {"set", "split", "files", "clips", "sounds", "samples", "recordings"}
_SPLITS: dict[str, Split] = SPLIT_NAMES | {"holdout": "test", "heldout": "test", "tests": "test"}
_NOT_AUDIO = re.compile(r"(?i)\.(txt|md|[ct]sv|json|xml|pdf|png|jpe?g|np[yz]|parquet|zip|m3u8?)")
_MAX_PROBES = 5  # After this many failed probes of one suffix, its other files are skipped.

Tree = dict[str, list[Path]]
"""The audio files under each subfolder of a folder. Those in the folder itself are under ""."""


def read(root: Path, options: ImportOptions) -> ClipManifest:
    require_folder(root)
    files, skipped = _find_audio(root)
    if not files:
        raise InputError(f"No audio files in {root}. It should hold one folder per label.")
    top, tree = _skip_wrappers(root, files)
    clips = [
        replace(
            local_clip(path.relative_to(root).as_posix(), path, (label,), group_from_name(path)),
            split=split,
        )
        for path, label, split in _labelled_files(top, tree)
    ]
    notes = [f"{root} holds only {top.relative_to(root)}/, so that was read."] * (top != root)
    return ClipManifest(clips, notes=[*notes, *_skipped_notes(top, tree, skipped)])


def _find_audio(root: Path) -> tuple[list[Path], list[Path]]:
    """(audio files, other files). A file with an unknown suffix is probed with the decoder."""
    from earmark.audio.decode import has_audio

    files, skipped, failed_probes, audio_suffixes = [], [], Counter[str](), set[str]()
    for path in sorted((Path(*file) for file in walk(root)), key=lambda path: path.parts):
        suffix = path.suffix.lower()
        is_ruled_out = (
            suffix and failed_probes[suffix] >= _MAX_PROBES and suffix not in audio_suffixes
        )
        should_probe = not (is_ruled_out or _NOT_AUDIO.fullmatch(suffix))
        if suffix in AUDIO_SUFFIXES or (should_probe and has_audio(path)):
            files.append(path)
            audio_suffixes.add(suffix)
        else:
            skipped.append(path)
            failed_probes[suffix] += 1
    return files, skipped


def _tree(folder: Path, files: Sequence[Path]) -> Tree:
    tree: Tree = defaultdict(list)
    depth = len(folder.parts)
    for path in files:
        tree[path.parts[depth] if len(path.parts) > depth + 1 else ""].append(path)
    return dict(tree)


def _skip_wrappers(folder: Path, files: Sequence[Path], any_name: bool = True) -> tuple[Path, Tree]:
    """Descend through folders that hold only one other, such as `audio/` or an archive's root."""
    tree = _tree(folder, files)
    if "" in tree:
        stray = tree[""][0]
        raise InputError(f"{stray} is in no label's folder. Move it into one, or out of {folder}.")
    [name, *others] = tree
    inner = _tree(folder / name, files) if not others else {"": []}
    is_wrapper = (
        (any_name or name.lower() in _GENERIC_NAMES) and "" not in inner and not _split_of(name)
    )
    # One label's own `train/` and `test/` hold files, and a wrapper's hold folders.
    is_one_label = all(
        _split_of(each) and "" in _tree(folder / name / each, paths)
        for each, paths in inner.items()
    )
    if not others and (name.lower() in _WRAPPERS or (is_wrapper and not is_one_label)):
        return _skip_wrappers(folder / name, files, any_name)
    return folder, tree


def _labelled_files(top: Path, tree: Tree) -> Iterator[tuple[Path, str, Split | None]]:
    inner = {name: _tree(top / name, files) for name, files in tree.items()}
    if splits := _splits_among(top, inner):
        for name, files in tree.items():
            _, labels = _skip_wrappers(top / name, files, any_name=False)
            for label, paths in labels.items():
                yield from ((path, folder_label(label), splits[name]) for path in paths)
        return
    for name, subfolders in inner.items():
        _require_label_name(top, name, subfolders)
        named = [each for each in subfolders if _split_of(each)]
        strays = [each for each in subfolders if each not in named]
        if named and strays and not _may_be_train_label(named):
            raise _stray_error(top / name / strays[0] if strays[0] else subfolders[""][0], named)
        for each, paths in subfolders.items():
            yield from (
                (path, folder_label(name), None if strays else _split_of(each)) for path in paths
            )


def _splits_among(top: Path, inner: dict[str, Tree]) -> dict[str, Split]:
    """The split of each of these folders, or nothing if they are labels. A mix is an error."""
    named = {name: split for name in inner if (split := _split_of(name))}
    # `train_curated` and `test_public` are splits as a pair, and `train horn` alone is a label.
    loose = {
        name: split
        for name, subfolders in inner.items()
        if "" not in subfolders
        and (split := next(filter(None, map(_split_of, _words(name))), None))
    }
    named = loose | named if len({*loose.values(), *named.values()}) > 1 else named
    strays = [name for name in inner if name not in named]
    if not (named and strays):
        return named
    if _may_be_train_label(list(named)):
        [train_folders] = (inner[name] for name in named)
        elsewhere = {*strays, *(each for name in strays for each in inner[name])}
        is_laid_out_alike = any("" not in inner[name] for name in strays)
        if "" in train_folders or (is_laid_out_alike and elsewhere.isdisjoint(train_folders)):
            return {}
    raise _stray_error(top / strays[0], list(named))


def _may_be_train_label(folders: Sequence[str]) -> bool:
    """A folder `train` with no other split beside it may hold the sound of trains."""
    return [folder_label(name).lower() for name in folders] == ["train"]


def _require_label_name(top: Path, name: str, subfolders: Tree) -> None:
    is_part = re.fullmatch(r"(?i)(fold|split|part|batch)[-_ ]?\d+", name)
    if is_part or (name.lower() in _GENERIC_NAMES and "" not in subfolders):
        raise InputError(
            f'{top / name} would become the label "{name}". Give the folder that holds one folder '
            "per label, or list the files for `import csv`."
        )


def _stray_error(path: Path, splits: Sequence[str]) -> InputError:
    return InputError(
        f"{path} is beside {', '.join(f'{name}/' for name in splits)}, and is not named for a "
        "split. Move it away or into a split's folder. If these are all labels, list the files "
        "for `import csv`."
    )


def _split_of(folder: str) -> Split | None:
    """`train`, `Test set`, `02_validation` and `val2017` name splits. `train horn` does not."""
    return _SPLITS.get("".join(_words(folder)).removesuffix("set").removesuffix("data"))


def _words(folder: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]+", folder.lower()) if word not in _GENERIC_NAMES]


def _skipped_notes(top: Path, tree: Tree, skipped: Sequence[Path]) -> Iterator[str]:
    if not skipped:
        return
    suffixes = Counter(path.suffix.lower() or "with no suffix" for path in skipped)
    kinds = ", ".join(f"{count} {suffix}" for suffix, count in suffixes.most_common(5))
    note = pluralise(len(skipped), "file[s] [is|are] not audio, and [was|were] skipped")
    yield f"{note}: {kinds}."
    below = _tree(top, [path for path in skipped if path.is_relative_to(top)])
    if empty := sorted(below.keys() - tree.keys() - {""}):
        yield f"No audio was found in: {', '.join(empty)}."
