"""Grouping the files that are slices of one recording, to keep them in one split.

A needless group costs a little balance between the splits, and a missed one is data leakage. Files
are linked by identical audio, by similar spectra and by their names. A slice's name is its
recording's with a number or a pair of times in it. But in `dog_007` and `IMG_0042` the number only
counts files, and the rest names no recording.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

import numpy as np

from earmark.datasets.files import folder_label
from earmark.progress import pluralise
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas.datasets import AudioSignature

_MIN_RECORDINGS = 3

# Correlations of two signatures' spectra, chosen on UrbanSound8K's fold 2 and ESC-10.
_LIKELY_CORRELATION, _SURE_CORRELATION = 0.3, 0.45
# In a large class, a few false links would otherwise chain all files into one group.
_MAX_LIKELY_GROUP_SIZE = 100
_N_NEIGHBOURS = 10
_BATCH_SIZE = 256

Link = tuple[str, str]

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_SLICE_WORD = r"chunk|part|seg|segment|slice|split|piece|cut|frame|window"
_GENERIC_WORD = re.compile(
    rf"{_SLICE_WORD}|audio|sounds?|samples?|clips?|files?|track|take|rec|recording|new|voice|memo"
    r"|img|dsc|vid|video|mvi|zoom|xc|freesound|youtube|yt|start|end|from|to|m|s|ms"
)
_YEAR = r"(?:19|20)\d\d"
# UrbanSound8K's names: recording, class, occurrence and slice.
_URBANSOUND = re.compile(rf"(?!{_YEAR}-)(\d{{3,}})-\d-\d+-\d+")
_MIN_SERIES = 3


class DisjointSets:
    """Union-find over file paths. Each set is named by its smallest path."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._parents = {path: path for path in paths}
        self._sizes = dict.fromkeys(self._parents, 1)
        self.links: dict[str, list[Link]] = defaultdict(list)
        """The pairs that joined two groups, by their evidence."""

    def find(self, path: str) -> str:
        while (parent := self._parents[path]) != path:
            self._parents[path] = self._parents[parent]
            path = parent
        return path

    def union(self, one: str, other: str, evidence: str, max_size: float = np.inf) -> None:
        first, second = sorted((self.find(one), self.find(other)))
        if first != second and self._sizes[first] + self._sizes[second] <= max_size:
            self._parents[second] = first
            self._sizes[first] += self._sizes[second]
            self.links[evidence].append((one, other))


def group_files(
    files: Mapping[str, Sequence[str]], signatures: Mapping[str, AudioSignature], find_slices: bool
) -> tuple[dict[str, str], dict[str, list[Link]]]:
    """The group of each file, given the files of each label, and the links that made the groups.

    Files with the very same audio are one group even without `find_slices`.
    """
    paths = sorted({path for label_paths in files.values() for path in label_paths})
    groups = DisjointSets(paths)
    if find_slices:
        for slices in _slices_by_name(files):
            for link in pairwise(slices):
                groups.union(*link, evidence="name")
    first: dict[str, str] = {}
    for path in paths:
        if (signature := signatures.get(path)) and signature.digest:
            groups.union(first.setdefault(signature.digest, path), path, evidence="audio")
    if find_slices:
        similar = (
            each
            for label_paths in files.values()
            for each in _spectral_neighbours(label_paths, signatures)
        )
        for correlation, link in sorted(similar, reverse=True):
            max_size = np.inf if correlation >= _SURE_CORRELATION else _MAX_LIKELY_GROUP_SIZE
            groups.union(*link, evidence="audio", max_size=max_size)
    return {path: groups.find(path) for path in paths}, groups.links


def _spectral_neighbours(
    paths: Sequence[str], signatures: Mapping[str, AudioSignature]
) -> Iterator[tuple[float, Link]]:
    """Each file's nearest neighbours by spectral correlation, as (correlation, pair)."""
    from earmark.audio.signature import unit_vectors

    spectra = {
        p: spectrum for p in paths if p in signatures and (spectrum := signatures[p].spectrum)
    }
    if not (known := list(spectra)):
        return
    vectors = unit_vectors(
        np.frombuffer(b"".join(spectra.values()), np.int8).reshape(len(known), -1)
    )
    for start in range(0, len(known), _BATCH_SIZE):
        for row, correlations in enumerate(vectors[start : start + _BATCH_SIZE] @ vectors.T, start):
            similar = np.flatnonzero(correlations >= _LIKELY_CORRELATION)
            for other in similar[np.argsort(-correlations[similar])[: _N_NEIGHBOURS + 1]]:
                yield round(float(correlations[other]), 4), (known[row], known[other])


