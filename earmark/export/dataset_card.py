"""The dataset card, an export's README.md: counts, provenance, label precision and licences."""

import io
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa

from earmark import sql
from earmark.export.contents import ExportContents, ExportedClip
from earmark.progress import pluralise
from earmark.report.formats import escape_markdown, write_markdown
from earmark.workspace import WorkspaceDir, clock, database
from earmark.workspace.schemas.datasets import SPLITS

Row = dict[str, Any]

# The rest of a recipe may name the user's folders.
_PUBLIC_SETTINGS = ("source", "format", "folds", "split", "pad_s", "rate", "seed")
_BACKGROUND = "(background)"


def render(workspace: WorkspaceDir, contents: ExportContents, form: str) -> str:
    entries = contents.entries
    lineage = database.rows(workspace, sql.query("lineage"), **contents.dataset.columns)
    items = list({entry.clip.item_id for entry in entries})
    made_by = {step["made_by"] for step in lineage}
    searches = database.rows(
        workspace,
        sql.query("exported_searches"),
        datasets=[step["dataset"] for step in lineage],
        until=lineage[0]["created_at"],
        items=items,
        mixed_in=[e.clip.item_id for e in entries if "mix" in made_by and not e.clip.labels],
    )
    [fetched] = database.rows(workspace, sql.query("fetch_dates"), items=items)
    measured = database.rows(workspace, sql.report("crawl_precision"))
    licences = Counter(entry.metadata.licence or "not stated" for entry in entries)

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(text=escape_markdown, counted=pluralise, table=_table)
    return templates.get_template("card.md").render(
        contents=contents,
        form=form,
        today=clock.now().date(),
        made_by=made_by,
        splits=_split_rows(entries),
        labels=_label_rows(entries),
        steps=[_lineage_row(step) for step in reversed(lineage)],
        searches=[row | {"label": row["label"] or _BACKGROUND} for row in searches],
        fetched=fetched,
        licences=[{"licence": name, "clips": clips} for name, clips in licences.most_common()],
        by_people=_precision(measured, lineage, "human"),
        by_simulation=_precision(measured, lineage, "simulated"),
    )


def _split_rows(entries: Sequence[ExportedClip]) -> list[Row]:
    rows = []
    for split in SPLITS:
        clips = [entry.clip for entry in entries if entry.clip.split == split]
        timed = [clip.end_s - clip.start_s for clip in clips if clip.end_s is not None]
        untimed = f", and {pluralise(len(clips) - len(timed), 'clip[s]')} of unknown length"
        rows.append(
            {
                "split": split,
                "clips": len(clips),
                "groups": len({clip.group_id for clip in clips}),
                "minutes": f"{sum(timed) / 60:.1f}{untimed * (len(timed) < len(clips))}",
            }
        )
    return rows


def _label_rows(entries: Sequence[ExportedClip]) -> list[Row]:
    counts = Counter((label, e.clip.split) for e in entries for label in e.clip.labels or [""])
    labels = sorted({label for label, _ in counts}, key=lambda label: (not label, label))
    return [
        {"label": label or _BACKGROUND, **{split: counts[label, split] for split in SPLITS}}
        for label in labels
    ]


def _lineage_row(step: Row) -> Row:
    recipe = json.loads(step["recipe"])
    settings = (f"{key} = {recipe[key]}" for key in _PUBLIC_SETTINGS if recipe.get(key) is not None)
    return {
        "dataset": f"{step['dataset']}@{step['version']}",
        "made by": step["made_by"],
        "with": ", ".join(settings),
        "on": step["created_at"].date(),
    }


def _precision(measured: Sequence[Row], lineage: Sequence[Row], truth: str) -> Row | None:
    """Label precision of the nearest dataset in the lineage that has votes.

    Votes always sample a name's latest version.
    """
    for step in lineage:
        rows = [r for r in measured if (r["dataset"], r["truth"]) == (step["dataset"], truth)]
        if step["latest_version"] and any(row["judged"] for row in rows):
            return {
                "on": f"{step['dataset']}@{step['latest_version']}",
                "rows": [_precision_row(row) for row in sorted(rows, key=lambda row: row["label"])],
            }
    return None


def _precision_row(row: Row) -> Row:
    judged = row["judged"]
    return {
        "label": row["label"],
        "precision": f"{row['precision']:.2f}" if judged else "not measured",
        "95 % interval": f"{row['low']:.2f} to {row['high']:.2f}" if judged else "",
        "right": row["correct"],
        "judged": judged,
    }


def _table(rows: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    write_markdown(pa.Table.from_pylist(rows), text)
    return text.getvalue().rstrip()
