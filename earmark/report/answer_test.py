"""The test on a user's own answers, before and after teaching, as a table and its notes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from earmark import sql
from earmark.progress import pluralise
from earmark.report.queries import Row
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.versions import Version

_Counts = Mapping[tuple[str | None, bool | None, str], Row]  # By label, answer and moment.
_KINDS = {True: "events found", False: "false alarms"}


@dataclass(frozen=True)
class AnswerTest:
    title: str
    table: pa.Table  # It has no columns if the version was not taught.
    notes: list[str]


def summarise(workspace: WorkspaceDir, run: Version) -> AnswerTest:
    rows = database.rows(workspace, sql.query("answer_test"), **run.columns)
    if not rows:
        return AnswerTest(f"{run} has been taught no answers.", pa.table({}), [])
    counts = {(row["label"], row["correct"], row["moment"]): row for row in rows}
    total, labels = counts[None, None, "after"], list(dict.fromkeys(r["label"] for r in rows))
    moments = {f"after (@{run.number})": "after"}
    if total["before_version"]:
        moments = {f"before (@{total['before_version']})": "before"} | moments
    lines = [
        {"label": label or "all", "": kind}
        | {title: _share(counts[label, correct, moment]) for title, moment in moments.items()}
        for label in (labels if labels[2:] else labels[:1])
        for correct, kind in _KINDS.items()
        if (label, correct, "after") in counts
    ]
    title = (
        f"{run} on your {pluralise(total['trials'], 'answer[s]')} in "
        f"{pluralise(total['recordings'], 'recording[s]')}, with 95 % confidence intervals"
    )
    return AnswerTest(title, pa.Table.from_pylist(lines), list(_notes(counts, labels)))


def _share(row: Row) -> str:
    low, high = (round(100 * row[end]) for end in ("low", "high"))
    return f"{row['successes']} of {row['trials']} ({low}\N{EN DASH}{high} %)"


def _notes(counts: _Counts, labels: list[str | None]) -> Iterator[str]:
    for label in filter(None, labels):
        both, yes = counts[label, None, "after"], counts.get((label, True, "after"))
        if both["broken"] > both["mended"]:
            broken = pluralise(both["broken"], "answer[s] that [was|were] right [is|are] now wrong")
            yield f'"{label}" got worse: {broken}, and {both["mended"]} the other way.'
        elif yes and (lost := yes["broken"] - yes["mended"]) > 0:
            yield f'"{label}" got worse in one way: it misses {pluralise(lost, "more event[s]")}.'
    if counts[None, None, "after"]["recordings"] > 1:
        yield "Each recording is scored by a model that was not taught its answers."
    else:
        yield (
            "Each answer is scored by a model that was not taught it. They are all in one "
            "recording, so expect less in another."
        )
