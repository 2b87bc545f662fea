"""What a command prints when it has made something."""

import pyarrow as pa

from earmark import sql
from earmark.cli.output import show, tell
from earmark.progress import counted
from earmark.report.formats import caution, length
from earmark.report.reports import Row
from earmark.workspace import Workspace, database
from earmark.workspace.versions import Version

SIMULATED = " (simulated)"


def dataset_summary(workspace: Workspace, dataset: Version) -> None:
    splits = database.query(workspace, sql.lookup("split_summary"), **dataset.columns)
    [whole] = database.rows(workspace, sql.lookup("dataset_summary"), **dataset.columns)
    size = f"{counted(whole['clips'], 'clip[s]')}, {counted(whole['labels'], 'label[s]')}"
    tell(f"{dataset}: {size}{SIMULATED * whole['simulated']}")
    show(splits)


def audit_summary(workspace: Workspace, version: Version) -> None:
    if suspects := database.query(workspace, sql.lookup("most_suspect"), **version.columns):
        show(suspects)
    [whole] = database.rows(workspace, sql.lookup("audit_summary"), **version.columns)
    judged = counted(whole["judged"], "training label[s] [looks|look] wrong")
    tell(
        f"\n{version}: about {whole['wrong_share']:.0%} of {judged}{SIMULATED * whole['simulated']}"
        if whole["judged"]
        else f"{version}: no label could be judged."
    )
    if whole["unjudged"]:
        tell(f"  Too few recordings have these, or lack them: {', '.join(whole['unjudged'])}.")
    if whole["not_ready"]:
        note = "training clip[s] [has|have] no usable audio, and [was|were] left out."
        tell(f"  {counted(whole['not_ready'], note)}")
    tell("  The `audit` view has every label, and `earmark review` plays the worst first.")


def cleaning_summary(workspace: Workspace, made: Version) -> None:
    if decisions := database.query(workspace, sql.lookup("decision_summary"), **made.columns):
        show(decisions)
        tell("\nThe `decisions` view has the reason for each.")
    dataset_summary(workspace, made)


def run_summary(workspace: Workspace, run: Version) -> None:
    [best] = database.rows(workspace, sql.lookup("best_epoch"), **run.columns)
    tell(
        f"{run}: kept epoch {best['epoch']} of {best['epochs']}, with a validation MAP of "
        f"{best['val_map']:.3f}{SIMULATED * best['simulated']}"
    )


def evaluation_summary(
    workspace: Workspace, run: Version, dataset: Version | None = None, per_label: bool = False
) -> None:
    """How a run did on one dataset, or on the latest version of each that it was tested on."""
    asked = {
        **run.columns,
        "dataset": None,
        "version": None,
        **(dataset.columns if dataset else {}),
    }
    for result in database.rows(workspace, sql.lookup("evaluation_summary"), **asked):
        tested = Version("dataset", result["dataset"], result["version"])
        if per_label:
            which = run.columns | tested.columns
            show(filled_columns(database.query(workspace, sql.lookup("label_summary"), **which)))
        names = {"map": "MAP", "mauc": "MAUC", "accuracy": "accuracy"}
        figures = [f"{names[m]} {result[m]:.3f}" for m in names if result[m] is not None]
        measures = "" if result["measures"] == "test labels" else f", as {result['measures']}"
        tell(
            f"{run} on {counted(result['n_clips'], 'test clip[s]')} of {tested}{measures}: "
            f"{', '.join(figures)}{SIMULATED * result['simulated']}"
        )
        if few := caution(result["n_clips"]):
            tell(f"  {few}")
        if result["human_map"] is not None:
            heard = [
                f"{n} {v:.3f}"
                for m, n in names.items()
                if (v := result.get(f"human_{m}")) is not None
            ]
            tell(f"  By listeners, on the {result['human_clips']} they judged: {', '.join(heard)}")
            if not few and (few_judged := caution(result["human_clips"])):
                tell(f"    {few_judged}")
        if result["hours"]:
            tell(f"  {_false_alarms(result)}")
        for column, note in _NOTES.items():
            if value := result[column]:
                is_list = isinstance(value, list)
                tell(f"  {note.format(', '.join(value)) if is_list else counted(value, note)}")


def filled_columns(table: pa.Table) -> pa.Table:
    return table.select([n for n in table.column_names if table[n].null_count < len(table)])


def _false_alarms(result: Row) -> str:
    alarms, hours, confirmed = result["alarms"], result["hours"], result["confirmed"]
    more = f" Listeners confirmed {counted(confirmed, 'more, which [does|do] not count')}."
    return (
        f"False alarms: {alarms / hours:.1f} an hour, from {alarms} in {length(hours)} of "
        f"{counted(result['background_clips'], 'background clip[s]')}.{more * bool(confirmed)}"
    )


_NOTES = {
    "not_ready": "test clip[s] [has|have] no usable audio, and [was|were] left out.",
    "left_out": "test clip[s] [shares|share] a recording with the run's training clips or its "
    "validation clips, and [was|were] left out.",
    "overlap": "test clip[s] [shares|share] a recording with training clips. "
    "The folds are official.",
    "untested_labels": "Left out of the means, with no positive test clip: {}.",
    "unknown_labels": "Left out of the means, because the run was not trained on them: {}.",
}
