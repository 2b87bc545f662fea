"""Simulated raters, who know the sandbox's event times and sometimes err."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from earmark import sql
from earmark.datasets.labels import label_key
from earmark.workspace import Workspace, clock, database
from earmark.workspace.keys import key_of
from earmark.workspace.rows.votes import Vote
from earmark.workspace.tables import from_arrow

RATERS = tuple(f"simulated-{number}" for number in range(1, 6))
VOTES = 3


@dataclass(frozen=True)
class Answer:
    item_id: str
    start_s: float
    end_s: float
    label: str
    present: bool


@dataclass(frozen=True)
class Panel:
    study: str
    answers: list[Answer]
    error_rate: float
    seed: int

    @classmethod
    def of(
        cls, workspace: Workspace, study: str, crawl: str, error_rate: float, seed: int
    ) -> "Panel":
        known = database.query(workspace, sql.lookup("known_answers"), study=study, crawl=crawl)
        return cls(study, from_arrow(Answer, known), error_rate, seed)

    @property
    def part_id(self) -> str:
        return f"simulated_votes/{self.study}"

    def has_voted(self, workspace: Workspace) -> bool:
        return workspace.store.has(self.part_id, key_of(self))

    def vote(self, workspace: Workspace) -> None:
        """In place of this study's earlier simulated votes."""
        workspace.store.commit(self.part_id, {"votes": list(self._votes())}, key=key_of(self))

    def _votes(self) -> Iterator[Vote]:
        now = clock.now()
        turn = round(now.timestamp() * 1e6)  # Where two studies ask the same, the later stands.
        for answer in self.answers:
            span = answer.item_id, answer.start_s, answer.end_s
            rng = Random(key_of(self.seed, span, label_key(answer.label)))
            for rater in rng.sample(RATERS, VOTES):
                present = answer.present != (rng.random() < self.error_rate)
                yield Vote(*span, answer.label, rater, present, True, turn, now)
