"""The web-video paper's study: a model for each curated dataset, run over a crawl."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from earmark import sql
from earmark.datasets import catalog
from earmark.datasets.labels import label_key
from earmark.errors import InputError
from earmark.runs import syllabus
from earmark.runs.syllabus import Request
from earmark.studies import vetting
from earmark.workspace import Workspace, database
from earmark.workspace.rows.datasets import SPLITS
from earmark.workspace.settings import Train
from earmark.workspace.versions import Version


@dataclass(frozen=True)
class QueryTruth:
    name: str
    requests: Sequence[Request]
    crawl: Version
    rater_error: float | None
    """How often simulated raters err. None leaves the voting to people."""

    @classmethod
    def of(cls, workspace: Workspace, settings: Train, design: Mapping[str, Any]) -> "QueryTruth":
        """As a job records it."""
        name, curated = design["name"], [catalog.find(workspace, d) for d in design["datasets"]]
        requests = [Request(f"{name}-{d.name}", d, d, settings, study=name) for d in curated]
        return cls(name, requests, catalog.find(workspace, design["crawl"]), design["rater_error"])

    def vet(self, workspace: Workspace, may_fetch: bool, replace: bool) -> None:
        """Refuse what can be refused before anything is fetched or trained."""
        crawled = {
            frozenset(map(label_key, clip.labels))
            for clip in catalog.listed_clips(workspace, self.crawl)
        }
        for request in self.requests:
            curated = request.dataset
            vetting.require_audio(workspace, curated, SPLITS, may_fetch)
            syllabus.vet(workspace, request, replace)
            if curated.name == self.crawl.name:
                raise InputError(f"{curated} cannot be both a curated dataset and the crawl.")
            self._require_two_labels(workspace, curated, crawled)
        if self.rater_error is not None:
            self._require_the_truth(workspace)

    def _require_two_labels(
        self, workspace: Workspace, curated: Version, crawled: Set[frozenset[str]]
    ) -> None:
        """A model hears only its own labels' videos, so these must differ in their labels."""
        ours = {label_key(label): label for label in catalog.labels_of(workspace, curated)}
        found = {shared for labels in crawled if (shared := labels.intersection(ours))}
        fix = f"Crawl more labels with `--labels-from {curated.name}`."
        if not found:
            raise InputError(f"{self.crawl} has no video for any label of {curated}. {fix}")
        if len(found) == 1:
            named = ", ".join(f'"{ours[key]}"' for key in sorted(found.pop()))
            raise InputError(
                f"Of the labels of {curated}, {self.crawl} has only {named}. Every video that the "
                f"model hears would have that, so the query could never count it wrong. {fix}"
            )

    def _require_the_truth(self, workspace: Workspace) -> None:
        if not catalog.provenance(workspace, self.crawl).simulated:
            raise InputError(
                f"Raters can be simulated only on the sandbox, and {self.crawl} is not from it. "
                "Collect people's votes with `earmark review`."
            )
        if not database.rows(workspace, sql.lookup("timed_clips"), **self.crawl.columns):
            raise InputError(
                f"No event times are known for {self.crawl}. Save the sandbox's events.csv, "
                "and import it with `earmark events events.csv`."
            )
