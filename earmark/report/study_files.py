"""A study's tables and figures as files, ready for a paper or a spreadsheet."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from earmark.report import formats
from earmark.report.exhibit import Exhibit
from earmark.report.reports import Reports
from earmark.workspace import Workspace, database, durable
from earmark.workspace.keys import file_name

_STAMP = ".written"  # The study's key, and then the files that were written for it.


def folder(workspace: Workspace, study: str) -> Path:
    is_plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", study)
    return workspace.root / "studies" / (study if is_plain else file_name(study))


def are_current(workspace: Workspace, study: str, key: str) -> bool:
    written_for, files = _written(folder(workspace, study))
    return written_for == key and all(file.exists() for file in files)


def write(
    workspace: Workspace, study: str, key: str, gather: Callable[[Reports, str], Exhibit]
) -> None:
    with database.connect(workspace) as connection:
        exhibit = gather(Reports(workspace, connection), study)
    out = folder(workspace, study)
    files = [*_write_tables(out, exhibit), *_write_figures(out, exhibit)]
    for stale in set(_written(out)[1]).difference(files):
        stale.unlink(missing_ok=True)
    with _text_file(out / _STAMP) as stamp:
        print(key, *(file.name for file in files), sep="\n", file=stamp)


def _written(out: Path) -> tuple[str, list[Path]]:
    stamp = out / _STAMP
    key, *names = stamp.read_text().split() if stamp.exists() else [""]
    return key, [stamp.with_name(name) for name in names]


def _write_tables(out: Path, exhibit: Exhibit) -> Iterator[Path]:
    for name, table in exhibit.tables.items():
        stem, laid_out = out / name, pa.Table.from_pylist(table.laid_out)
        with _text_file(stem.with_suffix(".csv")) as file:
            formats.write_csv(pa.Table.from_pylist(table.rows), file)
        with _text_file(stem.with_suffix(".md")) as file:
            formats.write_markdown(laid_out, file)
            print(f"\n{exhibit.caption}", file=file)
        with _text_file(stem.with_suffix(".tex")) as file:
            print(f"% {exhibit.caption}", file=file)
            formats.write_latex(laid_out, file)
        yield from map(stem.with_suffix, (".csv", ".md", ".tex"))


def _write_figures(out: Path, exhibit: Exhibit) -> list[Path]:
    from earmark.report import charts  # Loads matplotlib.

    written = []
    with charts.style():
        for name, plot in exhibit.figures().items():
            if exhibit.simulated:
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