def grouping_notes(
    files: Mapping[str, Sequence[str]],
    group_of: Mapping[str, str],
    links: Mapping[str, list[Link]],
    can_opt_out: bool,
) -> Iterator[str]:
    """Lines that tell the user what was grouped, and on what evidence."""
    sizes = Counter(group_of.values())
    if not (joined := [size for size in sizes.values() if size > 1]):
        return
    recordings = pluralise(len(joined), "recording[s]")
    yield f"{sum(joined)} files are slices or duplicates of {recordings}. Each is one group."
    for evidence, found in links.items():
        one, other = ("/".join(path.split("/")[-2:]) for path in found[0])
        yield f"  Joined by {evidence}: {len(found)}, such as {other} with {one}."
    few = [
        label
        for label, paths in files.items()
        if label and len({group_of[path] for path in paths}) < _MIN_RECORDINGS <= len(paths)
    ]
    if few:
        yield f"  Too few recordings for three splits: {', '.join(few)}. Add others."
    if can_opt_out:
        yield "  If they are separate recordings, add --no-group."


@dataclass(frozen=True)
class _NumberedFile:
    path: str
    name: str
    """The file's name without the number. Empty if that is too generic to name a recording."""
    number: float
    has_slice_word: bool


def _slices_by_name(files: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """The slices of each recording, given the files of each label."""
    named: dict[tuple[str, str], set[str]] = defaultdict(set)
    for label, paths in files.items():
        remaining = set()
        for path in paths:
            if found := _URBANSOUND.fullmatch(PurePosixPath(path).stem):
                named["urbansound", found[1]].add(path)
            else:
                remaining.add(path)
        for count in (1, 2):
            numbered = filter(
                None, (_parse_numbered(path, label, count) for path in sorted(remaining))
            )
            for name, slices in _series(list(numbered), len(paths)):
                named["series", name].update(slices)
                remaining.difference_update(slices)
    for each in named.values():
        # A file name that repeats across folders shows that each folder has its own numbering.
        repeats = len({PurePosixPath(path).name for path in each}) < len(each)
        by_folder: dict[str, list[str]] = defaultdict(list)
        for path in sorted(each):
            by_folder[path.rpartition("/")[0] if repeats else ""].append(path)
        yield from by_folder.values()


def _parse_numbered(path: str, label: str, count: int) -> _NumberedFile | None:
    """Parse a file name, taking its last `count` numbers as its position in a recording."""
    file = PurePosixPath(path)
    stem = file.stem.casefold()
    if len(numbers := list(_NUMBER.finditer(stem))[-count:]) < count:
        return None
    before, after = stem[: numbers[0].start()], stem[numbers[-1].end() :]
    label_words = set(_WORD.findall(label.casefold()))

    def is_specific(text: str) -> bool:
        words = [
            w for w in _WORD.findall(text) if not (w in label_words or _GENERIC_WORD.fullmatch(w))
        ]
        return bool(words) and label_key("".join(words)) != label_key(label)

    name, words = f"{before}#{after}", _WORD.findall(before)
    is_suffix = before[-1:].isalpha() and not _GENERIC_WORD.fullmatch(words[-1])
    if count == 1 and is_suffix and len(numbers[0][0]) < 3:  # `v2` is a name, unlike `yard002`.
        return None
    has_slice_word = (
        bool(words and re.fullmatch(_SLICE_WORD, words[-1])) and words[-1] not in label_words
    )
    if not is_specific(name):
        folder, has_slice_word = folder_label(file.parent.name).casefold(), False
        name = f"{folder}/" if is_specific(folder) else ""
    return _NumberedFile(path, name, float(numbers[0][0]), has_slice_word)


def _series(files: Sequence[_NumberedFile], n_label_files: int) -> Iterator[tuple[str, list[str]]]:
    """The numbered series that look like slices of a recording, as (name, paths)."""
    by_name: dict[str, list[_NumberedFile]] = defaultdict(list)
    for file in files:
        by_name[file.name].append(file)
    by_name.pop("", None)
    for name, members in by_name.items():
        first = min(each.number for each in members)
        has_own_number = re.search(r"\d", name) and not re.search(_YEAR, name)
        # Programs count slices from 0, and people count their files from 1.
        restarts_count = first == 0 or (first == 1 and has_own_number)
        if len(members) > 1 and (
            all(each.has_slice_word for each in members)
            or (len(by_name) > 1 and restarts_count)
            or (len(by_name) >= _MIN_SERIES and 2 * len(members) <= n_label_files)
        ):
            yield name, [each.path for each in members]
