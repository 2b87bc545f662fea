"""The test on a user's own answers, before and after teaching, as a table and its notes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa

from earmark import sql
from earmark.progress import pluralise
from earmark.report.queries import Row
from earmark.workspace import WorkspaceDir, database, versions
from earmark.workspace.versions import Version

_Counts = Mapping[tuple[str | None, bool | None, str], Row]  # By label, answer and moment.
_KINDS = {True: "events detected", False: "false alarms"}


@dataclass(frozen=True)
class AnswerTest:
    title: str
    table: pa.Table  # It has no columns if the version was not taught.
    notes: list[str]
    headline: str = ""  # The result over all labels.

    @property
    def headings(self) -> dict[str, str]:
        return {name: name.capitalize() for name in self.table.column_names}


def of_latest_versions(workspace: WorkspaceDir) -> list[AnswerTest]:
    """The test of each run whose latest version is taught."""
    latest = {run.name: (run, part) for run, part in versions.history(workspace, "run").items()}
    taught = (run for run, part in latest.values() if "answer_scores" in part.files)
    return [summarise(workspace, run) for run in taught]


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
        {"label": label or "all", "counted": kind}
        | {title: _share(counts[label, correct, moment]) for title, moment in moments.items()}
        for label in (labels if labels[2:] else labels[:1])
        for correct, kind in _KINDS.items()
        if (label, correct, "after") in counts
    ]
    title = (
        f"{run} on your {pluralise(total['trials'], 'answer[s]')} in "
        f"{pluralise(total['recordings'], 'recording[s]')}, with 95 % confidence intervals"
    )
    overall = ", ".join(
        f"{kind} {_share(counts[None, correct, 'after'])}"
        for correct, kind in _KINDS.items()
        if (None, correct, "after") in counts
    )
    headline = f"{run} on your own answers: {overall}."
    return AnswerTest(title, pa.Table.from_pylist(lines), list(_notes(counts, labels)), headline)


def _share(row: Row) -> str:
    low, high = (round(100 * row[end]) for end in ("low", "high"))
    return f"{row['successes']} of {row['trials']} ({low}\N{EN DASH}{high} %)"


def _notes(counts: _Counts, labels: list[str | None]) -> Iterator[str]:
    for label in filter(None, labels):
        both, yes = counts[label, None, "after"], counts.get((label, True, "after"))
        if both["broken"] > both["mended"]:
            broken = pluralise(both["broken"], "answer[s] that [was|were] right [is|are] now wrong")
            chance = _chance(both["broken"], both["mended"])
            yield f'"{label}" got worse: {broken}, and {both["mended"]} the other way.{chance}'
        elif yes and (lost := yes["broken"] - yes["mended"]) > 0:
            yield f'"{label}" got worse in one way: it misses {pluralise(lost, "more event[s]")}.'
    total = counts[None, None, "after"]
    if total["recordings"] > 1:
        yield "Each recording is scored by a model that was not taught its answers."
    else:
        yield (
            "Each answer is scored by a model that was not taught it. They are all in one "
            "recording, so expect less in another."
        )
    yield (
        f"The new version itself, which was taught them all, gets {total['learnt']} of the "
        f"{total['trials']} right."
    )


def _chance(broken: int, mended: int) -> str:
    """A caveat, unless a one-sided sign test rejects chance at 5 %."""
    changed = broken + mended
    p_value = sum(math.comb(changed, k) for k in range(broken, changed + 1)) / 2**changed
    return " So small a change may be chance." if p_value > 0.05 else ""
