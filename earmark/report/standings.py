"""A comparison's rows in words, for the terminal and the page alike."""

from collections.abc import Sequence

from earmark.metrics.bootstrap import FEWEST_GROUPS
from earmark.report.formats import caution, length, span
from earmark.report.reports import Row


def readable(row: Row) -> Row:
    return row | {
        "name": f"{row['run']}@{row['run_version']}",
        "map_span": span(row["map_low"], row["map_high"]),
        **{f"{key}_span": span(row[f"{key}_low"], row[f"{key}_high"], "+") for key in _CHANGES},
        **{f"{key}_text": None if row[key] is None else f"{row[key]:+z.3f}" for key in _CHANGES},
    }


_CHANGES = ("change", "gain")


def conclusion(first: Row, other: Row) -> str:
    """Of two `readable` rows."""
    interval = f" ({other['gain_span']})" if other["gain_span"] else ""
    figure = f"MAP {other['gain_text']}{interval}"
    if other["gain_verdict"] == "cannot tell yet":
        return f"Cannot tell yet whether {other['name']} is better than {first['name']}: {figure}."
    return f"{other['name']} is {other['gain_verdict']} than {first['name']}: {figure}."


def notes(rows: Sequence[Row]) -> list[str]:
    """What the figures of one truth rest on."""
    said = [few] if (few := caution(rows[0]["n_clips"])) else []
    if rows[0]["map_low"] is None:
        said.append(f"An interval needs labelled test clips from {FEWEST_GROUPS} groups or more.")
    if hours := max(row["background_hours"] or 0 for row in rows):
        said.append(f"False alarms are counted in {length(hours)} of background.")
    return said


def omissions(row: Row) -> list[str]:
    counts = {
        "left_out": "Test clips left out, because one of the runs was validated or trained on "
        "their audio: {}.",
        "overlap": "Test clips that share audio with training clips, in official folds: {}.",
        "not_ready": "Test clips left out, with no usable audio: {}.",
    }
    said = [text.format(row[column]) for column, text in counts.items() if row[column]]
    if labels := row["labels_left_out"]:
        some = ", ".join(labels[:10]) + "…" * (len(labels) > 10)
        said.append(f"Labels left out, because not every run knows them: {len(labels)} ({some}).")
    return said
