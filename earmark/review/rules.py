"""How many votes settle a question, and how many clips are sampled. The views judge by these."""

from earmark import sql
from earmark.workspace import Workspace, database
from earmark.workspace.rows.votes import ReviewRule


def in_force(workspace: Workspace) -> ReviewRule:
    [row] = database.rows(workspace, sql.lookup("rule_in_force"))
    return ReviewRule(**row)


def set_rule(workspace: Workspace, rule: ReviewRule) -> None:
    workspace.store.commit("review_rules", {"review_rules": [rule]})
