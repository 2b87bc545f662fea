"""Inspecting results: `sql`, `report` and `review`."""

import re
import sys
import textwrap
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from earmark import sql
from earmark.cli.app import Folder, HelpPanel, app, open_workspace
from earmark.errors import InputError, did_you_mean
from earmark.progress import print_err

if TYPE_CHECKING:
    from earmark.review.state import ReviewState
    from earmark.workspace import WorkspaceDir


@app.command("sql", rich_help_panel=HelpPanel.RESULTS)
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
    describe: Annotated[
        str | None, typer.Option(metavar="VIEW", help="Explain each column of a view or a report.")
    ] = None,
    folder: Folder = None,
) -> None:
    """Query the views, or run a named report. With no query, list them."""
    import pyarrow as pa

    from earmark.report.terminal import print_table, table_of
    from earmark.workspace import database

    workspace = open_workspace(folder)
    if describe and (query or views):
        raise InputError("--describe takes only a view's name, with no query.")
    if describe:
        _describe(workspace, describe, format)
    elif views:
        with database.definitions(workspace) as statements:
            print(";\n\n".join(statements) + ";")
    elif query is None:
        catalogue = [
            {"kind": kind, "name": name, "about": sql.summary(select)}
            for kind in ("view", "report")
            for name, select in sql.folder(f"{kind}s").items()
        ]
        schema = pa.schema(dict.fromkeys(catalogue[0], pa.string()))
        print_table(table_of(catalogue, schema), format)
    else:
        result = database.user_query(workspace, _resolve_query(query))
        if not workspace.exists:
            print_err(f"There is no workspace at {workspace.root}, so every view is empty.")
        for file in workspace.store.missing_files():
            print_err(f"{workspace.root / file} is missing, and with it some rows.")
        print_table(result, format)


def _resolve_query(query: str) -> str:
    """The SQL to run. A single word is the name of a report, or of a view."""
    if query == "-":
        return sys.stdin.read()
    if not re.fullmatch(r"[\w-]+", query):
        return query
    name = _resolve_name(query)
    return sql.folder("reports").get(name, f"FROM {name}")


def _resolve_name(typed: str) -> str:
    if (name := typed.lower().replace("-", "_")) in sql.selectable():
        return name
    hint = did_you_mean(name, sql.selectable()) or " `earmark sql` lists them."
    raise InputError(f'No report or view "{typed}".{hint}')


def _describe(workspace: "WorkspaceDir", typed: str, format: str) -> None:
    import pyarrow as pa

    from earmark.report.terminal import print_out, print_table, table_of
    from earmark.sql import columns
    from earmark.workspace import database

    name = _resolve_name(typed.removeprefix("recent."))
    select = sql.selectable()[name]
    meanings = columns.meanings(select)
    rows = [
        {"column": column, "type": type_, "meaning": meanings.get(column)}
        for column, type_ in database.columns_of(workspace, [name])[name].items()
    ]
    if format == "table":
        print_out(textwrap.fill(f"{name}: {columns.about(select)}", 80) + "\n")
    print_table(table_of(rows, pa.schema(dict.fromkeys(rows[0], pa.string()))), format)


@app.command(rich_help_panel=HelpPanel.RESULTS)
def report(folder: Folder = None) -> None:
    """Write the report, one self-contained HTML file."""
    from earmark.report.page import write_report
    from earmark.report.terminal import print_out

    workspace = open_workspace(folder)
    if not workspace.exists:
        raise InputError(f"There is no workspace at {workspace.root}. Name one with -w.")
    print_out(str(write_report(workspace)))


@app.command(rich_help_panel=HelpPanel.RESULTS)
def review(
    run: Annotated[
        list[str] | None,
        typer.Option("--run", metavar="RUN", help="Only this run's top 40. Otherwise every run's."),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="DS", help="Only this dataset. Otherwise crawls are sampled."),
    ] = None,
    votes: Annotated[
        int | None,
        typer.Option(min=1, max=99, metavar="N", help="Raters per question from now on. First 3."),
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(min=1, max=9999, metavar="N", help="Clips per label from now on. First 30."),
    ] = None,
    ranking: Annotated[
        Literal["segment", "stretch"],
        typer.Option(help="The paper's top 40, or one with no overlapping segments."),
    ] = "segment",
    host: Annotated[
        str, typer.Option(metavar="H", help="Beyond loopback, the links carry a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any.")] = 8440,
    folder: Folder = None,
) -> None:
    """Serve the listening site, where people judge labels by ear, until Ctrl-C."""
    from earmark.review import queues, server
    from earmark.review.server import AccessGuard, create_app
    from earmark.review.state import ReviewState

    workspace = open_workspace(folder)
    scope = queues.resolve_scope(workspace, run or [], dataset or [], ranking)
    with ExitStack() as stack:
        if workspace.exists:  # Otherwise there is nothing to review, as `start` will say.
            busy = "`earmark review` is already serving this workspace. Use that, or stop it."
            stack.enter_context(workspace.lock("review", if_busy=busy))
        listener = stack.enter_context(server.listen(host, port))
        state = ReviewState.start(workspace, scope, votes, sample)
        address, port = listener.getsockname()[:2]
        guard = AccessGuard(state.secret, needs_token=not server.is_private(address))
        with suppress(KeyboardInterrupt):
            _print_review_banner(state, server.links(address, port, guard))
            server.serve(create_app(state, guard), listener)


def _print_review_banner(state: "ReviewState", links: dict[str, str]) -> None:
    from earmark.report.terminal import print_out

    assigner, rule = state.assigner, state.rule
    for name, queue in state.queues.items():
        print_err(
            f"{queue.title}: {assigner.n_settled(name):,} of "
            f"{len(assigner.priorities[name]):,} settled."
        )
    print_err(
        f"In force: --votes {rule.votes} for each question, --sample {rule.sample} for each label."
    )
    if rule.votes > 1:
        print_err("To review alone, add --votes 1.")
    if "rater" in links:
        print_out(f"For raters: {links['rater']}\nFor you alone: {links['owner']}")
    else:
        print_out(links["owner"])
    print_err("The site is up, until Ctrl-C.")
