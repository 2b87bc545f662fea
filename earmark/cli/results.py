"""Inspecting results: `sql`, `report` and `review`."""

import re
import sys
import textwrap
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from earmark import sql
from earmark.cli.app import Folder, HelpPanel, app, open_workspace
from earmark.errors import InputError, did_you_mean
from earmark.progress import print_err

if TYPE_CHECKING:
    from socket import socket

    from fastapi import APIRouter

    from earmark.review.server import AccessGuard
    from earmark.review.state import ReviewState
    from earmark.workspace import WorkspaceDir


@app.command("sql", rich_help_panel=HelpPanel.RESULTS)
def sql_(
    query: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY",
            help="SQL, the name of a report or a view, or - to read SQL from standard input.",
        ),
    ] = None,
    format: Annotated[
        Literal["table", "csv", "json", "markdown", "latex"],
        typer.Option("--format", metavar="FORMAT", help="table, csv, json, markdown or latex."),
    ] = "table",
    views: Annotated[
        bool,
        typer.Option("--views", help="Print the views' SQL definitions, for any DuckDB client."),
    ] = False,
    describe: Annotated[
        str | None, typer.Option(metavar="VIEW", help="Explain each column of a view or a report.")
    ] = None,
    folder: Folder = None,
) -> None:
    """Query the workspace with DuckDB SQL, or run a named report.

    With no QUERY, it lists the views and reports.
    """
    import pyarrow as pa

    from earmark.report.terminal import print_table, table_of
    from earmark.workspace import database, definitions

    workspace = open_workspace(folder)
    if describe and (query or views):
        raise InputError("--describe takes only a view's name, with no query.")
    if describe:
        _describe(workspace, describe, format)
    elif views:
        with definitions.current(workspace) as current:
            statements = current.statements(sql.dependencies(), portable=True)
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
    """Write the workspace's report.html, one self-contained file, and print its path."""
    from earmark.report.page import write_report
    from earmark.report.terminal import print_out

    workspace = open_workspace(folder)
    if not workspace.exists:
        raise InputError(f"There is no workspace at {workspace.root}. Name one with -w.")
    print_out(str(write_report(workspace)))


@app.command(rich_help_panel=HelpPanel.RESULTS)
def review(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Your own recordings, or folders of them."),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(
            "--run",
            metavar="RUN",
            help="Review only this run's detections. Can be repeated, except with FILE. Default: "
            "all runs, or with FILE pipeline.run.",
        ),
    ] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DS",
            help="Review only this dataset. Can be repeated. Default: the crawls, and audited "
            "datasets.",
        ),
    ] = None,
    votes: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=99,
            metavar="N",
            help="Annotators per question. The value is remembered. Default: the last one given, "
            "or 3.",
        ),
    ] = None,
    sample: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=9999,
            metavar="N",
            help="Clips per label in the random sample that measures label precision. The value "
            "is remembered. Default: the last one given, or 30.",
        ),
    ] = None,
    ranking: Annotated[
        Literal["segment", "stretch"],
        typer.Option(
            help="Which top 40 detections per label to ask about. segment: any, as in the "
            "web-video paper. stretch: only those that overlap no better one."
        ),
    ] = "segment",
    host: Annotated[
        str,
        typer.Option(
            metavar="H",
            help="The address to serve on. With 0.0.0.0, others on your network can annotate, "
            "through a link with an access token.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port. 0 takes any free one.")
    ] = 8440,
    folder: Folder = None,
) -> None:
    """Serve the annotation UI in a browser, until Ctrl-C.

    With no FILE, annotators vote on a crawl's labels and a run's detections. The
    majority vote becomes the human ground truth.

    With FILE, you mark the detections in your own recordings as correct or
    incorrect, and can fine-tune the run on those answers.
    """
    from earmark.review import server

    workspace = open_workspace(folder)
    if files and (dataset or votes or sample or ranking != "segment"):
        raise InputError("--dataset, --votes, --sample and --ranking are not for your own files.")
    if files and len(run or []) > 1:
        raise InputError("Your own files teach one run. Give --run once.")
    if files:
        with server.listen(host, port) as listener:
            _review_files(workspace, files, run[0] if run else None, listener)
        return

    from earmark.review import pages, queues
    from earmark.review.state import ReviewState

    scope = queues.resolve_scope(workspace, run or [], dataset or [], ranking)
    with ExitStack() as stack:
        if workspace.exists:  # Otherwise there is nothing to review, as `start` will say.
            busy = "`earmark review` is already serving this workspace. Use that, or stop it."
            stack.enter_context(workspace.lock("review", if_busy=busy))
        listener = stack.enter_context(server.listen(host, port))
        state = ReviewState.start(workspace, scope, votes, sample)
        _print_queues(state)
        guard = server.AccessGuard(
            state.secret, needs_token=not server.is_private(listener.getsockname()[0])
        )
        _serve(pages.voting_routes(state), guard, listener)


def _review_files(
    workspace: "WorkspaceDir", files: list[Path], run: str | None, listener: "socket"
) -> None:
    from earmark.flows.teach import TeachRequest
    from earmark.orchestration.launch import launch
    from earmark.review import server
    from earmark.review.questions import SigningKey
    from earmark.review.teaching import TeachingSession
    from earmark.review.teaching_pages import teaching_routes
    from earmark.workspace.settings_file import read_settings

    run = run or read_settings(workspace).pipeline.run
    session = TeachingSession(
        workspace, files, run, teach=lambda name: launch(TeachRequest(name).job(workspace))
    )
    for caveat in session.run.config.caveats:
        print_err(f"{session.run.version} {caveat}")
    needs_token = not server.is_private(listener.getsockname()[0])
    guard = server.AccessGuard(SigningKey.load(workspace), needs_token, server.OWNER_ONLY)
    with session.working():
        _serve(teaching_routes(session), guard, listener)


def _print_queues(state: "ReviewState") -> None:
    rule = state.rule
    for queue, (settled, size) in state.progress().items():
        print_err(f"{queue.title}: {settled:,} of {size:,} settled.")
    print_err(
        f"Using --votes {rule.votes} for each question, --sample {rule.sample} for each label."
    )
    if rule.votes > 1:
        print_err("To review alone, add --votes 1.")


def _serve(routes: "APIRouter", guard: "AccessGuard", listener: "socket") -> None:
    from earmark.report.terminal import print_out
    from earmark.review import server

    address, port = listener.getsockname()[:2]
    links = server.links(address, port, guard)
    with suppress(KeyboardInterrupt):
        if "rater" in links:
            print_out(f"For annotators: {links['rater']}\nFor you only: {links['owner']}")
        else:
            print_out(links["owner"])
        print_err("The annotation UI is up, until Ctrl-C.")
        server.serve(server.create_app(routes, guard), listener)
