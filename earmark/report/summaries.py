"""What a command prints when it has made a dataset, a run, a comparison or a study."""

import shlex
from collections.abc import Sequence

import pyarrow as pa

from earmark import sql
from earmark.progress import pluralise, print_err
from earmark.report import (
    answer_test,
    comparison,
    query_truth_study,
    study_outputs,
    weak_label_study,
)
from earmark.report.formats import format_hours, small_sample_warning
from earmark.report.queries import Row, group_by, read_reports
from earmark.report.terminal import print_out, print_table
from earmark.workspace import WorkspaceDir, database
from earmark.workspace.versions import Version

SIMULATED = " (simulated)"
_ANY_DATASET = {"dataset": None, "version": None}
_EVALUATION_NOTES = {
    "not_ready": "test clip[s] [has|have] no usable audio, and [was|were] left out.",
    "left_out": "test clip[s] [shares|share] a recording with the run's training clips or its "
    "validation clips, and [was|were] left out to prevent data leakage.",
    "overlap": "test clip[s] [shares|share] a recording with training clips. "
    "This data leakage is in the official folds.",
    "untested_labels": "Left out of the means, with no positive test clip: {}.",
    "unknown_labels": "Left out of the means, because the run was not trained on them: {}.",
}
_METRIC_TITLES = {"map": "mAP", "mauc": "MAUC", "accuracy": "accuracy"}
_COMPARISON_TITLES = {
    "listeners": "By annotators",
    "agreement with the query": "As agreement with the query",
    "test labels": "By the test labels",
}


def print_dataset(workspace: WorkspaceDir, dataset: Version, if_pending: str = "") -> None:
    splits = database.query(workspace, sql.query("split_summary"), **dataset.columns)
    [totals] = database.rows(workspace, sql.query("dataset_summary"), **dataset.columns)
    size = f"{pluralise(totals['clips'], 'clip[s]')}, {pluralise(totals['labels'], 'label[s]')}"
    print_out(f"{dataset}: {size}{SIMULATED * totals['simulated']}")
    print_table(splits)
    if if_pending and any(splits["pending"].to_pylist()):
        print_out(if_pending)


def print_audit(workspace: WorkspaceDir, version: Version) -> None:
    if issues := database.query(workspace, sql.query("top_label_issues"), **version.columns):
        print_table(issues)
    [totals] = database.rows(workspace, sql.query("audit_summary"), **version.columns)
    judged = pluralise(totals["judged"], "training label[s] [looks|look] wrong")
    if totals["judged"]:
        suffix = SIMULATED * totals["simulated"]
        print_out(f"\n{version}: about {totals['wrong_share']:.0%} of {judged}{suffix}")
    else:
        print_out(f"{version}: no label could be judged.")
    if totals["unjudged"]:
        print_out(
            f"  Too few recordings have these, or lack them: {', '.join(totals['unjudged'])}."
        )
    if totals["not_ready"]:
        note = "training clip[s] [has|have] no usable audio, and [was|were] left out."
        print_out(f"  {pluralise(totals['not_ready'], note)}")
    print_out("  The `audit` view has every label, and `earmark review` plays likely errors first.")


def print_cleaning(workspace: WorkspaceDir, cleaned: Version) -> None:
    if decisions := database.query(workspace, sql.query("cleaning_summary"), **cleaned.columns):
        print_table(decisions)
        print_out("\nThe `decisions` view has the reason for each.")
    print_dataset(workspace, cleaned)


def print_run(workspace: WorkspaceDir, run: Version) -> None:
    [best] = database.rows(workspace, sql.query("best_epoch"), **run.columns)
    print_out(
        f"{run}: kept epoch {best['epoch']} of {best['epochs']}, with a validation mAP of "
        f"{best['val_map']:.3f}{SIMULATED * best['simulated']}"
    )


def print_answer_test(workspace: WorkspaceDir, run: Version) -> None:
    test = answer_test.summarise(workspace, run)
    print_out(test.title)
    print_table(test.table)
    for note in test.notes:
        print_out(note)


def print_operating_points(workspace: WorkspaceDir, run: Version) -> None:
    """What to expect of each label when detecting. A probe and a taught run have measured that."""
    if "answer_scores" in workspace.store.manifest_parts()[run.part_id].files:
        print_out()
        print_answer_test(workspace, run)
    if not (points := database.rows(workspace, sql.query("operating_points_of"), **run.columns)):
        return
    print_out(
        f"\n{run} is set for {points[0]['target_per_hour']:g} false alarms an hour. "
        f"Cross-validation on its own clips expects{SIMULATED * points[0]['simulated']}:"
    )
    columns = {
        "label": [point["label"] for point in points],
        "% of events detected": [round(100 * point["recall"]) for point in points],
        "false alarms/h": [f"{point['false_alarms_per_hour']:.1f}" for point in points],
        "caveat": [point["caveat"] for point in points],
    }
    print_table(_drop_empty_columns(pa.table(columns)))
    print_out("At another recording site, expect to detect fewer events.")


