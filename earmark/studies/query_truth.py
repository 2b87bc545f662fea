"""The study of Badlani et al. (2018): can a search query stand in for ground truth?

A model is trained on each curated dataset and run over a crawl. Its Precision@K is measured against
the queries that found the videos, and against annotators' votes, which the sandbox can simulate.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from random import Random
from typing import Any

from earmark import sql
from earmark.datasets import catalog
from earmark.errors import InputError
from earmark.runs import model_source, training_plan
from earmark.runs.training_plan import TrainingInputs
from earmark.studies.design import require_audio
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.keys import key_of
from earmark.workspace.label_keys import label_key
from earmark.workspace.schemas import from_arrow
from earmark.workspace.schemas.curation import Vote
from earmark.workspace.schemas.datasets import SPLITS
from earmark.workspace.settings import TrainSettings
from earmark.workspace.versions import Version

RATERS = tuple(f"simulated-{number}" for number in range(1, 6))
VOTES_PER_ANSWER = 3

# Stored votes are keyed by these texts, so they must not follow the names in the code.
_RATERS_IN_KEY = "Panel(study={0.study!r}, answers=[{1}], error_rate={0.error_rate}, seed={0.seed})"
_ANSWER_IN_KEY = (
    "Answer(item_id={0.item_id!r}, start_s={0.start_s}, end_s={0.end_s}, label={0.label!r}, "
    "present={0.present})"
)


@dataclass(frozen=True)
class QueryTruthStudy:
    """One run for each curated dataset, and the crawl that they all detect in."""

    name: str
    runs: Sequence[TrainingInputs]
    crawl: Version
    rater_error: float | None
    """The error rate of simulated annotators. None leaves the voting to people."""

    @classmethod
    def of(
        cls, workspace: WorkspaceDir, settings: TrainSettings, design: Mapping[str, Any]
    ) -> "QueryTruthStudy":
        """From a job's stored `design`."""
        name, curated = design["name"], [catalog.find(workspace, d) for d in design["datasets"]]
        source = model_source.find(settings, workspace.root)
        requests = [
            TrainingInputs(f"{name}-{d.name}", d, d, settings, study=name, source=source)
            for d in curated
        ]
        return cls(name, requests, catalog.find(workspace, design["crawl"]), design["rater_error"])

    def validate(self, workspace: WorkspaceDir, may_fetch: bool, replace: bool) -> None:
        """Check that the datasets suit the study, before anything is fetched or trained."""
        crawled = {
            frozenset(map(label_key, clip.labels))
            for clip in catalog.stored_clips(workspace, self.crawl)
        }
        for inputs in self.runs:
            curated = inputs.dataset
            require_audio(workspace, curated, SPLITS, may_fetch)
            training_plan.validate(workspace, inputs, replace)
            if curated.name == self.crawl.name:
                raise InputError(f"{curated} cannot be both a curated dataset and the crawl.")
            self._require_two_labels(workspace, curated, crawled)
        if self.rater_error is not None:
            self._require_event_times(workspace)

    def _require_two_labels(
        self, workspace: WorkspaceDir, curated: Version, crawled: Set[frozenset[str]]
    ) -> None:
        """A model is run only on the videos of its own labels, so those must not all be alike."""
        spelling = {label_key(label): label for label in catalog.labels_of(workspace, curated)}
        label_sets = {shared for labels in crawled if (shared := labels.intersection(spelling))}
        fix = f"Crawl more labels with `--labels-from {curated.name}`."
        if not label_sets:
            raise InputError(f"{self.crawl} has no video for any label of {curated}. {fix}")
        if len(label_sets) == 1:
            named = ", ".join(f'"{spelling[key]}"' for key in sorted(label_sets.pop()))
            raise InputError(
                f"Of the labels of {curated}, {self.crawl} has only {named}. Every video that the "
                f"model scores would have that, so the query could never count it wrong. {fix}"
            )

    def _require_event_times(self, workspace: WorkspaceDir) -> None:
        if not catalog.provenance(workspace, self.crawl).simulated:
            raise InputError(
                f"Annotators can be simulated only on the mock video site, and {self.crawl} is "
                "not from it. "
                "Collect annotators' votes with `earmark review`."
            )
        if not database.rows(workspace, sql.query("clips_with_events"), **self.crawl.columns):
            raise InputError(
                f"No event times are known for {self.crawl}. Save the mock video site's "
                "events.csv, "
                "and import it with `earmark events events.csv`."
            )


@dataclass(frozen=True)
class KnownAnswer:
    """Whether a label's sound is in a span, by the sandbox's event times."""

    item_id: str
    start_s: float
    end_s: float
    label: str
    present: bool


@dataclass(frozen=True)
class SimulatedRaters:
    """Annotators who vote from the ground truth, each flipping a vote at `error_rate`."""

    study: str
    answers: list[KnownAnswer]
    error_rate: float
    seed: int

    @classmethod
    def of(
        cls, workspace: WorkspaceDir, study: str, crawl: str, error_rate: float, seed: int
    ) -> "SimulatedRaters":
        known = database.query(
            workspace, sql.query("simulated_rater_questions"), study=study, crawl=crawl
        )
        return cls(study, from_arrow(KnownAnswer, known), error_rate, seed)

    @property
    def part_id(self) -> str:
        return f"simulated_votes/{self.study}"

    @property
    def key(self) -> str:
        answers = ", ".join(_ANSWER_IN_KEY.format(answer) for answer in self.answers)
        return key_of(_RATERS_IN_KEY.format(self, answers))

    def is_done(self, workspace: WorkspaceDir) -> bool:
        return workspace.store.has(self.part_id, self.key)

    def vote(self, workspace: WorkspaceDir) -> None:
        """Commit their votes, which replace this study's earlier simulated ones."""
        workspace.store.commit(self.part_id, {"votes": list(self._votes())}, key=self.key)

    def _votes(self) -> Iterator[Vote]:
        now = clock.now()
        turn = round(now.timestamp() * 1e6)  # If two studies vote on one span, the later wins.
        for answer in self.answers:
            span = answer.item_id, answer.start_s, answer.end_s
            rng = Random(key_of(self.seed, span, label_key(answer.label)))
            for rater in rng.sample(RATERS, VOTES_PER_ANSWER):
                present = answer.present != (rng.random() < self.error_rate)
                yield Vote(*span, answer.label, rater, present, True, turn, now)
