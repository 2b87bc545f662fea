"""People's standing answers. Each goes to disk first, then to memory, where dealing reads it."""

import unicodedata
from collections import defaultdict

from earmark import sql
from earmark.errors import InputError
from earmark.review.questions import Question, question_id
from earmark.review.secret import Secret
from earmark.workspace import Workspace, clock, database
from earmark.workspace.rows.votes import Vote, VoteQueue
from earmark.workspace.tables import Rows

LONGEST_NAME = 40


class Ledger:
    """It must be the only writer of people's votes, and its callers must take turns."""

    def __init__(self, workspace: Workspace, secret: Secret) -> None:
        self._store = workspace.store
        self._turn = 0
        self._spellings: dict[str, str] = {}
        self.on_question: defaultdict[str, dict[str, bool]] = defaultdict(dict)  # By rater.
        self.by_rater: defaultdict[str, dict[str, None]] = defaultdict(dict)  # Oldest first.
        for row in database.rows(workspace, sql.lookup("peoples_answers")):
            self._note(self.rater(row["rater"]), question_id(secret, row), row["present"])
            self._turn = row["turn"]

    def rater(self, name: str) -> str:
        """The first spelling of a name, so that `Rater 1` and `rater1` never vote twice."""
        tidy = " ".join(unicodedata.normalize("NFC", name).split())
        if not (0 < len(tidy) <= LONGEST_NAME and tidy.isprintable()):
            raise InputError(f"Give a name of 1 to {LONGEST_NAME} printable characters.")
        key = "".join(unicodedata.normalize("NFKC", tidy).casefold().split())
        return self._spellings.setdefault(key, tidy)

    def record(self, rater: str, queue: str, question: Question, present: bool | None) -> None:
        """Return once the answer is synced. None takes it back, and a repeat writes nothing."""
        if self.on_question[question.id].get(rater) == present:
            return
        self._turn += 1
        asked = (question.item_id, question.start_s, question.end_s, question.label)
        vote = Vote(*asked, rater, present, simulated=False, turn=self._turn, voted_at=clock.now())
        # A ledger's parts must all have the same tables, and "votes" has had only the one.
        rows: dict[str, Rows] = {"votes": [vote], "vote_queues": [VoteQueue(self._turn, queue)]}
        self._store.append("dealt_votes", rows)
        self._note(rater, question.id, present)

    def _note(self, rater: str, question: str, present: bool | None) -> None:
        self.on_question[question].pop(rater, None)
        self.by_rater[rater].pop(question, None)
        if present is not None:
            self.on_question[question][rater] = present
            self.by_rater[rater][question] = None
