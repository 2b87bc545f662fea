"""Finding the files that are slices of one recording, by their names and by their audio.

A needless group costs a little balance between the splits. A missed one is a leak.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from earmark.datasets import slice_names
from earmark.progress import counted
from earmark.workspace.rows.datasets import Signature

_FEWEST_RECORDINGS = 3

# Correlations of two signatures' spectra, chosen on UrbanSound8K's fold 2 and ESC-10.
_LIKELY, _SURE = 0.3, 0.45
_MOST_LIKELY_FILES = 100  # In a large label, the few wrong links would otherwise chain into one.
_NEIGHBOURS = 10
_AT_ONCE = 256

Link = tuple[str, str]


class Groups:
    """Disjoint sets of files, each named by its first."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._parents = {path: path for path in paths}
        self._sizes = dict.fromkeys(self._parents, 1)
        self.links: dict[str, list[Link]] = defaultdict(list)
        """The pairs that joined two groups, by their evidence."""

    def of(self, path: str) -> str:
        while (parent := self._parents[path]) != path:
            self._parents[path] = self._parents[parent]
            path = parent
        return path

    def join(self, one: str, other: str, by: str, most: float = np.inf) -> None:
        first, second = sorted((self.of(one), self.of(other)))
        if first != second and self._sizes[first] + self._sizes[second] <= most:
            self._parents[second] = first
            self._sizes[first] += self._sizes[second]
            self.links[by].append((one, other))


def group(
    files: Mapping[str, Sequence[str]], signatures: Mapping[str, Signature], find_slices: bool
) -> tuple[dict[str, str], dict[str, list[Link]]]:
    """The group of each file, given the files of each label, and the links that made the groups.

    Files with the very same audio are one group even without `find_slices`.
    """
    paths = sorted({path for its in files.values() for path in its})
    groups = Groups(paths)
    if find_slices:
        for slices in slice_names.recordings(files):
            for link in pairwise(slices):
                groups.join(*link, by="name")
    first: dict[str, str] = {}
    for path in paths:
        if (signature := signatures.get(path)) and signature.digest:
            groups.join(first.setdefault(signature.digest, path), path, by="audio")
    if find_slices:
        alike = (each for its in files.values() for each in _by_spectrum(its, signatures))
        for correlation, link in sorted(alike, reverse=True):
            most = np.inf if correlation >= _SURE else _MOST_LIKELY_FILES
            groups.join(*link, by="audio", most=most)
    return {path: groups.of(path) for path in paths}, groups.links


def _by_spectrum(
    paths: Sequence[str], signatures: Mapping[str, Signature]
) -> Iterator[tuple[float, Link]]:
    """Each file with those most like it, and their correlation."""
    from earmark.audio.signature import unit_vectors

    spectra = {
        p: spectrum for p in paths if p in signatures and (spectrum := signatures[p].spectrum)
    }
    if not (known := list(spectra)):
        return
    vectors = unit_vectors(
        np.frombuffer(b"".join(spectra.values()), np.int8).reshape(len(known), -1)
    )
    for start in range(0, len(known), _AT_ONCE):
        for row, correlations in enumerate(vectors[start : start + _AT_ONCE] @ vectors.T, start):
            alike = np.flatnonzero(correlations >= _LIKELY)
            for other in alike[np.argsort(-correlations[alike])[: _NEIGHBOURS + 1]]:
                yield round(float(correlations[other]), 4), (known[row], known[other])


def notes(
    files: Mapping[str, Sequence[str]],
    group_of: Mapping[str, str],
    links: Mapping[str, list[Link]],
    can_opt_out: bool,
) -> Iterator[str]:
    """What was grouped, and what follows from it."""
    sizes = Counter(group_of.values())
    if not (joined := [size for size in sizes.values() if size > 1]):
        return
    recordings = counted(len(joined), "recording[s]")
    yield f"{sum(joined)} files are slices or copies of {recordings}. Each is one group."
    for by, found in links.items():
        one, other = ("/".join(path.split("/")[-2:]) for path in found[0])
        yield f"  Joined by {by}: {len(found)}, such as {other} with {one}."
    few = [
        label
        for label, paths in files.items()
        if label and len({group_of[path] for path in paths}) < _FEWEST_RECORDINGS <= len(paths)
    ]
    if few:
        yield f"  Too few recordings for three splits: {', '.join(few)}. Add others."
    if can_opt_out:
        yield "  If they are separate recordings, add --no-group."