def print_evaluation(
    workspace: WorkspaceDir, run: Version, dataset: Version | None = None, per_label: bool = False
) -> None:
    """A run's metrics on one dataset, or on the latest version of each that it was tested on."""
    parameters = {**run.columns, **(dataset.columns if dataset else _ANY_DATASET)}
    for result in database.rows(workspace, sql.query("evaluation_summary"), **parameters):
        test_set = Version("dataset", result["dataset"], result["version"])
        if per_label:
            key = run.columns | test_set.columns
            labels = database.query(workspace, sql.query("label_summary"), **key)
            print_table(_drop_empty_columns(labels))
        measures = "" if result["measures"] == "test labels" else f", as {result['measures']}"
        print_out(
            f"{run} on {pluralise(result['n_clips'], 'test clip[s]')} of {test_set}{measures}: "
            f"{_format_metrics(result)}{SIMULATED * result['simulated']}"
        )
        if warning := small_sample_warning(result["n_clips"]):
            print_out(f"  {warning}")
        if result["human_map"] is not None:
            by_votes = _format_metrics(result, prefix="human_")
            print_out(f"  By annotators, on the {result['human_clips']} they judged: {by_votes}")
            if not warning and (human_warning := small_sample_warning(result["human_clips"])):
                print_out(f"    {human_warning}")
        if result["hours"]:
            print_out(f"  {_format_false_alarms(result)}")
        for column, note in _EVALUATION_NOTES.items():
            if value := result[column]:
                is_list = isinstance(value, list)
                text = note.format(", ".join(value)) if is_list else pluralise(value, note)
                print_out(f"  {text}")


def _format_metrics(result: Row, prefix: str = "") -> str:
    return ", ".join(
        f"{title} {value:.3f}"
        for metric, title in _METRIC_TITLES.items()
        if (value := result.get(prefix + metric)) is not None
    )


def _drop_empty_columns(table: pa.Table) -> pa.Table:
    return table.select([n for n in table.column_names if table[n].null_count < len(table)])


def _format_false_alarms(result: Row) -> str:
    alarms, hours, confirmed = result["alarms"], result["hours"], result["confirmed"]
    more = f" Annotators confirmed {pluralise(confirmed, 'more, which [does|do] not count')}."
    return (
        f"False alarms: {alarms / hours:.1f} an hour, from {alarms} in {format_hours(hours)} of "
        f"{pluralise(result['background_clips'], 'background clip[s]')}.{more * bool(confirmed)}"
    )


def print_comparison(workspace: WorkspaceDir, comparison_id: str, format: str) -> None:
    table = database.query(workspace, sql.query("comparison_result"), comparison=comparison_id)
    rows = list(map(comparison.format_row, table.to_pylist()))
    if format == "table":
        for index, group in enumerate(group_by(rows, "truth").values()):
            if index:
                print_out()
            _print_comparison_table(group)
    else:
        print_table(table, format)
    for line in comparison.exclusion_notes(rows[0]):
        (print_out if format == "table" else print_err)(line)


def _print_comparison_table(rows: list[Row]) -> None:
    first = rows[0]
    title = _COMPARISON_TITLES[first["measures"]]
    print_out(
        f"{title}, on {pluralise(first['n_clips'], 'test clip[s]')} of "
        f"{first['dataset']}@{first['version']} in {pluralise(first['n_groups'], 'group[s]')}, "
        f"with 95 % confidence intervals{SIMULATED * first['simulated']}"
    )
    is_series = rows[-1]["baseline"] not in (None, first["name"])
    baseline = "row above" if is_series else first["name"]
    columns = {
        "run": [row["name"] for row in rows],
        "mAP": [_with_interval(f"{row['map']:.3f}", row["map_span"]) for row in rows],
        f"change from {baseline}": [
            _with_interval(row["change_text"], row["change_span"]) for row in rows
        ],
        "verdict": [row["verdict"] for row in rows],
        "false alarms/h": [
            None if (rate := row["false_alarms_per_hour"]) is None else f"{rate:.1f}"
            for row in rows
        ],
    }
    print_table(_drop_empty_columns(pa.table(columns)))
    if len(rows) == 1:
        print_out(f"There is nothing to compare {first['name']} with yet.")
    for row in rows[-1:] if is_series else rows[1:]:
        print_out(comparison.conclusion(first, row))
    for line in comparison.sample_size_notes(rows):
        print_out(line)


def _with_interval(value: str | None, interval: str | None) -> str | None:
    return f"{value} ({interval})" if interval else value


def print_weak_label_study(workspace: WorkspaceDir, name: str) -> None:
    report = database.rows(workspace, sql.report("study_summary"))
    summary = [row for row in report if row["study"] == name]
    print_table(pa.Table.from_pylist(weak_label_study.format_table(summary)))
    print_out(f"\n{weak_label_study.caption(summary)}")
    _print_study_paths(workspace, name)


def _print_study_paths(workspace: WorkspaceDir, study: str) -> None:
    print_out(f"Its tables and figures are in {study_outputs.folder(workspace, study)}")
    print_out(f"The report is {workspace.report}")


def print_query_truth_study(workspace: WorkspaceDir, study: str, runs: Sequence[str]) -> None:
    with read_reports(workspace) as reports:
        outputs = query_truth_study.gather_outputs(reports, study)
    for table in outputs.tables.values():
        print_table(pa.Table.from_pylist(table.formatted))
        print_out()
    print_out(outputs.caption)
    measured = {row["run"] for row in outputs.tables["precision_at_k"].rows}
    for name in (run for run in runs if run not in measured):
        print_out(
            f"{name} has no metrics: it was trained or validated on all of its videos' audio."
        )
    _print_study_paths(workspace, study)
    if any(r["unjudged"] for r in outputs.tables["precision_at_k"].rows if _needs_votes(r)):
        options = [word for run in runs for word in ("--run", run)]
        print_out("For the annotators' curve, collect votes and then run this study again:")
        print_out(f"  {shlex.join(['earmark', 'review', '-w', str(workspace.root), *options])}")


def _needs_votes(row: dict[str, object]) -> bool:
    return (row["truth"], row["level"]) == ("human", "segment")
