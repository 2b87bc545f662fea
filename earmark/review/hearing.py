"""Everything that the site serves, read from the workspace once, as it starts."""

from collections import defaultdict
from dataclasses import dataclass

from earmark.report.reports import Row
from earmark.review import queues, rules
from earmark.review.cuts import Cuts
from earmark.review.dealer import Dealer
from earmark.review.ledger import Ledger
from earmark.review.questions import Question, question_of
from earmark.review.queues import Queue, Scope
from earmark.review.secret import Secret
from earmark.workspace import Workspace
from earmark.workspace.rows.votes import ReviewRule


@dataclass(frozen=True)
class Hearing:
    workspace: Workspace
    scope: Scope
    rule: ReviewRule
    secret: Secret
    queues: dict[str, Queue]  # Those with something to ask, by name.
    rows: dict[str, list[Row]]  # Each queue's, for the owner's eyes only.
    dealer: Dealer
    cuts: Cuts

    @classmethod
    def start(
        cls, workspace: Workspace, scope: Scope, votes: int | None = None, sample: int | None = None
    ) -> "Hearing":
        """A new rule is stored only once there is known to be something to review."""
        filled, before = queues.load(workspace, scope), rules.in_force(workspace)
        secret = Secret.of(workspace)
        rule = ReviewRule(votes or before.votes, sample or before.sample)
        if rule != before:
            rules.set_rule(workspace, rule)
        if rule.sample != before.sample:
            filled = queues.load(workspace, scope)

        questions: dict[str, Question] = {}
        tiers: defaultdict[str, dict[str, float]] = defaultdict(dict)
        wholes: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for queue, rows in filled.items():
            for row in sorted(rows, key=lambda row: row["tier"]):
                question = question_of(workspace, secret, row)
                row["question"] = question.id
                questions.setdefault(question.id, question)
                tiers[queue.name].setdefault(question.id, row["tier"])
                if row.get("whole"):
                    wholes[queue.name].setdefault(question.id, row["whole"])
        return cls(
            *(workspace, scope, rule, secret),
            queues={queue.name: queue for queue in filled},
            rows={queue.name: rows for queue, rows in filled.items()},
            dealer=Dealer(questions, dict(tiers), Ledger(workspace, secret), rule.votes, wholes),
            cuts=Cuts(workspace.cache / "review"),
        )
