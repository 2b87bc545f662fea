"""`sql` and `report`"""

import re
import sys
from typing import Annotated, Literal

import typer

from earmark import sql
from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.errors import InputError, did_you_mean
from earmark.progress import print_err


@app.command("sql", rich_help_panel=Panel.RESULTS)
def sql_(
    query: Annotated[
        str | None,
        typer.Argument(metavar="QUERY", help="SQL, a report's name, or - to read standard input."),
    ] = None,
    format: Annotated[
        Literal["table", "csv", "json", "markdown", "latex"],
        typer.Option(help="How to print the result."),
    ] = "table",
    views: Annotated[
        bool, typer.Option("--views", help="Print the views' definitions, for any DuckDB client.")
    ] = False,
    folder: Folder = None,
) -> None:
    """Query the views, or run a named report. With no query, list them."""
    import pyarrow as pa

    from earmark.report.terminal import print_table, table_of
    from earmark.workspace import database

    workspace = open_workspace(folder)
    if views:
        with database.definitions(workspace) as statements:
            print(";\n\n".join(statements) + ";")
    elif query is None:
        catalogue = [
            {"kind": kind, "name": name, "about": sql.summary(select)}
            for kind in ("view", "report")
            for name, select in sql.folder(f"{kind}s").items()
        ]
        print_table(
            table_of(catalogue, pa.schema(dict.fromkeys(catalogue[0], pa.string()))), format
        )
    else:
        result = database.user_query(workspace, _select(query))
        if not workspace.exists:
            print_err(f"There is no workspace at {workspace.root}, so every view is empty.")
        for file in workspace.store.missing_files():
            print_err(f"{workspace.root / file} is missing, and with it some rows.")
        print_table(result, format)


@app.command(rich_help_panel=Panel.RESULTS)
def report(folder: Folder = None) -> None:
    """Write the report, one self-contained HTML file."""
    from earmark.report.page import write_report
    from earmark.report.terminal import print_out

    workspace = open_workspace(folder)
    if not workspace.exists:
        raise InputError(f"There is no workspace at {workspace.root}. Name one with -w.")
    print_out(str(write_report(workspace)))


def _select(query: str) -> str:
    """A single word is the name of a report, or of a view."""
    if query == "-":
        return sys.stdin.read()
    if not re.fullmatch(r"[\w-]+", query):
        return query
    name, reports, views = query.replace("-", "_"), sql.folder("reports"), sql.folder("views")
    if name in reports:
        return reports[name]
    if name in views:
        return f"FROM {name}"
    hint = did_you_mean(name, [*reports, *views]) or " `earmark sql` lists them."
    raise InputError(f'No report or view "{query}".{hint}')
