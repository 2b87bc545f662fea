"""Everything that the annotation UI serves, read from the workspace once at start-up."""

from collections import defaultdict
from dataclasses import dataclass

from earmark import sql
from earmark.report.queries import Row
from earmark.review import queues
from earmark.review.assignment import TaskAssigner, VoteStore
from earmark.review.excerpts import ExcerptCache
from earmark.review.questions import Question, SigningKey, question_from_row
from earmark.review.queues import ReviewQueue, ReviewScope
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.schemas.curation import ReviewRule


@dataclass(frozen=True)
class ReviewState:
    workspace: WorkspaceDir
    scope: ReviewScope
    rule: ReviewRule
    secret: SigningKey
    queues: dict[str, ReviewQueue]  # The non-empty ones, by name.
    rows: dict[str, list[Row]]  # By queue. Raters must not see their scores and titles.
    assigner: TaskAssigner
    excerpts: ExcerptCache

    @classmethod
    def start(
        cls,
        workspace: WorkspaceDir,
        scope: ReviewScope,
        votes: int | None = None,
        sample: int | None = None,
    ) -> "ReviewState":
        """Load the queues. New `votes` and `sample` values are stored only if that succeeds."""
        rows_by_queue, before = queues.load(workspace, scope), _current_rule(workspace)
        secret = SigningKey.load(workspace)
        rule = ReviewRule(votes or before.votes, sample or before.sample)
        if rule != before:
            workspace.store.commit("review_rules", {"review_rules": [rule]})
        if rule.sample != before.sample:
            rows_by_queue = queues.load(workspace, scope)

        questions: dict[str, Question] = {}
        tiers: defaultdict[str, dict[str, float]] = defaultdict(dict)
        parent_clips: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for queue, rows in rows_by_queue.items():
            for row in sorted(rows, key=lambda row: row["tier"]):
                question = question_from_row(workspace, secret, row)
                row["question"] = question.id
                questions.setdefault(question.id, question)
                tiers[queue.name].setdefault(question.id, row["tier"])
                if row.get("whole"):
                    parent_clips[queue.name].setdefault(question.id, row["whole"])
        vote_store = VoteStore(workspace, secret)
        return cls(
            *(workspace, scope, rule, secret),
            queues={queue.name: queue for queue in rows_by_queue},
            rows={queue.name: rows for queue, rows in rows_by_queue.items()},
            assigner=TaskAssigner(questions, dict(tiers), vote_store, rule.votes, parent_clips),
            excerpts=ExcerptCache(workspace.cache / "review"),
        )

    def progress(self) -> dict[ReviewQueue, tuple[int, int]]:
        """The numbers of settled questions and of all questions, for each queue."""
        return {
            queue: (self.assigner.n_settled(name), len(self.assigner.priorities[name]))
            for name, queue in self.queues.items()
        }


def _current_rule(workspace: WorkspaceDir) -> ReviewRule:
    """The stored votes per question and sample size per label, which the views also use."""
    [row] = database.rows(workspace, sql.query("current_review_rule"))
    return ReviewRule(**row)
