"""Which column of a list of clips or events holds what."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from earmark.datasets.lists import BadRow, Header, first_rows, plain, seconds
from earmark.errors import InputError

_TIME = "(clip|segment|event|time|t)?({})(time)?((in)?(s|secs?|seconds))?"
# Patterns of `plain` titles. A later one counts only if no column matches an earlier one.
_TITLES = {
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
    # Raven's.
    **{name: [f"{plain(name)}s?"] for name in ("selection", "File Offset", "End File")},
}
NAMES = tuple(_TITLES)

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

Rows = Callable[[], Iterable[Sequence[str]]]


def find_header(path: Path, text: str) -> tuple[Header, list[str]]:
    """The header, and its titles. DCASE's lists and Audacity's tracks have neither."""
    hint = ""
    for line, delimiter, titles in first_rows(text):
        places = _places(titles)
        has_audio, has_labels = bool(places.keys() & {"source", "start"}), "labels" in places
        if has_audio and has_labels:
            return Header(line, delimiter, _names(path, line, titles, places)), titles
        if (has_audio or has_labels) and not any(map(_TIMES.fullmatch, titles)):
            hint = hint or f" Line {line} lacks {'labels' if has_audio else 'source'}."
    for row, names in _HEADERLESS.items():
        if not hint and re.search(row, text[:100_000], re.MULTILINE):
            return Header(0, "\t", names), []
    raise InputError(
        f"{path} has no header row with the columns source, labels.{hint} Only DCASE's lists and "
        "Audacity's label tracks, whose cells are separated by tabs, need none."
    )


def refuse_unread_times(path: Path, header: Header, titles: Sequence[str], rows: Rows) -> None:
    """Unless both times have their column, any other column may hold one."""
    if {"start", "end"} <= set(header.names):
        return
    if unread := list(_unread_times(header.names, titles, rows)):
        named = " and ".join(f'"{titles[place]}"' for place in sorted(set(unread)))
        raise InputError(
            f"{path}, line {header.line}: {named} may hold the clips' times. Give those in "
            "seconds or m:ss, in columns titled start and end. Delete a column that holds none."
        )


def _places(titles: Sequence[str]) -> dict[str, list[int]]:
    """The columns that stand for each of our names."""
    plains = list(map(plain, titles))
    places: dict[str, list[int]] = {}
    for name, patterns in _TITLES.items():
        for pattern in patterns:
            if found := [at for at, title in enumerate(plains) if re.fullmatch(pattern, title)]:
                places.setdefault(name, found)
    if "source" not in places and "clipid" in plains:  # As `detect` names a dataset's clips.
        places["source"] = places.pop("id")
    if "start" not in places and "offset" in "".join(plains[at] for at in places.get("end", ())):
        del places["end"]  # With no onset, an offset is as likely to be the start.
    if not places.keys() & {"start", "end"} and {"from", "to"} <= set(plains):
        places |= {"start": [plains.index("from")], "end": [plains.index("to")]}
    if not {"start", "end"} <= places.keys():
        places.pop("File Offset", None)
    return places


def _names(path: Path, line: int, titles: Sequence[str], places: dict[str, list[int]]) -> list[str]:
    names = [""] * len(titles)
    for name, (place, *others) in places.items():
        if others:
            raise InputError(
                f'{path}, line {line}: two columns stand for {name}, "{titles[place]}" and '
                f'"{titles[others[0]]}". Rename or delete one.'
            )
        names[place] = name
    return names


def _unread_times(names: Sequence[str], titles: Sequence[str], rows: Rows) -> Iterator[int]:
    def is_about(words: re.Pattern[str], place: int) -> bool:
        found = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", titles[place])
        return any(words.fullmatch(word.lower()) for word in found)

    has_a_time = "start" in names or "end" in names
    unread = [at for at, name in enumerate(names) if not (name or is_about(_OTHER_WORD, at))]
    # A length alone is the whole item's.
    unread = [at for at in unread if has_a_time or not is_about(_LENGTH_WORD, at)]
    for at in unread:
        is_titled = is_about(_TIME_WORD, at) or is_about(_LENGTH_WORD, at)
        shape = _TIMES.fullmatch if is_titled else _CLOCK.match
        if any(shape(row[at]) for row in rows() if at < len(row)):
            yield at
    # Whatever their titles, and in whatever language.
    for first, second in pairwise(range(len(names))):
        may_start = first in unread or names[first] == "start"
        may_end = second in unread or names[second] == "end"
        if may_start and may_end and _are_spans(row[first : second + 1] for row in rows()):
            yield from (at for at in (first, second) if at in unread)


def _are_spans(pairs: Iterable[Sequence[str]]) -> bool:
    found = False
    for start, end in (pair for pair in pairs if len(pair) == 2 and all(pair)):
        try:
            start_s, end_s = (seconds({"time": cell}, "time") or 0 for cell in (start, end))
        except BadRow:
            return False
        if not (found := start_s < end_s):
            return False
    return found
