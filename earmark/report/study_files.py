"""A study's tables and figures as files, ready for a paper or a spreadsheet."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from earmark.report import formats, study_tables
from earmark.report.reports import Reports, Row
from earmark.workspace import Workspace, database, durable
from earmark.workspace.keys import file_name

_STAMP = ".written"  # The study's key, and then the files that were written for it.


def folder(workspace: Workspace, study: str) -> Path:
    is_plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", study)
    return workspace.root / "studies" / (study if is_plain else file_name(study))


def are_current(workspace: Workspace, study: str, key: str) -> bool:
    stamp = folder(workspace, study) / _STAMP
    written_for, *names = stamp.read_text().split() if stamp.exists() else [""]
    return written_for == key and all(stamp.with_name(name).exists() for name in names)


def write(workspace: Workspace, study: str, key: str) -> None:
    with database.connect(workspace) as connection:
        rows = study_tables.by_study(Reports(workspace, connection))[study]
    out = folder(workspace, study)
    for name in study_tables.REPORTS:  # One with no rows now may have had some before.
        for stale in out.glob(f"{name.removeprefix('study_')}.*"):
            stale.unlink()
    files = [*_write_tables(out, rows), *_write_figures(out, rows)]
    with _text_file(out / _STAMP) as stamp:
        print(key, *(file.name for file in files), sep="\n", file=stamp)


def _write_tables(out: Path, rows: dict[str, list[Row]]) -> Iterator[Path]:
    """CSV keeps the numbers whole. Markdown and LaTeX are laid out for reading."""
    caption = study_tables.caption(rows["study_summary"])
    for name, its_rows in rows.items():
        stem = out / name.removeprefix("study_")
        laid_out = pa.Table.from_pylist(study_tables.laid_out(its_rows))
        with _text_file(stem.with_suffix(".csv")) as file:
            formats.write_csv(pa.Table.from_pylist(its_rows), file)
        with _text_file(stem.with_suffix(".md")) as file:
            formats.write_markdown(laid_out, file)
            print(f"\n{caption}", file=file)
        with _text_file(stem.with_suffix(".tex")) as file:
            print(f"% {caption}", file=file)
            formats.write_latex(laid_out, file)
        yield from map(stem.with_suffix, (".csv", ".md", ".tex"))


def _write_figures(out: Path, rows: dict[str, list[Row]]) -> list[Path]:
    from earmark.report import charts, study_figures  # They load matplotlib.

    written = []
    with charts.style():
        for name, plot in study_figures.figures(rows).items():
            if rows["study_summary"][0]["simulated"]:
                plot.set_title("simulated", loc="right", color=charts.MUTED, fontsize=8)
            figure = plot.get_figure(root=True)
            assert figure is not None
            for format in ("pdf", "png"):
                written.append(out / f"{name}.{format}")
                with durable.replacing(written[-1]) as draft:
                    figure.savefig(draft, format=format, dpi=200)
    return written


@contextmanager
def _text_file(path: Path) -> Iterator[TextIO]:
    with durable.replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        yield file
