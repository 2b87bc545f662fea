"""A comparison of runs in words, for both the terminal and the HTML report."""

from collections.abc import Sequence

from earmark.metrics.bootstrap import MIN_GROUPS
from earmark.report.formats import format_hours, format_interval, small_sample_warning
from earmark.report.queries import Row

_CHANGES = ("change", "gain")  # In mAP: since the row's baseline, and since the first run.


def format_row(row: Row) -> Row:
    """The row, plus its run's name, changes and confidence intervals as text."""
    return row | {
        "name": f"{row['run']}@{row['run_version']}",
        "map_span": format_interval(row["map_low"], row["map_high"]),
        **{
            f"{key}_span": format_interval(row[f"{key}_low"], row[f"{key}_high"], "+")
            for key in _CHANGES
        },
        **{f"{key}_text": None if row[key] is None else f"{row[key]:+z.3f}" for key in _CHANGES},
    }


def conclusion(first: Row, other: Row) -> str:
    """A sentence on whether `other` is better than `first`. Both come from `format_row`."""
    interval = f" ({other['gain_span']})" if other["gain_span"] else ""
    gain = f"mAP {other['gain_text']}{interval}"
    if other["gain_verdict"] == "cannot tell yet":
        return f"Cannot tell yet whether {other['name']} is better than {first['name']}: {gain}."
    return f"{other['name']} is {other['gain_verdict']} than {first['name']}: {gain}."


def sample_size_notes(rows: Sequence[Row]) -> list[str]:
    """Caveats about the sample size, for the rows of one ground truth."""
    sentences = [warning] if (warning := small_sample_warning(rows[0]["n_clips"])) else []
    if rows[0]["map_low"] is None:
        sentences.append(
            f"A confidence interval needs labelled test clips from {MIN_GROUPS} groups or more."
        )
    if hours := max(row["background_hours"] or 0 for row in rows):
        sentences.append(f"False alarms are counted in {format_hours(hours)} of background.")
    return sentences


def exclusion_notes(row: Row) -> list[str]:
    """Sentences on the test clips and labels that were excluded, and on data leakage."""
    counts = {
        "left_out": "Test clips left out for data leakage, because a run was validated or "
        "trained on "
        "their audio: {}.",
        "overlap": "Test clips that share audio with training clips, in official folds: {}.",
        "not_ready": "Test clips left out, with no usable audio: {}.",
    }
    sentences = [text.format(row[column]) for column, text in counts.items() if row[column]]
    if labels := row["labels_left_out"]:
        examples = ", ".join(labels[:10]) + "…" * (len(labels) > 10)
        sentences.append(
            f"Labels left out, because not every run knows them: {len(labels)} ({examples})."
        )
    return sentences
