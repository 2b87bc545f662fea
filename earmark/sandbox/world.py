"""Everything that a sandbox offers, planned from its design. No audio is made here."""

from collections.abc import Iterator
from itertools import count, cycle, islice
from random import Random

from earmark.datasets.labels import label_key
from earmark.sandbox.design import Design
from earmark.sandbox.library import Library
from earmark.sandbox.uploads import Planner, Slot
from earmark.sandbox.video import DEAD, RESTRICTED, Clip, Kind, State, Video

__all__ = ["Design", "World"]

Fate = tuple[Kind, State]

_ODDITIES: list[Fate] = [
    *((kind, State.PUBLIC) for kind in (Kind.MUTED, Kind.TWO_QUERIES, Kind.PLAYLIST)),
    *((kind, State.PUBLIC) for kind in (Kind.REUPLOAD, Kind.LIVE, Kind.UNKNOWN_DURATION)),
    *((kind, State.PUBLIC) for kind in (Kind.NO_AUDIO, Kind.TOO_LONG, Kind.TOO_SHORT)),
    *((Kind.RIGHT, state) for state in RESTRICTED),
]
_BACKGROUNDS = ("talking", "music", "room", "street")
_WRONG_HITS = (Kind.OFF_TOPIC, Kind.OTHER_LABEL, Kind.OFF_TOPIC, Kind.OFF_TOPIC)


class World:
    def __init__(self, design: Design) -> None:
        library = Library(design)
        self.design = design
        self.labels = list(library.events)
        self._planner = Planner(design, library)
        self._results: dict[str, list[Video]] = {label: [] for label in self.labels}
        for rank, fates in enumerate(islice(self._fates(), design.videos_per_label)):
            self._add_rank(rank, fates)
        self._backgrounds = {word: list(self._background(word)) for word in _BACKGROUNDS}
        self.listed = list(self._listed())
        self.clean = list(self._clean(library))
        shelves = [*self._results.values(), *self._backgrounds.values()]
        searched = [video for results in shelves for video in results]
        in_lists = [clip.video for clip in self.listed + self.clean]
        self.videos = {video.id: video for video in searched + in_lists}

    def results(self, query: str) -> list[Video]:
        """The hits, best first, for the longest label that the query contains, or a background."""
        for shelves in (self._results, self._backgrounds):
            if named := [name for name in shelves if label_key(name) in label_key(query)]:
                return list(shelves[max(named, key=lambda name: len(label_key(name)))])
        return []

    @property
    def fetchable(self) -> set[str]:
        """The ids of all the items, searched or listed, that give a guest usable audio."""
        return {video.id for video in self.videos.values() if video.fetchable}

    def _fates(self) -> Iterator[dict[str, Fate]]:
        """What each label's result is to be, rank after rank."""
        design = self.design
        deaths, oddities = cycle(DEAD), cycle(_ODDITIES)
        mistakes = cycle(_WRONG_HITS if len(self.labels) > 1 else [Kind.OFF_TOPIC])

        def fate(health: float, relevance: float) -> Fate:
            if health < design.dead:
                return Kind.RIGHT, next(deaths)
            if health < design.dead + design.oddities:
                return next(oddities)
            return next(mistakes) if relevance < design.wrong_hits else Kind.RIGHT, State.PUBLIC

        draws = {label: self._even_draws(f"search/{label}") for label in self.labels}
        while True:
            yield {label: fate(*next(draws[label])) for label in self.labels}

    def _add_rank(self, rank: int, fates: dict[str, Fate]) -> None:
        row: dict[str, Video] = {}
        ordinary = [label for label, fate in fates.items() if fate == (Kind.RIGHT, State.PUBLIC)]
        for label, (kind, state) in fates.items():
            slot = Slot("search", label, rank)
            if kind is Kind.REUPLOAD and (originals := self._worth_copying(label)):
                row[label] = self._planner.reupload(slot, originals)
            elif kind is Kind.TWO_QUERIES and ordinary:
                partner = ordinary.pop()
                row[label] = row[partner] = self._planner.hit(slot, kind, state, also=partner)
            elif label not in row:
                # Those two need another video. Without one, they are ordinary hits.
                possible = Kind.RIGHT if kind in (Kind.REUPLOAD, Kind.TWO_QUERIES) else kind
                row[label] = self._planner.hit(slot, possible, state)
        for label, video in row.items():
            self._results[label].append(video)

    def _worth_copying(self, label: str) -> list[Video]:
        return [v for v in self._results[label] if v.fetchable and v.kind is Kind.RIGHT]

    def _background(self, word: str) -> Iterator[Video]:
        """Other sounds, but now and then one of the labels: a street may have a dog in it."""
        draws = islice(self._even_draws(f"background/{word}"), self.design.videos_per_background)
        for rank, (_, relevance) in enumerate(draws):
            is_stray = relevance < self.design.wrong_hits / len(_WRONG_HITS)
            kind = Kind.OTHER_LABEL if is_stray else Kind.OFF_TOPIC
            yield self._planner.hit(Slot("background", word, rank), kind, State.PUBLIC)

    def _listed(self) -> Iterator[Clip]:
        for label in self.labels:
            draws = islice(self._even_draws(f"listed/{label}"), self.design.listed_per_label)
            for rank, (health, _) in enumerate(draws):
                state = DEAD[rank % len(DEAD)] if health < self.design.dead else State.PUBLIC
                yield self._planner.listed(Slot("listed", label, rank), state)

    def _clean(self, library: Library) -> Iterator[Clip]:
        for (label, split), sounds in library.clean.items():
            usable = (sound for sound in sounds if sound.usable)
            for rank, sound in enumerate(islice(usable, self.design.clean_per_label)):
                yield self._planner.clean(Slot(split, label, rank), sound)

    def _even_draws(self, name: str) -> Iterator[tuple[float, float]]:
        """Pairs that cover the unit square evenly, so that even a few results keep the shares."""
        rng = Random(f"{self.design.seed}/{name}")
        x, y = rng.random(), rng.random()
        return (((x + n * (5**0.5 - 1) / 2) % 1, (y + n * 2**0.5) % 1) for n in count())
