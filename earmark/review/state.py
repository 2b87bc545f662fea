"""Everything that the annotation UI serves, read from the workspace once at start-up."""

from dataclasses import dataclass

from earmark import sql
from earmark.report.queries import Row, group_by
from earmark.review import queues
from earmark.review.assignment import QueuedQuestions, TaskAssigner, VoteStore
from earmark.review.excerpts import ExcerptCache
from earmark.review.questions import ParentClip, Question, SigningKey, question_from_row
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
    rows: dict[str, list[Row]]  # By queue. Annotators must not see their scores and titles.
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
        for rows in rows_by_queue.values():
            for row in rows:
                question = question_from_row(workspace, secret, row)
                row["question"] = question.id
                questions.setdefault(question.id, question)
        queued = {queue.name: _index(rows) for queue, rows in rows_by_queue.items()}
        return cls(
            *(workspace, scope, rule, secret),
            queues={queue.name: queue for queue in rows_by_queue},
            rows={queue.name: rows for queue, rows in rows_by_queue.items()},
            assigner=TaskAssigner(questions, queued, VoteStore(workspace, secret), rule.votes),
            excerpts=ExcerptCache(workspace.cache / "review"),
        )

    def progress(self) -> dict[ReviewQueue, tuple[int, int]]:
        """The numbers of settled questions and of all questions, for each queue."""
        return {
            queue: (self.assigner.n_settled(name), len(self.assigner.queues[name].priorities))
            for name, queue in self.queues.items()
        }


def _index(rows: list[Row]) -> QueuedQuestions:
    """One queue's rows by question. A question that is listed twice takes its lower tier."""
    queued = QueuedQuestions()
    for row in sorted(rows, key=lambda row: row["tier"]):
        queued.priorities.setdefault(row["question"], row["tier"])
        if row.get("alarms"):
            queued.alarms.setdefault(row["question"], []).extend(map(tuple, row["alarms"]))
    for parts in group_by((row for row in rows if row.get("whole")), "whole").values():
        span = min(row["start_s"] for row in parts), max(row["end_s"] for row in parts)
        queued.clips.append(ParentClip(span, tuple(row["question"] for row in parts)))
    return queued


def _current_rule(workspace: WorkspaceDir) -> ReviewRule:
    """The stored votes per question and sample size per label, which the views also use."""
    [row] = database.rows(workspace, sql.query("current_review_rule"))
    return ReviewRule(**row)
