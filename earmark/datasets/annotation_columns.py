"""Mapping the column titles of an annotation table to the fields that earmark reads."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from earmark.datasets.csv_cells import BadRow, parse_seconds
from earmark.datasets.csv_io import CsvHeader, header_candidates, normalise_title
from earmark.errors import InputError

_TIME = "(clip|segment|event|time|t)?({})(time)?((in)?(s|secs?|seconds))?"
# Patterns of normalised titles. A later one counts only if no column matches an earlier one.
_TITLE_PATTERNS = {
    "source": ["source", "beginpath", "beginfile", "(audio|sound)?(file(name|path)?|path)|url"],
    "labels": [
        "labels?",
        "eventlabels?|annotations?|class|category|species|commonname|sound|tags?",
    ],
    "start": [_TIME.format("start|begin|onset")],
    "end": [_TIME.format("end|stop|offset")],
    "duration": ["duration(s|secs?|seconds|time)?"],
    "id": ["(clip)?id"],
    "group": ["group(id)?"],
    **{name: [name] for name in ("split", "marks", "channel")},
    "correct": ["(is)?correct"],  # These two are of a user's answers.
    "adds_label": ["addslabel"],
    # Columns of Raven's selection tables.
    **{name: [f"{normalise_title(name)}s?"] for name in ("selection", "File Offset", "End File")},
}
COLUMN_NAMES = tuple(_TITLE_PATTERNS)

_TIME_WORD = re.compile(
    r"(start|begin|onset|end|stop|offset|time)(time|stamp|pos|sample|frame|ms|s|sec)*"
    r"|t|tmin|tmax|s|ms|secs?|seconds?|minutes?|from|to|until|at|position|span|range|interval"
)
_LENGTH_WORD = re.compile(r"dur|duration|len|length|delta")
_OTHER_WORD = re.compile(
    r"k?hz|freq(uency)?|lat(itude)?|lo?ng?|longitude|id|index|fold|target|score|confidence|rate"
    r"|channels?|bits?|bytes|size|count|year|month|day"
)
_TIMES = re.compile(r"[\[(]?\d[\d.,:hms ]*(sec)?((-|–|to) ?\d[\d.,:hms ]*)?[\])]?")
_CLOCK = re.compile(r"\d+:\d\d")
_NUMBER = r'[ "]*\d[\d.,:]*([eE][-+]\d+)?[ "]*'
_HEADERLESS = {
    rf"^[^\t\n]+\t{_NUMBER}\t{_NUMBER}\t": ["source", "start", "end", "labels"],  # DCASE
    rf"^{_NUMBER}\t{_NUMBER}(\t|$)": ["start", "end", "labels"],  # Audacity
}

RowSource = Callable[[], Iterable[Sequence[str]]]


def find_header(
    path: Path, text: str, needed: tuple[str, str] = ("source", "labels")
) -> tuple[CsvHeader, list[str]]:
    """The header and its original titles, which DCASE lists and Audacity tracks do not have.

    `needed` is how an error names the columns of the audio and of the labels.
    """
    hint = ""
    for line, delimiter, titles in header_candidates(text):
        indices = _match_columns(titles)
        has_audio, has_labels = bool(indices.keys() & {"source", "start"}), "labels" in indices
        if has_audio and has_labels:
            return CsvHeader(line, delimiter, _column_names(path, line, titles, indices)), titles
        if (has_audio or has_labels) and not any(map(_TIMES.fullmatch, titles)):
            hint = hint or f" Line {line} lacks {needed[has_audio]}."
    for row, names in _HEADERLESS.items():
        if not hint and re.search(row, text[:100_000], re.MULTILINE):
            return CsvHeader(0, "\t", names), []
    raise InputError(
        f"{path} has no header row with the columns {', '.join(needed)}.{hint} Only DCASE's lists "
        "and Audacity's label tracks, whose cells are separated by tabs, need none."
    )


def reject_unmapped_time_columns(
    path: Path, header: CsvHeader, titles: Sequence[str], rows: RowSource
) -> None:
    """Raise if start or end has no column, and an unrecognised column seems to hold times.

    Ignoring it would silently turn short events into whole files.
    """
    if {"start", "end"} <= set(header.names):
        return
    if unmapped := list(_unmapped_time_columns(header.names, titles, rows)):
        named = " and ".join(f'"{titles[index]}"' for index in sorted(set(unmapped)))
        raise InputError(
            f"{path}, line {header.line}: {named} may hold the clips' times. Give those in "
            "seconds or m:ss, in columns titled start and end. Delete a column that holds none."
        )


def _match_columns(titles: Sequence[str]) -> dict[str, list[int]]:
    """The indices of the columns whose titles match each field."""
    normalised = list(map(normalise_title, titles))
    indices: dict[str, list[int]] = {}
    for name, patterns in _TITLE_PATTERNS.items():
        for pattern in patterns:
            if found := [at for at, title in enumerate(normalised) if re.fullmatch(pattern, title)]:
                indices.setdefault(name, found)
    if "source" not in indices and "clipid" in normalised:  # As `detect` names a dataset's clips.
        indices["source"] = indices.pop("id")
    if "start" not in indices and "offset" in "".join(
        normalised[at] for at in indices.get("end", ())
    ):
        del indices["end"]  # With no onset, an offset is as likely to be the start.
    if not indices.keys() & {"start", "end"} and {"from", "to"} <= set(normalised):
        indices |= {"start": [normalised.index("from")], "end": [normalised.index("to")]}
    if not {"start", "end"} <= indices.keys():
        indices.pop("File Offset", None)
    return indices


def _column_names(
    path: Path, line: int, titles: Sequence[str], indices: dict[str, list[int]]
) -> list[str]:
    names = [""] * len(titles)
    for name, (index, *others) in indices.items():
        if others:
            raise InputError(
                f'{path}, line {line}: two columns mean {name}, "{titles[index]}" and '
                f'"{titles[others[0]]}". Rename or delete one.'
            )
        names[index] = name
    return names


def _unmapped_time_columns(
    names: Sequence[str], titles: Sequence[str], rows: RowSource
) -> Iterator[int]:
    def title_has(words: re.Pattern[str], index: int) -> bool:
        found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", titles[index])
        return any(words.fullmatch(word.lower()) for word in found)

    has_a_time = "start" in names or "end" in names
    unmapped = [at for at, name in enumerate(names) if not (name or title_has(_OTHER_WORD, at))]
    # Without a start or an end, a length is that of the whole item.
    unmapped = [at for at in unmapped if has_a_time or not title_has(_LENGTH_WORD, at)]
    for at in unmapped:
        has_time_title = title_has(_TIME_WORD, at) or title_has(_LENGTH_WORD, at)
        shape = _TIMES.fullmatch if has_time_title else _CLOCK.match
        if any(shape(row[at]) for row in rows() if at < len(row)):
            yield at
    # Two adjacent columns in which the first is always the smaller, whatever their titles.
    for first, second in pairwise(range(len(names))):
        may_start = first in unmapped or names[first] == "start"
        may_end = second in unmapped or names[second] == "end"
        if may_start and may_end and _are_spans(row[first : second + 1] for row in rows()):
            yield from (at for at in (first, second) if at in unmapped)


def _are_spans(pairs: Iterable[Sequence[str]]) -> bool:
    found = False
    for start, end in (pair for pair in pairs if len(pair) == 2 and all(pair)):
        try:
            start_s, end_s = (parse_seconds({"time": cell}, "time") or 0 for cell in (start, end))
        except BadRow:
            return False
        if not (found := start_s < end_s):
            return False
    return found
