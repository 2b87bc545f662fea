"""A study's tables and figures, and writing them as files for a paper or a spreadsheet."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import pyarrow as pa

from earmark.report import charts, formats
from earmark.report.queries import ReportReader, Row, read_reports
from earmark.workspace import WorkspaceDir, filesystem
from earmark.workspace.keys import safe_file_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STAMP_FILE = ".written"  # The study's key, and then the files that were written for it.


@dataclass(frozen=True)
class StudyTable:
    rows: Sequence[Row]  # At full precision, for CSV.
    formatted: Sequence[Mapping[str, str]]  # Formatted as text, for Markdown and LaTeX.


@dataclass(frozen=True)
class StudyOutputs:
    tables: Mapping[str, StudyTable]
    figures: Callable[[], Mapping[str, "Axes"]]  # Called on demand, since it loads matplotlib.
    caption: str
    simulated: bool


def folder(workspace: WorkspaceDir, study: str) -> Path:
    is_plain = re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,60}", study)
    return workspace.root / "studies" / (study if is_plain else safe_file_name(study))


def is_done(workspace: WorkspaceDir, study: str, key: str) -> bool:
    """Whether the files were written for this key, and are all still there."""
    stored_key, files = _read_stamp(folder(workspace, study))
    return stored_key == key and all(file.exists() for file in files)


def write(
    workspace: WorkspaceDir,
    study: str,
    key: str,
    gather: Callable[[ReportReader, str], StudyOutputs],
) -> None:
    with read_reports(workspace) as reports:
        outputs = gather(reports, study)
    out = folder(workspace, study)
    files = [*_write_tables(out, outputs), *_write_figures(out, outputs)]
    for stale in set(_read_stamp(out)[1]).difference(files):
        stale.unlink(missing_ok=True)
    with _text_file(out / _STAMP_FILE) as stamp:
        print(key, *(file.name for file in files), sep="\n", file=stamp)


def _read_stamp(out: Path) -> tuple[str, list[Path]]:
    stamp = out / _STAMP_FILE
    key, *names = stamp.read_text().split() if stamp.exists() else [""]
    return key, [stamp.with_name(name) for name in names]


def _write_tables(out: Path, outputs: StudyOutputs) -> Iterator[Path]:
    for name, table in outputs.tables.items():
        stem, formatted = out / name, pa.Table.from_pylist(table.formatted)
        with _text_file(stem.with_suffix(".csv")) as file:
            formats.write_csv(pa.Table.from_pylist(table.rows), file)
        with _text_file(stem.with_suffix(".md")) as file:
            formats.write_markdown(formatted, file)
            print(f"\n{formats.escape_markdown(outputs.caption)}", file=file)
        with _text_file(stem.with_suffix(".tex")) as file:
            print(f"% {outputs.caption}", file=file)
            formats.write_latex(formatted, file)
        yield from map(stem.with_suffix, (".csv", ".md", ".tex"))


def _write_figures(out: Path, outputs: StudyOutputs) -> list[Path]:
    written = []
    with charts.style():
        for name, ax in outputs.figures().items():
            if outputs.simulated:
                ax.set_title("simulated", loc="right", color=charts.MUTED, fontsize=8)
            figure = ax.get_figure(root=True)
            assert figure is not None
            for format in ("pdf", "png"):
                written.append(out / f"{name}.{format}")
                with filesystem.atomic_write(written[-1]) as tmp:
                    figure.savefig(tmp, format=format, dpi=200)
    return written


@contextmanager
def _text_file(path: Path) -> Iterator[TextIO]:
    with filesystem.atomic_write(path) as tmp, tmp.open("w", encoding="utf-8") as file:
        yield file
