"""`review`"""

from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from earmark.cli.app import Folder, Panel, app, open_workspace
from earmark.progress import print_err

if TYPE_CHECKING:
    from earmark.review.state import ReviewState


@app.command(rich_help_panel=Panel.RESULTS)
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
            _announce(state, server.links(address, port, guard))
            server.serve(create_app(state, guard), listener)


def _announce(state: "ReviewState", links: dict[str, str]) -> None:
    from earmark.report.terminal import print_out

    assigner, rule = state.assigner, state.rule
    for name, queue in state.queues.items():
        print_err(
            f"{queue.title}: {assigner.n_settled(name):,} of {len(assigner.tiers[name]):,} settled."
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
